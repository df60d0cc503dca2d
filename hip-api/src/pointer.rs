//! A C caller's pointers, with HIP's answer to null.

use hip_sys::hipErrorInvalidValue;
use platform_pal::ffi;

use crate::error::HipError;

/// A host or device address, which only the core may follow.
pub type Address = usize;

pub type In<T> = ffi::In<T, HipError>;
pub type Out<T> = ffi::Out<T, HipError>;
pub type InOut<T> = ffi::InOut<T, HipError>;
pub type Text = ffi::Text<HipError>;

impl From<ffi::Null> for HipError {
    #[inline]
    fn from(_: ffi::Null) -> Self {
        hipErrorInvalidValue.into()
    }
}
