//! The core's errors, without their causes.

use std::fmt::Display;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error;

pub enum ErrorKind {
    BadHandle,
    DeviceFault,
    NotSupported,
    OutOfMemory,
}

impl Error {
    pub fn new(_: ErrorKind, _: impl Display) -> Self {
        Self
    }
}
