//! The core's errors: a kind for the API to translate, and a cause for the user.

use std::fmt;

use platform_pal::hsa::{Fault, HsaError, sys};

pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, in terms that each API translates to its own codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The HSA library is missing or would not start.
    NoRuntime,
    NoDevice,
    /// The runtime was started before this process was forked.
    Forked,
    OutOfMemory,
    InvalidValue,
    /// An object has been destroyed, or never existed.
    BadHandle,
    NotFound,
    NotSupported,
    AlreadyRegistered,
    /// Damaged device code, or code that the loader refused.
    BadImage,
    NoCodeForDevice,
    /// An object of one device was used with another.
    WrongDevice,
    /// A launch's group has a dimension of 0.
    EmptyGroup,
    /// A launch's group is larger than its kernel was compiled for.
    KernelBounds,
    /// A launch needs more scratch than the hardware can give.
    OutOfResources,
    /// A cooperative launch has more groups than can be resident at once.
    NotResident,
    /// The device is lost: a kernel touched memory that it may not.
    MemoryFault,
    /// The device is lost: a kernel trapped or met an illegal instruction, a packet was refused, or the GPU was reset.
    DeviceFault,
    /// The call breaks a rule of stream capture.
    Capture(CaptureFault),
    Internal,
}

/// A rule of stream capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureFault {
    /// The stream is already capturing, or is not.
    IllegalState,
    Unsupported,
    Invalidated,
    /// A wait would have joined two captures.
    Merge,
    /// The capture did not begin on this stream.
    Unmatched,
    Unjoined,
    /// Captured work would have waited for work outside the capture.
    Isolation,
    /// The default stream would have waited for a capturing one.
    Implicit,
    CapturedPoint,
    WrongThread,
}

impl CaptureFault {
    #[cold]
    pub(crate) fn error(self) -> Error {
        let cause = match self {
            Self::IllegalState => "the stream is already capturing, or is not capturing",
            Self::Unsupported => "the call is not allowed while a stream is capturing",
            Self::Invalidated => "an earlier error has invalidated the capture",
            Self::Merge => "the event and the stream belong to different captures",
            Self::Unmatched => "the capture began on another stream",
            Self::Unjoined => "a forked stream has work that the capture's first stream did not wait for",
            Self::Isolation => "a capturing stream cannot wait for work outside its capture",
            Self::Implicit => "the default stream would wait for a blocking stream that is capturing",
            Self::CapturedPoint => "the event was last recorded in a capture",
            Self::WrongThread => "the capture must end on the thread that began it",
        };
        Error::new(ErrorKind::Capture(self), cause)
    }
}

/// A kind and a message that names the cause. Boxed, so that a `Result<()>` fits a register.
#[derive(Clone, Debug)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new((kind, message.to_string())))
    }

    #[cold]
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidValue, message)
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// Says what the error is about.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self::new(self.kind(), format_args!("{subject}: {self}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

impl From<HsaError> for Error {
    fn from(error: HsaError) -> Self {
        let kind = match error.status {
            sys::HSA_STATUS_ERROR_OUT_OF_RESOURCES | sys::HSA_STATUS_ERROR_INVALID_ALLOCATION => {
                ErrorKind::OutOfMemory
            }
            sys::HSA_STATUS_ERROR_INVALID_ARGUMENT
            | sys::HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED
            | sys::HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED => ErrorKind::InvalidValue,
            sys::HSA_STATUS_ERROR_INVALID_CODE_OBJECT
            | sys::HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
            | sys::HSA_STATUS_ERROR_INVALID_ISA_NAME
            | sys::HSA_STATUS_ERROR_VARIABLE_UNDEFINED => ErrorKind::BadImage,
            sys::STATUS_FUNCTION_MISSING => ErrorKind::NotSupported,
            _ => ErrorKind::Internal,
        };
        Self::new(kind, error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let kind = match fault {
            Fault::Memory { .. }
            | Fault::Queue {
                status: sys::HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION | sys::HSA_STATUS_ERROR_MEMORY_FAULT,
                ..
            } => ErrorKind::MemoryFault,
            Fault::Queue { status: sys::HSA_STATUS_ERROR_OUT_OF_RESOURCES, .. } => ErrorKind::OutOfResources,
            Fault::Queue { .. } | Fault::Reset => ErrorKind::DeviceFault,
        };
        Self::new(kind, fault)
    }
}

impl From<code_object::Error> for Error {
    fn from(error: code_object::Error) -> Self {
        match error {
            code_object::Error::NoCodeForDevice { .. } => Self::new(ErrorKind::NoCodeForDevice, error),
            _ => Self::new(ErrorKind::BadImage, error),
        }
    }
}
