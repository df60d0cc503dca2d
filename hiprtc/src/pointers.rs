//! A C caller's pointers. Each function needs its pointer to be null, which is an error, or valid for the access.

use std::ffi::{CStr, OsStr, OsString, c_char};
use std::os::unix::ffi::OsStrExt;

use crate::status::{Result, Status};

pub(crate) fn require<T>(pointer: *const T) -> Result<()> {
    if pointer.is_null() { Err(Status::InvalidInput) } else { Ok(()) }
}

pub(crate) unsafe fn write<T>(output: *mut T, value: T) -> Result<()> {
    // SAFETY: the caller's promise.
    require(output).map(|()| unsafe { output.write(value) })
}

pub(crate) unsafe fn write_bytes(output: *mut c_char, bytes: &[u8]) -> Result<()> {
    // SAFETY: the caller's promise.
    require(output).map(|()| unsafe { output.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) })
}

/// A copy of a C string, in whatever encoding it has.
pub(crate) unsafe fn text(text: *const c_char) -> Result<OsString> {
    // SAFETY: the caller's promise.
    require(text).map(|()| OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()).to_owned())
}

/// An empty array may be null.
pub(crate) unsafe fn array<'a, T>(start: *const T, count: impl TryInto<usize>) -> Result<&'a [T]> {
    match count.try_into() {
        Ok(0) => Ok(&[]),
        // SAFETY: the caller's promise.
        Ok(count) => require(start).map(|()| unsafe { std::slice::from_raw_parts(start, count) }),
        Err(_) => Err(Status::InvalidInput),
    }
}

pub(crate) unsafe fn texts(start: *const *const c_char, count: impl TryInto<usize>) -> Result<Vec<OsString>> {
    // SAFETY: the caller's promise covers the array and its strings.
    unsafe { array(start, count)?.iter().map(|&element| text(element)).collect() }
}
