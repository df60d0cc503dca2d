//! The libamdhip64.so.6 beside this library, which holds all state and does all work.

use std::ffi::c_void;
use std::sync::LazyLock;

use hip_sys::hipError_t;
use libloading::Library;

pub type Status = hipError_t;
/// A handle, or a pointer that is only passed on.
pub type Pointer = *mut c_void;

/// Found by its path, since the loader's search might find AMD's. It is the same object that a HIP 6 library in
/// this process gets, which is how the generations share devices, streams and allocations.
static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let own = platform_pal::library::own_path().and_then(|path| path.canonicalize().ok()).unwrap_or_default();
    // SAFETY: the library's initialisers have no preconditions, and a static is never dropped.
    unsafe { Library::new(own.with_file_name("libamdhip64.so.6")) }.unwrap_or_else(refuse_to_load)
});

pub fn address(name: &str) -> *mut c_void {
    // SAFETY: the symbol is only taken as an address.
    *unsafe { LIBRARY.get(name.as_bytes()) }.unwrap_or_else(refuse_to_load)
}

/// Ends the process as the dynamic loader does when a dependency is missing.
fn refuse_to_load<T>(cause: libloading::Error) -> T {
    eprintln!("clr-rs: this library needs clr-rs's libamdhip64.so.6 in its own directory: {cause}");
    std::process::exit(127)
}

/// Calls a function of HIP 6 that returns a status. The arguments' types make its prototype, so it is unsafe.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        static ADDRESS: std::sync::LazyLock<usize> =
            std::sync::LazyLock::new(|| $crate::hip6::address(stringify!($name)).expose_provenance());
        let address = std::ptr::with_exposed_provenance::<()>(*ADDRESS);
        std::mem::transmute::<*const (), unsafe extern "C" fn($(call!(@infer $argument)),*) -> $crate::hip6::Status>(address)($($argument),*)
    }};
    (@infer $argument:expr) => { _ };
}
pub(crate) use call;

/// Makes `status` the call's result and the thread's last error, in place of what HIP 6 gave.
pub fn answer(status: Status) -> Status {
    // SAFETY: the function takes and returns a status.
    unsafe { call!(clrRecordStatus(status)) }
}

/// Declares `hipRuntimeGetVersion` and `hipDriverGetVersion`.
macro_rules! version {
    ($version:literal) => {
        pub unsafe extern "C" fn hipRuntimeGetVersion(version: *mut std::ffi::c_int) -> Status {
            // SAFETY: the caller's output is null or writable.
            let written = unsafe { version.as_mut() }.map(|version| *version = $version);
            answer(written.map_or(hipErrorInvalidValue, |()| hipSuccess))
        }

        pub unsafe extern "C" fn hipDriverGetVersion(version: *mut std::ffi::c_int) -> Status {
            // SAFETY: the same contract.
            unsafe { hipRuntimeGetVersion(version) }
        }
    };
}
pub(crate) use version;

/// Declares functions that jump to HIP 6's, bound when this library is loaded, and others that only refuse.
macro_rules! defaults {
    (forward { $($name:ident)* } refuse { $($unsupported:ident)* }) => {
        use std::sync::atomic::{AtomicPtr, Ordering};

        struct Targets {
            $($name: AtomicPtr<std::ffi::c_void>,)*
        }

        static TARGETS: Targets = Targets { $($name: AtomicPtr::new(std::ptr::null_mut()),)* };

        $(
            #[unsafe(naked)]
            pub extern "C" fn $name() {
                std::arch::naked_asm!("jmp qword ptr [rip + {} + {}]", sym TARGETS, const std::mem::offset_of!(Targets, $name))
            }
        )*

        $(
            pub extern "C" fn $unsupported() -> $crate::hip6::Status {
                $crate::hip6::answer(hip_sys::hipErrorNotSupported)
            }
        )*

        #[used]
        #[unsafe(link_section = ".init_array")]
        static BIND: extern "C" fn() = {
            extern "C" fn bind() {
                $(TARGETS.$name.store($crate::hip6::address(stringify!($name)), Ordering::Relaxed);)*
            }
            bind
        };
    };
}
pub(crate) use defaults;
