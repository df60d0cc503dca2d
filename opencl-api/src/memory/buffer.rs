//! Buffers and pipes, and where their bytes live.

use std::sync::Arc;

use rocclr::memory::{AddressMap, Allocation, Grain, MemoryKind};
use rocclr::sync::{Lazy, Mutex};
use rocclr::{Extent, Place, Runtime};

use super::transfer::{Site, Transfer};
use super::{Contents, Memory, flags};
use crate::context::Context;
use crate::device::ALIGNMENT;
use crate::prelude::*;
use crate::sharing::Import;

pub const MAX_PACKET_BYTES: cl_uint = 1 << 30;
/// The device library's pipe starts with a read index, a write index and the capacity, in a block of this size.
const PIPE_HEADER_BYTES: usize = 128;

/// One range that every device of a context reaches.
pub struct Storage {
    context: Shared<Context>,
    size: usize,
    placement: Lazy<Placement>,
    /// Kept until there is a placement.
    initial: Mutex<Vec<u8>>,
}

pub struct Placement {
    pub device_address: usize,
    /// `None` for device memory.
    pub host_address: Option<usize>,
    /// `None` if the range is part of shared virtual memory, or of another buffer's.
    owned: Option<Arc<Allocation>>,
}

impl Placement {
    fn of(allocation: Arc<Allocation>) -> Self {
        let host_address = allocation.is_on_host().then_some(allocation.address);
        Self { device_address: allocation.device_address, host_address, owned: Some(allocation) }
    }

    /// Lets the GPUs use the program's memory where it is. `None` if it cannot be locked.
    fn over(gpu: &'static rocclr::Device, address: usize, size: usize) -> Option<Self> {
        let Some(known) = AddressMap::of(Runtime::running()?).find(address) else {
            // SAFETY: the program keeps the memory until the buffer's destructor callbacks run.
            return unsafe { gpu.register(address, size, Grain::Coarse, 0) }.ok().map(Self::of);
        };
        // A lock ends with the buffer that made it, which need not outlive this one.
        (known.kind == MemoryKind::Pinned && size <= known.size - known.offset_of(address)).then_some(Self {
            device_address: address,
            host_address: Some(address),
            owned: None,
        })
    }
}

impl Storage {
    #[inline(always)]
    fn unplaced(context: &Object<Context>, size: usize) -> Self {
        Self { context: context.share(), size, placement: Lazy::new(), initial: Mutex::default() }
    }

    #[inline(always)]
    fn with_placement(mut self, placement: Placement) -> Self {
        self.placement = Lazy::made(placement);
        self
    }

    /// Over device memory that somebody else keeps.
    pub(super) fn at(context: &Object<Context>, device_address: usize, size: usize) -> Self {
        Self::unplaced(context, size).with_placement(Placement {
            device_address,
            host_address: None,
            owned: None,
        })
    }

    pub fn on_host(context: &Object<Context>, size: usize) -> Result<Self> {
        Ok(Self::unplaced(context, size).with_placement(Self::pinned(context, size)?))
    }

    fn pinned(context: &Context, size: usize) -> Result<Placement> {
        context.allocate(|| context.devices[0].gpu.allocate_pinned(size, Grain::Coarse, 0)).map(Placement::of)
    }

    /// With several devices, the memory is that of the first to use it.
    #[inline(always)]
    fn on_device(context: &Object<Context>, size: usize, initial: &[u8]) -> Result<Self> {
        let storage = Self::unplaced(context, size);
        match context.devices.as_slice() {
            [only] => {
                return storage.place(only.gpu, initial).map(|placement| storage.with_placement(placement));
            }
            _ => *storage.initial.lock() = initial.to_vec(),
        }
        Ok(storage)
    }

    #[inline]
    pub fn placed(&self, user: &'static rocclr::Device) -> Result<&Placement> {
        self.placement.get_or_make(|| {
            let mut initial = self.initial.lock();
            self.place(user, &initial).inspect(|_| *initial = Vec::new())
        })
    }

    fn place(&self, home: &'static rocclr::Device, initial: &[u8]) -> Result<Placement> {
        let gpus = || self.context.devices.iter().map(|device| device.gpu);
        let placement = if gpus().all(|gpu| gpu == home || gpu.can_reach(home)) {
            Placement::of(self.context.allocate(|| home.allocate(self.size, Grain::Coarse, 0))?)
        } else {
            Self::pinned(&self.context, self.size)?
        };
        let finish = || {
            if let Some(allocation) = &placement.owned {
                for gpu in gpus() {
                    allocation.share_with(gpu)?;
                }
            }
            upload(home, &placement, initial)
        };
        if let Err(error) = finish() {
            if let Some(allocation) = placement.owned {
                self.context.free(allocation);
            }
            return Err(error);
        }
        Ok(placement)
    }
}

fn upload(gpu: &'static rocclr::Device, placement: &Placement, bytes: &[u8]) -> Result<()> {
    if bytes.is_empty() {
        return Ok(());
    }
    let site = |address| Site::Host(Place::linear(address));
    let to = site(placement.device_address);
    let from = site(bytes.as_ptr() as usize);
    Transfer { to, from, extent: Extent::linear(bytes.len()) }.run_now(gpu)
}

impl Drop for Storage {
    fn drop(&mut self) {
        let placement = std::mem::take(&mut self.placement).into_inner();
        if let Some(allocation) = placement.and_then(|placement| placement.owned) {
            self.context.free(allocation);
        }
    }
}

pub fn clCreateBuffer(
    context: Handle<Context>,
    flags: cl_mem_flags,
    size: usize,
    host: In<u8>,
) -> Result<Outgoing<Memory>> {
    clCreateBufferWithProperties(context, Properties::NULL, flags, size, host)
}

pub fn clCreateBufferWithProperties(
    context: Handle<Context>,
    properties: Properties,
    flags: cl_mem_flags,
    size: usize,
    host: In<u8>,
) -> Result<Outgoing<Memory>> {
    let context = context.get()?;
    let (import, properties) = Import::read(context, properties)?;
    let flags = flags::check(flags)?;
    ensure((1..=context.max_allocation()).contains(&size), CL_INVALID_BUFFER_SIZE)?;
    flags::check_host_pointer(flags, host.as_ptr() as usize)?;
    if let Some(import) = import {
        return import.buffer(context, flags, size);
    }
    let host_pointer = if flags & CL_MEM_USE_HOST_PTR == 0 { 0 } else { host.as_ptr() as usize };
    if host_pointer != 0 && context.is_shared_memory(host_pointer) {
        context.check_shared_range(host_pointer, size).or(Err(CL_INVALID_BUFFER_SIZE))?;
    }

    let gpu = context.devices[0].gpu;
    // SAFETY: OpenCL's contract gives the host memory the size of the buffer.
    let initial = unsafe { host.optional_list(size) }.unwrap_or_default();
    let storage = if flags & CL_MEM_ALLOC_HOST_PTR != 0 {
        let storage = Storage::on_host(context, size)?;
        upload(gpu, storage.placed(gpu)?, initial)?;
        storage
    } else if host_pointer != 0
        && let Some(placement) = Placement::over(gpu, host_pointer, size)
    {
        Storage::unplaced(context, size).with_placement(placement)
    } else {
        Storage::on_device(context, size, initial)?
    };
    Outgoing::new(Memory {
        properties,
        host_pointer,
        ..Memory::new(context, flags, size, Contents::Buffer(storage))
    })
}

pub fn clCreateSubBuffer(
    buffer: Handle<Memory>,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: In<cl_buffer_region>,
) -> Result<Outgoing<Memory>> {
    let parent = buffer.get()?;
    ensure(matches!(parent.contents, Contents::Buffer(_)), CL_INVALID_MEM_OBJECT)?;
    let flags = flags::inherit(flags, parent.flags)?;
    ensure(kind == CL_BUFFER_CREATE_TYPE_REGION, CL_INVALID_VALUE)?;
    let cl_buffer_region { origin, size } = region.read()?;
    ensure(size != 0, CL_INVALID_BUFFER_SIZE)?;
    parent.check_range(origin, size)?;
    ensure(origin.is_multiple_of(ALIGNMENT), CL_MISALIGNED_SUB_BUFFER_OFFSET)?;
    Outgoing::new(Memory::new(&parent.context, flags, size, Contents::SubBuffer).within(parent, origin))
}

pub fn clCreatePipe(
    context: Handle<Context>,
    flags: cl_mem_flags,
    packet_bytes: cl_uint,
    packets: cl_uint,
    properties: Properties,
) -> Result<Outgoing<Memory>> {
    const FLAGS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;
    let context = context.get()?;
    ensure(flags & !FLAGS == 0 && properties.is_null(), CL_INVALID_VALUE)?;
    ensure((1..=MAX_PACKET_BYTES).contains(&packet_bytes) && packets != 0, CL_INVALID_PIPE_SIZE)?;
    let size = PIPE_HEADER_BYTES + packet_bytes as usize * packets as usize;
    let header = [0, 0, u64::from(packets)].map(u64::to_ne_bytes);
    let storage = Storage::on_device(context, size, header.as_flattened())?;
    let flags = if flags == 0 { FLAGS } else { flags };
    Outgoing::new(Memory::new(context, flags, size, Contents::Pipe { storage, packet_bytes, packets }))
}

pub fn clGetPipeInfo(pipe: Handle<Memory>, name: cl_pipe_info) -> Result<Info> {
    let Contents::Pipe { packet_bytes, packets, .. } = pipe.get()?.contents else {
        return Err(CL_INVALID_MEM_OBJECT.into());
    };
    Ok(match name {
        CL_PIPE_PACKET_SIZE => packet_bytes.into(),
        CL_PIPE_MAX_PACKETS => packets.into(),
        CL_PIPE_PROPERTIES => Info::default(),
        _ => return Err(CL_INVALID_VALUE.into()),
    })
}
