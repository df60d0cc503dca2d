use std::ffi::{c_char, c_uint, c_void};

use crate::device;
use crate::handles::Handle;
use crate::linker::{LINKERS, LinkError, Linker, input};
use crate::pointers::{require, write};
use crate::status::{Result, Status, entry};

impl From<LinkError> for Status {
    fn from(error: LinkError) -> Self {
        match error {
            LinkError::BadArgument => Self::InvalidInput,
            LinkError::BadOption => Self::InvalidOption,
            LinkError::Failed(_) => Self::ProgramCreationFailure,
        }
    }
}

fn with_linker(state: Handle, action: impl FnOnce(&mut Linker) -> Result<()>) -> Status {
    entry(|| LINKERS.with(state, action).ok_or(Status::InvalidInput)?)
}

/// SPIR-V is for `hipLinkAddData`.
fn not_spirv(input_type: c_uint) -> Result<c_uint> {
    if input_type == input::SPIRV { Err(Status::InvalidInput) } else { Ok(input_type) }
}

pub unsafe extern "C" fn hiprtcLinkCreate(
    option_count: c_uint,
    options: *const c_uint,
    values: *const *mut c_void,
    state: *mut Handle,
) -> Status {
    entry(|| {
        require(state)?;
        // SAFETY: the caller's arrays are null or as documented, and its output is writable.
        unsafe { write(state, LINKERS.insert(Linker::new(option_count, options, values)?)) }
    })
}

/// The three trailing arguments, options for this one input, have no meaning and are not read.
pub unsafe extern "C" fn hiprtcLinkAddFile(state: Handle, input_type: c_uint, path: *const c_char) -> Status {
    // SAFETY: the caller's string is null or readable.
    with_linker(state, |linker| Ok(unsafe { linker.add_file(not_spirv(input_type)?, path) }?))
}

/// The three trailing arguments, options for this one input, have no meaning and are not read.
pub unsafe extern "C" fn hiprtcLinkAddData(
    state: Handle,
    input_type: c_uint,
    image: *const c_void,
    size: usize,
    name: *const c_char,
) -> Status {
    // SAFETY: the caller's image and string are null or readable.
    with_linker(state, |linker| Ok(unsafe { linker.add_data(not_spirv(input_type)?, image, size, name) }?))
}

pub unsafe extern "C" fn hiprtcLinkComplete(
    state: Handle,
    code: *mut *const c_void,
    size: *mut usize,
) -> Status {
    with_linker(state, |linker| {
        require(code).and(require(size))?;
        let linked = linker.complete(device::current_target()).or(Err(Status::Linking))?;
        // SAFETY: the caller's outputs are writable.
        unsafe { write(code, linked.as_ptr().cast()).and(write(size, linked.len())) }
    })
}

pub extern "C" fn hiprtcLinkDestroy(state: Handle) -> Status {
    entry(|| LINKERS.remove(state).ok_or(Status::InvalidInput))
}
