//! HIP's own names for hipRTC's linker. The options of the two `Add` calls mean nothing on an AMD GPU.

use hiprtc::Handle;
use hiprtc::linker::{LINKERS, LinkError, Linker};

use crate::prelude::*;

impl From<LinkError> for HipError {
    fn from(error: LinkError) -> Self {
        match error {
            LinkError::BadArgument => hipErrorInvalidValue.into(),
            LinkError::BadOption | LinkError::Failed(_) => hipErrorInvalidConfiguration.into(),
        }
    }
}

#[entry]
pub fn hipLinkCreate(
    count: c_uint,
    options: In<c_uint>,
    values: In<*mut c_void>,
    out: Out<Handle>,
) -> Result<()> {
    out.required()?;
    // SAFETY: HIP's contract for the two lists.
    out.set(LINKERS.insert(unsafe { Linker::new(count, options.as_ptr(), values.as_ptr()) }?))
}

#[entry]
pub fn hipLinkAddData(
    state: Handle,
    input_type: c_uint,
    image: In<c_void>,
    size: usize,
    name: In<c_char>,
    _option_count: c_uint,
    _options: Address,
    _values: Address,
) -> Result<()> {
    ensure(!image.as_ptr().is_null() && size != 0, hipErrorInvalidImage)?;
    // SAFETY: HIP's contract for the image and its name.
    let add =
        |linker: &mut Linker| unsafe { linker.add_data(input_type, image.as_ptr(), size, name.as_ptr()) };
    Ok(LINKERS.with(state, add).ok_or(hipErrorInvalidHandle)??)
}

#[entry]
pub fn hipLinkAddFile(
    state: Handle,
    input_type: c_uint,
    path: In<c_char>,
    _option_count: c_uint,
    _options: Address,
    _values: Address,
) -> Result<()> {
    ensure(!state.is_null(), hipErrorInvalidHandle)?;
    // SAFETY: HIP's contract for the path.
    let add = |linker: &mut Linker| unsafe { linker.add_file(input_type, path.as_ptr()) };
    Ok(LINKERS.with(state, add).ok_or(hipErrorInvalidValue)??)
}

#[entry]
pub fn hipLinkComplete(hip: &Hip, state: Handle, code: Out<*const u8>, size: Out<usize>) -> Result<()> {
    code.required().and(size.required())?;
    let complete = |linker: &mut Linker| {
        let linked = linker.complete(Ok(hip.current_device().info.target.clone()))?;
        code.set(linked.as_ptr()).and(size.set(linked.len()))
    };
    LINKERS.with(state, complete).ok_or(hipErrorInvalidValue)?
}

#[entry]
pub fn hipLinkDestroy(state: Handle) -> Result<()> {
    Ok(LINKERS.remove(state).ok_or(hipErrorInvalidValue)?)
}
