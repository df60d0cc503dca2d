//! HIP's error codes, and the one that each failure of the core gets.

use std::fmt::Display;

use hip_sys::*;
use rocclr::CaptureFault;
use rocclr::{Error, ErrorKind};

use crate::Status;

pub type Result<T> = std::result::Result<T, HipError>;

/// An error code, with its cause where the code does not say it all.
#[derive(Clone, Debug)]
pub struct HipError {
    pub code: Status,
    pub cause: Option<Error>,
}

impl HipError {
    #[cold]
    pub fn because(code: Status, kind: ErrorKind, cause: impl Display) -> Self {
        Self { code, cause: Some(Error::new(kind, cause)) }
    }

    /// Whether the user should be told even with no logging: the code alone would not show what to mend.
    pub fn deserves_notice(&self) -> bool {
        use ErrorKind::*;
        let kind = self.cause.as_ref().map(Error::kind);
        matches!(
            kind,
            Some(
                NoRuntime
                    | Forked
                    | BadHandle
                    | BadImage
                    | NoCodeForDevice
                    | KernelBounds
                    | NotSupported
                    | Internal
            )
        )
    }
}

impl From<Status> for HipError {
    #[inline]
    fn from(code: Status) -> Self {
        Self { code, cause: None }
    }
}

impl From<Error> for HipError {
    #[cold]
    fn from(error: Error) -> Self {
        let code = match error.kind() {
            ErrorKind::NoRuntime | ErrorKind::NoDevice => hipErrorNoDevice,
            ErrorKind::Forked => hipErrorNotInitialized,
            ErrorKind::OutOfMemory => hipErrorOutOfMemory,
            ErrorKind::InvalidValue => hipErrorInvalidValue,
            ErrorKind::BadHandle => hipErrorContextIsDestroyed,
            ErrorKind::NotFound => hipErrorNotFound,
            ErrorKind::NotSupported => hipErrorNotSupported,
            ErrorKind::AlreadyRegistered => hipErrorHostMemoryAlreadyRegistered,
            ErrorKind::BadImage => hipErrorInvalidImage,
            ErrorKind::NoCodeForDevice => hipErrorNoBinaryForGpu,
            ErrorKind::WrongDevice => hipErrorInvalidDevice,
            ErrorKind::EmptyGroup => hipErrorInvalidConfiguration,
            ErrorKind::KernelBounds | ErrorKind::DeviceFault => hipErrorLaunchFailure,
            ErrorKind::OutOfResources => hipErrorLaunchOutOfResources,
            ErrorKind::NotResident => hipErrorCooperativeLaunchTooLarge,
            ErrorKind::MemoryFault => hipErrorIllegalAddress,
            ErrorKind::Capture(fault) => match fault {
                CaptureFault::IllegalState => hipErrorIllegalState,
                CaptureFault::Unsupported => hipErrorStreamCaptureUnsupported,
                CaptureFault::Invalidated => hipErrorStreamCaptureInvalidated,
                CaptureFault::Merge => hipErrorStreamCaptureMerge,
                CaptureFault::Unmatched => hipErrorStreamCaptureUnmatched,
                CaptureFault::Unjoined => hipErrorStreamCaptureUnjoined,
                CaptureFault::Isolation => hipErrorStreamCaptureIsolation,
                CaptureFault::Implicit => hipErrorStreamCaptureImplicit,
                CaptureFault::CapturedPoint => hipErrorCapturedEvent,
                CaptureFault::WrongThread => hipErrorStreamCaptureWrongThread,
            },
            ErrorKind::Internal => hipErrorUnknown,
        };
        Self { code, cause: Some(error) }
    }
}

#[inline]
pub fn ensure(condition: bool, code: Status) -> Result<()> {
    if condition { Ok(()) } else { Err(code.into()) }
}

/// For the calls in which HIP gives a failure another code than usual.
pub trait OrCode<T> {
    /// Replaces the code `usual` with `code`, and keeps the cause.
    fn recode(self, usual: Status, code: Status) -> Result<T>;
}

impl<T, E: Into<HipError>> OrCode<T> for std::result::Result<T, E> {
    #[inline]
    fn recode(self, usual: Status, code: Status) -> Result<T> {
        self.map_err(Into::into)
            .map_err(|error| if error.code == usual { HipError { code, ..error } } else { error })
    }
}
