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

/// Declares functions that jump to HIP 6's, and others that only refuse.
///
/// The jumps are bound when this library is initialised, or by a call that comes sooner: the loader may bind a HIP 6
/// library to this one, and run its constructors first.
macro_rules! defaults {
    (forward { $($name:ident)* } refuse { $($unsupported:ident)* }) => {
        use std::sync::atomic::{AtomicPtr, Ordering};

        struct Targets {
            $($name: AtomicPtr<std::ffi::c_void>,)*
        }

        static TARGETS: Targets = Targets { $($name: AtomicPtr::new(bind_and_resume as *mut _),)* };

        $(
            #[unsafe(naked)]
            pub extern "C" fn $name() {
                std::arch::naked_asm!(
                    "lea r11, [rip + {} + {}]",
                    "jmp qword ptr [r11]",
                    sym TARGETS,
                    const std::mem::offset_of!(Targets, $name),
                )
            }
        )*

        /// Is reached with the target's place in r11. No HIP function takes more than two floats.
        #[unsafe(naked)]
        extern "C" fn bind_and_resume() {
            std::arch::naked_asm!(
                "push r11; push rdi; push rsi; push rdx; push rcx; push r8; push r9",
                "sub rsp, 16; movq [rsp], xmm0; movq [rsp + 8], xmm1",
                "call {}",
                "movq xmm1, [rsp + 8]; movq xmm0, [rsp]; add rsp, 16",
                "pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi; pop r11",
                "jmp qword ptr [r11]",
                sym bind,
            )
        }

        extern "C" fn bind() {
            $(TARGETS.$name.store($crate::hip6::address(stringify!($name)), Ordering::Relaxed);)*
        }

        $(
            pub extern "C" fn $unsupported() -> $crate::hip6::Status {
                $crate::hip6::answer(hip_sys::hipErrorNotSupported)
            }
        )*

        #[used]
        #[unsafe(link_section = ".init_array")]
        static BIND: extern "C" fn() = bind;
    };
}
pub(crate) use defaults;
