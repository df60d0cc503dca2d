//! The whole of libamdhip64.so.5 and of .so.6: jumps into the libamdhip64.so.7 beside them, which holds all state
//! and each generation's adapters. That is how generations in one process share devices, streams and memory.

use std::ffi::c_char;
use std::fmt::Display;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicPtr, Ordering};

use libloading::Library;

include!(concat!(env!("OUT_DIR"), "/symbols.rs"));
include!(concat!(env!("OUT_DIR"), "/exports.rs"));

static TARGETS: [AtomicPtr<()>; COUNT] = [const { AtomicPtr::new(first_call as *mut ()) }; COUNT];

// The loader may run the constructors of a library that it has bound to this one before this one's own.
platform_pal::first_call!(first_call, bind);

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = bind;

extern "C" fn bind() {
    // By its path, since the loader's search might find AMD's.
    let own = platform_pal::library::own_path().and_then(|path| path.canonicalize().ok()).unwrap_or_default();
    // SAFETY: the library's initialisers have no preconditions, it is never unloaded, and this is the prototype.
    let find = unsafe {
        let library =
            ManuallyDrop::new(Library::new(own.with_file_name("libamdhip64.so.7")).unwrap_or_else(refuse));
        *library
            .get::<unsafe extern "C" fn(u32, *const c_char) -> *mut ()>(b"clrFunction")
            .unwrap_or_else(refuse)
    };
    for (target, symbol) in TARGETS.iter().zip(SYMBOLS.split_terminator('\0')) {
        // SAFETY: a NUL follows each symbol.
        let code = unsafe { find(GENERATION, symbol.as_ptr().cast()) };
        if code.is_null() {
            return refuse(format_args!("the one that is there lacks {symbol}"));
        }
        target.store(code, Ordering::Release);
    }
}

/// Ends the process as the dynamic loader does when a dependency is missing.
fn refuse<T>(cause: impl Display) -> T {
    eprintln!(
        "clr-rs: libamdhip64.so.{GENERATION} needs clr-rs's libamdhip64.so.7 in its own directory: {cause}"
    );
    std::process::exit(127)
}
