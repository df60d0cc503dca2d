//! The functions of libdrm that ROCr calls. A device's handle is its node's place, and a buffer's is the driver's.
//!
//! They fail with a negated `errno`. Only C calls them, under libdrm's contract.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_ulong};
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::Mutex;

use libc::{EINVAL, ENOENT};
use softgpu_device::{GPU_HZ, PAGE, lock};

use crate::buffers::mmap_offset;
use crate::driver::Driver;
use crate::files;
use crate::{Result, guarded, require};

const KMS_HANDLE: u32 = 1;
const DMABUF_HANDLE: u32 = 2;
const MAP: u32 = 1;
const UNMAP: u32 = 2;
const GEM_MMAP: c_ulong = 1;

/// The mappings that `amdgpu_bo_cpu_map` has made, by buffer.
static CPU_MAPPINGS: Mutex<BTreeMap<u64, Range<u64>>> = Mutex::new(BTreeMap::new());

/// `amdgpu_gpu_info`.
#[repr(C)]
struct GpuInfo {
    device_id: u32,
    revisions: [u32; 2],
    family: u32,
    flags_and_clocks: [u64; 3],
    engines: [u32; 8],
    counter_khz: u32,
    registers: [u32; 85],
}

/// A place for a result, which the caller may have left uninitialised.
type Out<'a, T> = Option<&'a mut std::mem::MaybeUninit<T>>;

fn put<T>(out: Out<T>, value: T) -> Result<c_int> {
    out.ok_or(EINVAL)?.write(value);
    Ok(0)
}

fn entry(body: impl FnOnce(&'static Driver) -> Result<c_int>) -> c_int {
    guarded(|| body(Driver::get()?)).unwrap_or_else(|errno| -errno)
}

impl Driver {
    fn gpu_of_node(&self, node: usize) -> Result<usize> {
        node.checked_sub(1).filter(|&gpu| gpu < self.device.gpus).ok_or(EINVAL)
    }
}

#[unsafe(no_mangle)]
extern "C" fn drmOpenRender(minor: c_int) -> c_int {
    entry(|_| Ok(files::look_up(&format!("/dev/dri/renderD{minor}")).ok_or(ENOENT)??.open()?.into_raw_fd()))
}

#[unsafe(no_mangle)]
extern "C" fn drmCommandWriteRead(
    _: c_int,
    command: c_ulong,
    handle_then_offset: Option<&mut u64>,
    _: c_ulong,
) -> c_int {
    entry(|driver| {
        let word = handle_then_offset.filter(|_| command == GEM_MMAP).ok_or(EINVAL)?;
        let handle = *word & u64::from(u32::MAX);
        *word = mmap_offset(handle);
        driver.gpu_of_buffer(handle).map(|_| 0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(
    descriptor: c_int,
    major: Out<u32>,
    minor: Out<u32>,
    node: Out<usize>,
) -> c_int {
    entry(|driver| {
        put(major, 3)?;
        put(minor, 61)?;
        put(node, driver.node_of(descriptor).filter(|&node| node > 0).ok_or(EINVAL)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(node: usize) -> c_int {
    entry(|driver| driver.gpu_of_node(node).map(|_| 0))
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(node: usize) -> c_int {
    entry(|driver| driver.gpu_of_node(node).map(|_| driver.nodes[node].0.as_raw_fd()))
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_: usize) -> *const c_char {
    Driver::started().map_or(std::ptr::null(), |driver| driver.product_name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_query_gpu_info(node: usize, info: Out<GpuInfo>) -> c_int {
    entry(|driver| {
        driver.gpu_of_node(node)?;
        let answer = GpuInfo {
            device_id: driver.chip.device_id,
            revisions: [0; 2],
            family: driver.chip.asic_family,
            flags_and_clocks: [0, driver.device.properties.clock_mhz, driver.chip.memory_mhz]
                .map(|it| u64::from(it) * 1000),
            engines: [0; 8],
            counter_khz: (GPU_HZ / 1000) as u32,
            registers: [0; 85],
        };
        put(info, answer)
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_import(
    node: usize,
    kind: u32,
    descriptor: c_int,
    handle_and_size: Out<[u64; 2]>,
) -> c_int {
    entry(|driver| {
        require(kind == DMABUF_HANDLE && handle_and_size.is_some(), EINVAL)?;
        put(handle_and_size, driver.import_dmabuf(driver.gpu_of_node(node)?, descriptor, 0)?.into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_export(handle: u64, kind: u32, exported: Out<u32>) -> c_int {
    entry(|driver| {
        driver.gpu_of_buffer(handle)?;
        require(kind == KMS_HANDLE, EINVAL)?;
        put(exported, handle as u32)
    })
}

/// `amdgpu_bo_metadata`. ROCr 7 keeps the handle of an exported buffer there, and importers check it.
#[repr(C)]
struct Metadata {
    flags_and_tiling: [u64; 2],
    size: u32,
    bytes: [u8; 256],
}

/// `amdgpu_bo_info`.
#[repr(C)]
struct BufferInfo {
    size: u64,
    alignment: u64,
    heap: u32,
    flags: u64,
    metadata: Metadata,
}

/// The extended attribute of a buffer's file that holds its metadata. Memory files have them from Linux 6.6.
const METADATA: &CStr = c"user.metadata";

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_set_metadata(handle: u64, metadata: Option<&Metadata>) -> c_int {
    entry(|driver| {
        let bytes =
            metadata.and_then(|metadata| metadata.bytes.get(..metadata.size as usize)).ok_or(EINVAL)?;
        driver.with_file(handle, |_, file| {
            // SAFETY: the name is a C string, and the value has that length.
            let status = unsafe {
                libc::fsetxattr(file.as_raw_fd(), METADATA.as_ptr(), bytes.as_ptr().cast(), bytes.len(), 0)
            };
            require(status == 0, libc::EOPNOTSUPP).map(|()| 0)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_query_info(handle: u64, info: Out<BufferInfo>) -> c_int {
    entry(|driver| {
        driver.with_file(handle, |size, file| {
            let mut bytes = [0; 256];
            // SAFETY: the name is a C string, and there is that much room.
            let length = unsafe {
                libc::fgetxattr(file.as_raw_fd(), METADATA.as_ptr(), bytes.as_mut_ptr().cast(), bytes.len())
            };
            let metadata = Metadata { flags_and_tiling: [0; 2], size: length.max(0) as u32, bytes };
            put(info, BufferInfo { size, alignment: PAGE, heap: 0, flags: 0, metadata })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_cpu_map(handle: u64, address: Out<u64>) -> c_int {
    entry(|driver| {
        let mut mappings = lock(&CPU_MAPPINGS);
        let range = mappings.get(&handle).cloned().map_or_else(|| driver.map_anywhere(handle), Ok)?;
        put(address, mappings.entry(handle).or_insert(range).start)
    })
}

/// As in libdrm, the flags are ignored: every mapping can be read and written.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_va_op(
    handle: u64,
    offset: u64,
    size: u64,
    address: u64,
    _flags: u64,
    operation: u32,
) -> c_int {
    entry(|driver| {
        let end = address.checked_add(size).and_then(|end| end.checked_next_multiple_of(PAGE));
        let (gpu, range) = (driver.gpu_of_buffer(handle)?, address..end.ok_or(EINVAL)?);
        match (operation, offset) {
            (MAP, 0) => driver.map(handle, gpu, range),
            (UNMAP, _) => driver.unmap(handle, gpu, range),
            _ => Err(EINVAL),
        }
        .map(|()| 0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_free(handle: u64) -> c_int {
    entry(|driver| {
        driver.unmap_everywhere(handle)?;
        if let Some(range) = lock(&CPU_MAPPINGS).remove(&handle) {
            // SAFETY: the mapping was made for this buffer, and ends with it.
            unsafe { libc::munmap(range.start as _, (range.end - range.start) as usize) };
        }
        driver.free(handle).map(|()| 0)
    })
}
