//! Exports that link, so that programs which bind at load still start, and answer `hipErrorNotSupported`.
//! `docs/compatibility.md` lists them.

use rocclr::ErrorKind;

use crate::entry::without_runtime;
use crate::prelude::*;

macro_rules! unsupported {
    ($($name:ident)*) => {$(
        pub extern "C" fn $name() -> Status {
            without_runtime(stringify!($name), refuse)
        }
    )*};
}

fn refuse() -> Result<()> {
    Err(HipError::because(
        hipErrorNotSupported,
        ErrorKind::NotSupported,
        "clr-rs does not implement this call",
    ))
}

// OpenGL interop and external semaphores
unsupported! {
    hipDestroyExternalSemaphore hipGLGetDevices hipGraphicsGLRegisterBuffer hipGraphicsGLRegisterImage
    hipGraphicsMapResources hipGraphicsResourceGetMappedPointer hipGraphicsSubResourceGetMappedArray
    hipGraphicsUnmapResources hipGraphicsUnregisterResource hipImportExternalSemaphore
    hipSignalExternalSemaphoresAsync hipWaitExternalSemaphoresAsync
}

// Sparse arrays, which AMD's runtime lacks too
unsupported! {
    hipMemMapArrayAsync
}

// As in AMD's runtime
unsupported! { hipProfilerStart hipProfilerStop hipSetValidDevices }
