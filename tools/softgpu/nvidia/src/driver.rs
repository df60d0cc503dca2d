//! The part of the CUDA driver API that the engine calls, found at run time.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::{fmt, ptr};

use libloading::Library;

const LIBRARY: &str = "libcuda.so.1";

/// A `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(c_int);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const NOT_READY: Self = Self(600);
    pub const ILLEGAL_ADDRESS: Self = Self(700);
    pub const LAUNCH_OUT_OF_RESOURCES: Self = Self(701);
    pub const MISALIGNED_ADDRESS: Self = Self(716);
    pub const INVALID_ADDRESS_SPACE: Self = Self(717);
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: Self = Self(720);
}

/// A context, stream, event, library, module, function, graph or node.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Handle(*mut c_void);

impl Handle {
    pub const NULL: Self = Self(ptr::null_mut());
}

// SAFETY: the driver's objects may be used from any thread, and a handle is never dereferenced here.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// `CUmemLocation`.
#[repr(C)]
pub struct Location {
    kind: c_int,
    ordinal: c_int,
}

impl Location {
    pub const fn device(ordinal: c_int) -> Self {
        Self { kind: 1, ordinal }
    }
}

/// `CUmemAllocationProp`.
#[repr(C)]
pub struct AllocationProperties {
    kind: c_int,
    shareable_as: c_int,
    location: Location,
    unused: [u64; 2],
}

impl AllocationProperties {
    pub const fn resident_in(location: Location) -> Self {
        Self { kind: 1, shareable_as: 0, location, unused: [0; 2] }
    }
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub struct AccessGrant {
    location: Location,
    protection: c_int,
}

impl AccessGrant {
    pub const fn read_write(location: Location) -> Self {
        Self { location, protection: 3 }
    }
}

/// One side of a `CUDA_MEMCPY2D`.
#[repr(C)]
pub struct Rows {
    origin: [u64; 2],
    memory_type: c_int,
    host: u64,
    address: u64,
    array: u64,
    pitch: u64,
}

impl Rows {
    pub const fn at((address, pitch): (u64, u64)) -> Self {
        const UNIFIED: c_int = 4;
        Self { origin: [0; 2], memory_type: UNIFIED, host: 0, address, array: 0, pitch }
    }
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
pub struct RowCopy {
    pub source: Rows,
    pub destination: Rows,
    pub width: u64,
    pub rows: u64,
}

/// `CUDA_EXTERNAL_MEMORY_HANDLE_DESC`.
#[repr(C)]
pub struct ExternalSource {
    kind: c_int,
    padding: u32,
    descriptor: c_int,
    other_handles: [u32; 3],
    size: u64,
    unused: [u32; 17],
}

impl ExternalSource {
    pub const fn opaque_file(descriptor: c_int, size: u64) -> Self {
        Self { kind: 1, padding: 0, descriptor, other_handles: [0; _], size, unused: [0; _] }
    }
}

/// `CUDA_EXTERNAL_MEMORY_BUFFER_DESC`.
#[repr(C)]
pub struct ExternalRange {
    offset: u64,
    size: u64,
    unused: [u32; 17],
}

impl ExternalRange {
    pub const fn first_bytes(size: u64) -> Self {
        Self { offset: 0, size, unused: [0; _] }
    }
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub blocks: [c_uint; 3],
    pub threads: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub parameters: *const *const u8,
    /// Packed parameters, a kernel of a library, and its context.
    pub unused: [u64; 3],
}

macro_rules! driver_api {
    ($($name:ident($($parameter:ty),*);)*) => {
        /// The entry points, under the names that the library exports.
        #[allow(non_snake_case)]
        pub struct Driver {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
            _library: Library,
        }

        impl Driver {
            fn bind(library: Library) -> Result<Self, libloading::Error> {
                Ok(Self {
                    // SAFETY: the type is the one that `cuda.h` declares, and the library stays loaded.
                    $($name: *unsafe { library.get(stringify!($name).as_bytes()) }?,)*
                    _library: library,
                })
            }
        }
    };
}

driver_api! {
    cuInit(c_uint);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuCtxCreate_v2(*mut Handle, c_uint, c_int);
    cuCtxSetCurrent(Handle);
    cuCtxGetLimit(*mut usize, c_int);
    cuCtxSetLimit(c_int, usize);

    cuMemGetInfo_v2(*mut u64, *mut u64);
    cuMemGetAllocationGranularity(*mut u64, *const AllocationProperties, c_int);
    cuMemAddressReserve(*mut u64, u64, u64, u64, u64);
    cuMemAddressFree(u64, u64);
    cuMemCreate(*mut u64, u64, *const AllocationProperties, u64);
    cuMemRelease(u64);
    cuMemMap(u64, u64, u64, u64, u64);
    cuMemUnmap(u64, u64);
    cuMemSetAccess(u64, u64, *const AccessGrant, u64);
    cuImportExternalMemory(*mut Handle, *const ExternalSource);
    cuExternalMemoryGetMappedBuffer(*mut u64, Handle, *const ExternalRange);
    cuDestroyExternalMemory(Handle);
    cuMemFree_v2(u64);
    cuMemHostRegister_v2(u64, u64, c_uint);
    cuMemHostUnregister(u64);
    cuMemcpyAsync(u64, u64, u64, Handle);
    cuMemcpy2DAsync_v2(*const RowCopy, Handle);
    cuMemsetD32Async(u64, c_uint, u64, Handle);

    cuStreamCreate(*mut Handle, c_uint);
    cuStreamDestroy_v2(Handle);
    cuStreamQuery(Handle);
    cuStreamSynchronize(Handle);
    cuStreamWaitEvent(Handle, Handle, c_uint);
    cuStreamWriteValue32_v2(Handle, u64, u32, c_uint);
    cuEventCreate(*mut Handle, c_uint);
    cuEventRecord(Handle, Handle);

    cuGraphCreate(*mut Handle, c_uint);
    cuGraphDestroy(Handle);
    cuGraphAddKernelNode_v2(*mut Handle, Handle, *const Handle, usize, *const KernelNode);
    cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    cuGraphExecKernelNodeSetParams_v2(Handle, Handle, *const KernelNode);
    cuGraphExecDestroy(Handle);
    cuGraphLaunch(Handle, Handle);

    cuLibraryLoadData(
        *mut Handle, *const c_char, *const c_int, *mut usize, c_uint, *const c_int, *const usize, c_uint
    );
    cuLibraryUnload(Handle);
    cuLibraryGetModule(*mut Handle, Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuFuncGetAttribute(*mut c_int, c_int, Handle);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const *const u8, *const c_void
    );
    cuLaunchCooperativeKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const *const u8
    );
}

impl Driver {
    pub fn load() -> softgpu_engine::Result<Self> {
        // SAFETY: NVIDIA's library has no initialiser with preconditions.
        unsafe { Library::new(LIBRARY) }.and_then(Self::bind).map_err(|cause| {
            softgpu_engine::Error::Failed(format!("cannot load NVIDIA's driver library: {cause}"))
        })
    }

    pub fn check(&self, call: &'static str, status: Status) -> Result<(), DriverError> {
        if status == Status::SUCCESS {
            return Ok(());
        }
        let mut text = ptr::null();
        // SAFETY: `text` is writable, and on success points to a static string.
        let meaning = unsafe {
            match (self.cuGetErrorString)(status, &mut text) {
                Status::SUCCESS => CStr::from_ptr(text).to_string_lossy().into_owned(),
                _ => format!("error {}", status.0),
            }
        };
        Err(DriverError { call, status, meaning })
    }
}

/// Calls the driver and turns its status into a `Result`.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {{
        let driver: &$crate::driver::Driver = $driver;
        driver.check(stringify!($name), (driver.$name)($($argument),*))
    }};
}
pub(crate) use call;

#[derive(Clone, Debug)]
pub struct DriverError {
    call: &'static str,
    pub status: Status,
    pub meaning: String,
}

impl fmt::Display for DriverError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} failed: {}", self.call, self.meaning)
    }
}

impl From<DriverError> for softgpu_engine::Error {
    fn from(error: DriverError) -> Self {
        match error.status {
            Status::OUT_OF_MEMORY => Self::OutOfMemory,
            _ => Self::Failed(error.to_string()),
        }
    }
}
