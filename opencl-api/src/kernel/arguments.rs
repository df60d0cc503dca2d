//! A kernel's parameters, and the values that have been set for them.

use std::cell::UnsafeCell;
use std::ops::Range;

use code_object::{Access, ValueKind};
use rocclr::Stream;
use smallvec::SmallVec;

use super::Kernel;
use crate::abi::Weak;
use crate::memory::{Memory, Sampler};
use crate::prelude::*;

#[derive(Clone, PartialEq)]
pub struct Parameter {
    /// Its place in the kernel's arguments.
    bytes: Range<usize>,
    takes: Takes,
}

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Value,
    Buffer,
    Pipe,
    Local {
        alignment: usize,
    },
    /// The kind is not known if the type has another name.
    Image {
        kind: Option<cl_mem_object_type>,
        access: Access,
    },
    Sampler,
    DeviceQueue,
}

impl Parameter {
    pub fn new(argument: &code_object::Argument) -> Self {
        let takes = match argument.value_kind {
            ValueKind::GlobalBuffer => Takes::Buffer,
            ValueKind::Pipe => Takes::Pipe,
            ValueKind::DynamicSharedPointer => {
                Takes::Local { alignment: argument.pointee_align.unwrap_or(128) as usize }
            }
            ValueKind::Image => Takes::Image {
                kind: argument.type_name.as_deref().and_then(image_kind),
                access: argument.access.unwrap_or(Access::ReadWrite),
            },
            ValueKind::Sampler => Takes::Sampler,
            ValueKind::Queue => Takes::DeviceQueue,
            _ => Takes::Value,
        };
        let start = argument.offset as usize;
        Self { bytes: start..start + argument.size as usize, takes }
    }

    pub fn is_image(&self) -> bool {
        matches!(self.takes, Takes::Image { .. })
    }
}

fn image_kind(type_name: &str) -> Option<cl_mem_object_type> {
    Some(match type_name {
        "image1d_t" => CL_MEM_OBJECT_IMAGE1D,
        "image1d_array_t" => CL_MEM_OBJECT_IMAGE1D_ARRAY,
        "image1d_buffer_t" => CL_MEM_OBJECT_IMAGE1D_BUFFER,
        "image2d_t" | "image2d_depth_t" => CL_MEM_OBJECT_IMAGE2D,
        "image2d_array_t" | "image2d_array_depth_t" => CL_MEM_OBJECT_IMAGE2D_ARRAY,
        "image3d_t" => CL_MEM_OBJECT_IMAGE3D,
        _ => return None,
    })
}

/// As OpenCL says, an argument does not keep its object.
#[derive(Clone)]
enum Argument {
    Unset,
    /// Already among the bytes.
    Value,
    Memory(Weak<Memory>),
    Sampler(Weak<Sampler>),
    Local(usize),
}

#[derive(Clone)]
pub struct Arguments {
    /// Laid out for the kernel.
    bytes: Vec<u8>,
    each: Vec<Argument>,
}

/// The arguments of one launch, with its addresses filled in.
pub type Packed = SmallVec<[u8; 256]>;

/// A kernel's arguments. Setting one is among the few calls that OpenCL does not make thread-safe: the program must
/// not use the kernel on another thread meanwhile. So they need no lock, which would cost a third of a launch.
pub struct ArgumentCell(UnsafeCell<Arguments>);

// SAFETY: only the calls that set an argument write, and the program keeps those apart from all others.
unsafe impl Sync for ArgumentCell {}

impl From<Arguments> for ArgumentCell {
    fn from(arguments: Arguments) -> Self {
        Self(UnsafeCell::new(arguments))
    }
}

impl ArgumentCell {
    #[inline]
    pub fn get(&self) -> &Arguments {
        // SAFETY: see `Sync`. No call keeps the result while it sets an argument.
        unsafe { &*self.0.get() }
    }

    /// `bytes` are the parameter's, if the argument is a value.
    #[inline(always)]
    fn set(&self, index: cl_uint, parameter: &Parameter, argument: Argument, bytes: &[u8]) {
        // SAFETY: as in `get`.
        let arguments = unsafe { &mut *self.0.get() };
        write(&mut arguments.bytes[parameter.bytes.clone()], bytes);
        arguments.each[index as usize] = argument;
    }
}

/// Copies as much as fits. The usual sizes spare a call.
#[inline(always)]
fn write(place: &mut [u8], value: &[u8]) {
    match place.len().min(value.len()) {
        0 => {}
        4 => place[..4].copy_from_slice(&value[..4]),
        8 => place[..8].copy_from_slice(&value[..8]),
        size => place[..size].copy_from_slice(&value[..size]),
    }
}

fn released() -> ClError {
    ClError::because(CL_INVALID_KERNEL_ARGS, "an argument has been released")
}

/// Places `size` bytes of local memory after `end`, and returns where they start.
#[inline]
fn place_local(end: &mut usize, parameter: &Parameter, size: usize) -> usize {
    let alignment = if let Takes::Local { alignment } = parameter.takes { alignment } else { 1 };
    let start = end.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
    *end = start.saturating_add(size);
    start
}

impl Arguments {
    pub fn unset(parameters: &[Parameter]) -> Self {
        let size = parameters.iter().map(|parameter| parameter.bytes.end).max().unwrap_or(0);
        Self { bytes: vec![0; size], each: vec![Argument::Unset; parameters.len()] }
    }

    /// Where the `local` arguments end, after the kernel's own `fixed` bytes.
    #[inline(always)]
    pub fn local_bytes(&self, parameters: &[Parameter], fixed: u32) -> usize {
        let mut end = fixed as usize;
        for (parameter, argument) in parameters.iter().zip(&self.each) {
            if let Argument::Local(size) = argument {
                place_local(&mut end, parameter, *size);
            }
        }
        end
    }

    #[inline]
    pub fn are_set(&self) -> bool {
        !self.each.iter().any(|argument| matches!(argument, Argument::Unset))
    }

    /// References to the objects, for a launch that is held or recorded.
    pub fn keep_objects(&self) -> Result<impl Send + Sync + use<>> {
        let mut memories = Vec::new();
        let mut samplers = Vec::new();
        for argument in &self.each {
            match argument {
                Argument::Memory(memory) => memories.push(live(memory)?.share()),
                Argument::Sampler(sampler) => samplers.push(live(sampler)?.share()),
                _ => {}
            }
        }
        Ok((memories, samplers))
    }

    /// Fills `packed` for the stream's device, which has this place in the context.
    #[inline(always)]
    pub fn pack(
        &self,
        packed: &mut Packed,
        parameters: &[Parameter],
        fixed_local: u32,
        stream: Stream,
        position: usize,
    ) -> Result<()> {
        packed.extend_from_slice(&self.bytes);
        let packed = packed.as_mut_slice();
        let mut local_end = fixed_local as usize;
        for (parameter, argument) in parameters.iter().zip(&self.each) {
            let address = match (argument, parameter.takes) {
                (Argument::Memory(image), Takes::Image { access, .. }) => {
                    live(image)?.texels(stream, access != Access::ReadOnly)?.handle()
                }
                (Argument::Memory(buffer), _) => live(buffer)?.device_address(stream.device())?,
                (Argument::Sampler(sampler), _) => live(sampler)?.argument(position)?,
                (Argument::Local(size), _) => place_local(&mut local_end, parameter, *size),
                _ => continue,
            };
            write(&mut packed[parameter.bytes.clone()], &address.to_le_bytes());
        }
        Ok(())
    }
}

/// The object of an argument, while its kernel is being enqueued.
#[inline]
fn live<T: Kind>(argument: &Weak<T>) -> Result<&Object<T>> {
    // SAFETY: OpenCL forbids releasing it during that call, and a launch that is held keeps its objects itself.
    unsafe { argument.get() }.ok_or_else(released)
}

impl Kernel {
    #[inline]
    fn parameter(&self, index: cl_uint) -> Result<&Parameter> {
        Ok(self.parameters.get(index as usize).ok_or(CL_INVALID_ARG_INDEX)?)
    }

    fn set_pointer(&self, index: cl_uint, pointer: usize) -> Result<()> {
        self.arguments.set(index, self.parameter(index)?, Argument::Value, &pointer.to_le_bytes());
        Ok(())
    }

    #[inline(always)]
    fn memory_argument(&self, takes: Takes, handle: Handle<Memory>) -> Result<Argument> {
        let memory = handle.get()?;
        let (suits, forbidding) = match takes {
            Takes::Image { kind, access } => (
                memory.image().is_ok() && kind.is_none_or(|kind| kind == memory.kind()),
                match access {
                    Access::ReadOnly => CL_MEM_WRITE_ONLY,
                    Access::WriteOnly => CL_MEM_READ_ONLY,
                    Access::ReadWrite => CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY,
                },
            ),
            Takes::Pipe => (memory.kind() == CL_MEM_OBJECT_PIPE, 0),
            _ => (memory.kind() == CL_MEM_OBJECT_BUFFER, 0),
        };
        ensure(suits && memory.context == self.program.context, CL_INVALID_MEM_OBJECT)?;
        ensure(memory.flags & forbidding == 0, CL_INVALID_ARG_VALUE)?;
        Ok(Argument::Memory(memory.downgrade()))
    }
}

/// `None` for a null pointer.
///
/// # Safety
/// The call's contract must make `value` a pointer to a handle, if `size` is that of one.
#[inline]
unsafe fn handle_at<T: Kind>(value: In<u8>, size: usize) -> Result<Option<Handle<T>>> {
    ensure(size == size_of::<Handle<T>>(), CL_INVALID_ARG_SIZE)?;
    // SAFETY: the caller's contract.
    Ok(unsafe { value.cast::<usize>().read().ok().map(|address| Handle::at(address)) })
}

#[inline]
pub fn clSetKernelArg(kernel: Handle<Kernel>, index: cl_uint, size: usize, value: In<u8>) -> Result<()> {
    let kernel = kernel.get()?;
    let parameter = kernel.parameter(index)?;
    let argument = match parameter.takes {
        Takes::Value => {
            ensure(!value.is_null(), CL_INVALID_ARG_VALUE)?;
            ensure(size == parameter.bytes.len(), CL_INVALID_ARG_SIZE)?;
            // SAFETY: OpenCL's contract makes the size that of the value.
            kernel.arguments.set(index, parameter, Argument::Value, unsafe { value.list(size) }?);
            return Ok(());
        }
        Takes::Local { .. } => {
            ensure(value.is_null(), CL_INVALID_ARG_VALUE)?;
            ensure(size != 0, CL_INVALID_ARG_SIZE)?;
            Argument::Local(size)
        }
        // SAFETY: OpenCL's contract makes the value of such a parameter a handle.
        Takes::Buffer => match unsafe { handle_at(value, size) }?.filter(|buffer| !buffer.is_null()) {
            None => return kernel.set_pointer(index, 0),
            Some(buffer) => kernel.memory_argument(Takes::Buffer, buffer)?,
        },
        Takes::Pipe | Takes::Image { .. } => {
            // SAFETY: as for a buffer.
            let memory = unsafe { handle_at(value, size) }?.ok_or(CL_INVALID_ARG_VALUE)?;
            kernel.memory_argument(parameter.takes, memory)?
        }
        Takes::Sampler => {
            // SAFETY: as for a buffer.
            let sampler = unsafe { handle_at::<Sampler>(value, size) }?.ok_or(CL_INVALID_SAMPLER)?;
            ensure(sampler.get()?.context == kernel.program.context, CL_INVALID_SAMPLER)?;
            Argument::Sampler(sampler.get()?.downgrade())
        }
        Takes::DeviceQueue => return Err(CL_INVALID_DEVICE_QUEUE.into()),
    };
    kernel.arguments.set(index, parameter, argument, &[]);
    Ok(())
}

pub fn clSetKernelArgSVMPointer(kernel: Handle<Kernel>, index: cl_uint, pointer: usize) -> Result<()> {
    let kernel = kernel.get()?;
    ensure(kernel.parameter(index)?.takes == Takes::Buffer, CL_INVALID_ARG_VALUE)?;
    kernel.set_pointer(index, pointer)
}

/// Every kernel reaches all shared virtual memory, so there is nothing to remember.
pub fn clSetKernelExecInfo(
    kernel: Handle<Kernel>,
    name: cl_kernel_exec_info,
    size: usize,
    value: In<cl_bool>,
) -> Result<()> {
    kernel.get()?;
    match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS => ensure(
            size.is_multiple_of(size_of::<usize>()) && (size == 0 || !value.is_null()),
            CL_INVALID_VALUE,
        ),
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM if size == size_of::<cl_bool>() => {
            ensure(value.read()? == CL_FALSE, CL_INVALID_OPERATION)
        }
        _ => Err(CL_INVALID_VALUE.into()),
    }
}
