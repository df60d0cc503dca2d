//! OpenCL's error codes, and the one that each failure of the core gets.

use opencl_sys::*;
use rocclr::ErrorKind;

pub type Result<T> = std::result::Result<T, ClError>;

/// An OpenCL error code, and the cause if the code does not say it all.
#[derive(Clone, Debug)]
pub struct ClError {
    pub code: cl_int,
    pub cause: Option<rocclr::Error>,
}

impl ClError {
    #[cold]
    pub fn because(code: cl_int, cause: impl std::fmt::Display) -> Self {
        Self { code, cause: Some(rocclr::Error::invalid(cause)) }
    }
}

#[inline]
pub fn ensure(rule_holds: bool, code: cl_int) -> Result<()> {
    if rule_holds { Ok(()) } else { Err(code.into()) }
}

impl From<cl_int> for ClError {
    #[inline]
    fn from(code: cl_int) -> Self {
        Self { code, cause: None }
    }
}

impl From<rocclr::Error> for ClError {
    fn from(cause: rocclr::Error) -> Self {
        let code = match cause.kind() {
            ErrorKind::OutOfMemory => CL_MEM_OBJECT_ALLOCATION_FAILURE,
            ErrorKind::InvalidValue => CL_INVALID_VALUE,
            ErrorKind::NotSupported => CL_INVALID_OPERATION,
            ErrorKind::BadImage | ErrorKind::NoCodeForDevice => CL_INVALID_BINARY,
            ErrorKind::EmptyGroup | ErrorKind::KernelBounds => CL_INVALID_WORK_GROUP_SIZE,
            // OpenCL has no other word for a lost device.
            _ => CL_OUT_OF_RESOURCES,
        };
        Self { code, cause: Some(cause) }
    }
}
