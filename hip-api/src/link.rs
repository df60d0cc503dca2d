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
    let linker = unsafe { Linker::new(options.list(count as usize)?, values.list(count as usize)?) }?;
    out.set(LINKERS.insert(linker))
}

#[entry]
pub fn hipLinkAddData(
    state: Handle,
    input_type: c_uint,
    image: In<u8>,
    size: usize,
    name: Text,
    _option_count: c_uint,
    _options: Address,
    _values: Address,
) -> Result<()> {
    ensure(!image.is_null() && size != 0, hipErrorInvalidImage)?;
    // SAFETY: HIP's contract makes the size that of the image.
    let image = unsafe { image.list(size) }?;
    let add = |linker: &mut Linker| linker.add_data(input_type, image, name.optional());
    Ok(LINKERS.with(state, add).ok_or(hipErrorInvalidHandle)??)
}

#[entry]
pub fn hipLinkAddFile(
    state: Handle,
    input_type: c_uint,
    path: Text,
    _option_count: c_uint,
    _options: Address,
    _values: Address,
) -> Result<()> {
    ensure(!state.is_null(), hipErrorInvalidHandle)?;
    let add = |linker: &mut Linker| linker.add_file(input_type, path.optional());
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
