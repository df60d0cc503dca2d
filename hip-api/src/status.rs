//! The last error, and the name and text of each error code.

use std::ffi::CStr;

use crate::prelude::*;
use crate::thread;

macro_rules! codes {
    ($($code:ident $text:literal)*) => {
        fn known(code: Status) -> Option<(&'static CStr, &'static CStr)> {
            const fn c(text: &'static str) -> &'static CStr {
                match CStr::from_bytes_with_nul(text.as_bytes()) {
                    Ok(text) => text,
                    Err(_) => panic!("one NUL, at the end"),
                }
            }
            match code {
                $($code => Some(const { (c(concat!(stringify!($code), "\0")), c(concat!($text, "\0"))) }),)*
                _ => None,
            }
        }
    };
}

// Programs and their tests match on these texts, so they are part of HIP's interface.
codes! {
    hipSuccess "no error"
    hipErrorInvalidValue "invalid argument"
    hipErrorOutOfMemory "out of memory"
    hipErrorNotInitialized "initialization error"
    hipErrorDeinitialized "driver shutting down"
    hipErrorProfilerDisabled "profiler disabled while using external profiling tool"
    hipErrorProfilerNotInitialized "profiler is not initialized"
    hipErrorProfilerAlreadyStarted "profiler already started"
    hipErrorProfilerAlreadyStopped "profiler already stopped"
    hipErrorInvalidConfiguration "invalid configuration argument"
    hipErrorInvalidSymbol "invalid device symbol"
    hipErrorInvalidDevicePointer "invalid device pointer"
    hipErrorInvalidMemcpyDirection "invalid copy direction for memcpy"
    hipErrorInsufficientDriver "driver version is insufficient for runtime version"
    hipErrorMissingConfiguration "__global__ function call is not configured"
    hipErrorPriorLaunchFailure "unspecified launch failure in prior launch"
    hipErrorInvalidDeviceFunction "invalid device function"
    hipErrorNoDevice "no ROCm-capable device is detected"
    hipErrorInvalidDevice "invalid device ordinal"
    hipErrorInvalidPitchValue "invalid pitch argument"
    hipErrorInvalidImage "device kernel image is invalid"
    hipErrorInvalidContext "invalid device context"
    hipErrorContextAlreadyCurrent "context is already current context"
    hipErrorMapFailed "mapping of buffer object failed"
    hipErrorUnmapFailed "unmapping of buffer object failed"
    hipErrorArrayIsMapped "array is mapped"
    hipErrorAlreadyMapped "resource already mapped"
    hipErrorNoBinaryForGpu "no kernel image is available for execution on the device"
    hipErrorAlreadyAcquired "resource already acquired"
    hipErrorNotMapped "resource not mapped"
    hipErrorNotMappedAsArray "resource not mapped as array"
    hipErrorNotMappedAsPointer "resource not mapped as pointer"
    hipErrorECCNotCorrectable "uncorrectable ECC error encountered"
    hipErrorUnsupportedLimit "limit is not supported on this architecture"
    hipErrorContextAlreadyInUse "exclusive-thread device already in use by a different thread"
    hipErrorPeerAccessUnsupported "peer access is not supported between these two devices"
    hipErrorInvalidKernelFile "invalid kernel file"
    hipErrorInvalidGraphicsContext "invalid OpenGL or DirectX context"
    hipErrorInvalidSource "device kernel image is invalid"
    hipErrorFileNotFound "file not found"
    hipErrorSharedObjectSymbolNotFound "shared object symbol not found"
    hipErrorSharedObjectInitFailed "shared object initialization failed"
    hipErrorOperatingSystem "OS call failed or operation not supported on this OS"
    hipErrorInvalidHandle "invalid resource handle"
    hipErrorIllegalState "the operation cannot be performed in the present state"
    hipErrorNotFound "named symbol not found"
    hipErrorNotReady "device not ready"
    hipErrorIllegalAddress "an illegal memory access was encountered"
    hipErrorLaunchOutOfResources "too many resources requested for launch"
    hipErrorLaunchTimeOut "the launch timed out and was terminated"
    hipErrorPeerAccessAlreadyEnabled "peer access is already enabled"
    hipErrorPeerAccessNotEnabled "peer access has not been enabled"
    hipErrorSetOnActiveProcess "cannot set while device is active in this process"
    hipErrorContextIsDestroyed "context is destroyed"
    hipErrorAssert "device-side assert triggered"
    hipErrorHostMemoryAlreadyRegistered "part or all of the requested memory range is already mapped"
    hipErrorHostMemoryNotRegistered "pointer does not correspond to a registered memory region"
    hipErrorLaunchFailure "unspecified launch failure"
    hipErrorNotSupported "operation not supported"
    hipErrorRuntimeMemory "runtime memory call returned error"
    hipErrorRuntimeOther "runtime call other than memory returned error"
    hipErrorCooperativeLaunchTooLarge "too many blocks in cooperative launch"
    hipErrorStreamCaptureUnsupported "operation not permitted when stream is capturing"
    hipErrorStreamCaptureInvalidated "operation failed due to a previous error during capture"
    hipErrorStreamCaptureMerge "operation would result in a merge of separate capture sequences"
    hipErrorStreamCaptureUnmatched "capture was not ended in the same stream as it began"
    hipErrorStreamCaptureUnjoined "capturing stream has unjoined work"
    hipErrorStreamCaptureIsolation "dependency created on uncaptured work in another stream"
    hipErrorStreamCaptureImplicit "operation would make the legacy stream depend on a capturing blocking stream"
    hipErrorCapturedEvent "operation not permitted on an event last recorded in a capturing stream"
    hipErrorStreamCaptureWrongThread "attempt to terminate a thread-local capture sequence from another thread"
    hipErrorGraphExecUpdateFailure "the graph update was not performed because it included changes which violated constraints specific to instantiated graph update"
    hipErrorInvalidChannelDescriptor "channel descriptor is invalid"
    hipErrorInvalidTexture "texture is invalid"
    hipErrorInvalidResourceType "invalid resource type"
    hipErrorInvalidResourceConfiguration "invalid resource configuration"
    hipErrorStreamDetached "stream is detached"
    hipErrorInvalidClusterSize "invalid cluster size"
    hipErrorUnknown "unknown error"
}

fn describe(code: Status) -> (&'static CStr, &'static CStr) {
    known(code).or(known(hipErrorUnknown)).unwrap_or_default()
}

pub(crate) fn name(code: Status) -> &'static CStr {
    describe(code).0
}

pub extern "C" fn hipGetErrorName(code: Status) -> *const c_char {
    name(code).as_ptr()
}

pub extern "C" fn hipGetErrorString(code: Status) -> *const c_char {
    describe(code).1.as_ptr()
}

/// An unknown code is an error, but still gets its text.
fn write_text(code: Status, out: Out<*const c_char>, text: *const c_char) -> Status {
    if out.set(text).is_ok() && known(code).is_some() { hipSuccess } else { hipErrorInvalidValue }
}

pub extern "C" fn hipDrvGetErrorName(code: Status, out: Out<*const c_char>) -> Status {
    write_text(code, out, hipGetErrorName(code))
}

pub extern "C" fn hipDrvGetErrorString(code: Status, out: Out<*const c_char>) -> Status {
    write_text(code, out, hipGetErrorString(code))
}

/// An error stays until it is read.
pub extern "C" fn hipGetLastError() -> Status {
    let error = thread::unread_error();
    thread::take_last_status();
    error
}

pub extern "C" fn hipPeekAtLastError() -> Status {
    thread::unread_error()
}

/// The status of the thread's last call, success included.
pub extern "C" fn hipExtGetLastError() -> Status {
    thread::take_last_status()
}
