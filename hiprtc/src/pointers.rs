//! A C caller's pointers, with hipRTC's answer to null.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use platform_pal::ffi;

use crate::status::{Result, Status};

pub(crate) type In<T> = ffi::In<T, Status>;
pub(crate) type Out<T> = ffi::Out<T, Status>;
pub(crate) type Text = ffi::Text<Status>;

impl From<ffi::Null> for Status {
    fn from(_: ffi::Null) -> Self {
        Self::InvalidInput
    }
}

/// A copy of a C string, in whatever encoding it has.
pub(crate) fn owned(text: &CStr) -> OsString {
    OsStr::from_bytes(text.to_bytes()).to_owned()
}

/// # Safety
/// The call's contract must make `count` the length of the list.
pub(crate) unsafe fn texts(list: In<Text>, count: impl TryInto<usize>) -> Result<Vec<OsString>> {
    let count = count.try_into().or(Err(Status::InvalidInput))?;
    // SAFETY: the caller's contract.
    unsafe { list.list(count) }?.iter().map(|text| text.get().map(owned)).collect()
}
