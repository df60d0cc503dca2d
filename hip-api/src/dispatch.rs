//! From an export to its function. `build.rs` writes the lists here from `api.tsv`.
//!
//! Most exports jump through a slot of a dispatch table, laid out as in AMD's `hip_api_trace.hpp`. A profiler
//! intercepts calls by putting its own functions there. The first call through a table fills it, and offers it to
//! the [profilers](crate::profiler).

use std::ffi::CStr;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::prelude::*;
use crate::profiler;

type Code = *const ();

#[repr(C)]
pub struct Table<const SLOTS: usize> {
    /// In bytes. A profiler that knows more slots than we have goes by it.
    size: usize,
    slots: [AtomicPtr<()>; SLOTS],
}

impl<const SLOTS: usize> Table<SLOTS> {
    fn fill(&self, functions: &[Code; SLOTS]) {
        for (slot, function) in self.slots.iter().zip(functions) {
            slot.store(function.cast_mut(), Ordering::Release);
        }
    }
}

macro_rules! table {
    ($table:ident = $functions:ident, $prepare:ident, $first_call:ident, $offer:expr) => {
        pub static $table: Table<{ $functions.len() }> = Table {
            size: size_of::<Table<{ $functions.len() }>>(),
            slots: [const { AtomicPtr::new($first_call as *mut ()) }; _],
        };

        pub(crate) extern "C" fn $prepare() {
            static FILLED: Once = Once::new();
            FILLED.call_once(|| $table.fill(&$functions));
            // Outside the `Once`, since a profiler may call HIP as it starts.
            $offer.make_if_wanted(&$table);
        }

        platform_pal::first_call!($first_call, $prepare);
    };
}

table!(RUNTIME = RUNTIME_FUNCTIONS, prepare_runtime_table, first_runtime_call, profiler::RUNTIME_OFFER);
table!(COMPILER = COMPILER_FUNCTIONS, prepare_compiler_table, first_compiler_call, profiler::COMPILER_OFFER);

macro_rules! through_slots {
    ($($name:ident = $table:ident + $offset:literal;)*) => {
        /// Each has the prototype of the entry point of its name, and not the one that it is declared with.
        pub(crate) mod through_slot {
            $(
                #[unsafe(naked)]
                pub unsafe extern "C" fn $name() {
                    std::arch::naked_asm!("lea r11, [rip + {} + {}]", "jmp [r11]", sym super::$table, const $offset)
                }
            )*
        }
    };
}

/// Calls an entry point as a HIP 7 program does, so that a profiler sees the call.
macro_rules! hip7 {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let function: extern "C" fn($(hip7!(@infer $argument)),*) -> _ = $crate::$name;
        // SAFETY: the slot holds this function, or a profiler's that has its prototype.
        let function = unsafe { $crate::dispatch::in_place_of(function, $crate::dispatch::through_slot::$name) };
        function($($argument),*)
    }};
    (@infer $argument:expr) => { _ };
}
pub(crate) use hip7;

/// # Safety
/// `F` must be a function pointer, of the prototype that `jump` really has.
#[inline(always)]
pub(crate) unsafe fn in_place_of<F>(_function: F, jump: unsafe extern "C" fn()) -> F {
    // SAFETY: the caller's contract.
    unsafe { std::mem::transmute_copy(&jump) }
}

struct Function {
    symbol: &'static CStr,
    /// For HIP 5, 6 and 7. It is null in a generation that lacks the symbol.
    code: [Code; 3],
}

// SAFETY: the pointers are to code, which never changes.
unsafe impl Sync for Function {}

/// Those of all generations.
pub(crate) fn symbols() -> impl Iterator<Item = &'static CStr> {
    FUNCTIONS.iter().map(|function| function.symbol)
}

/// The code that serves a symbol of `libamdhip64.so.{generation}`.
pub(crate) fn find(generation: u32, symbol: &CStr) -> Option<Code> {
    let index = FUNCTIONS.binary_search_by(|function| function.symbol.cmp(symbol)).ok()?;
    let code = FUNCTIONS[index].code.get(generation.checked_sub(5)? as usize)?;
    (!code.is_null()).then_some(*code)
}

/// The private export through which the older generations' libraries bind theirs.
pub extern "C" fn clrFunction(generation: u32, symbol: Text) -> Code {
    symbol.get().ok().and_then(|symbol| find(generation, symbol)).unwrap_or(std::ptr::null())
}

#[allow(non_camel_case_types, reason = "it is the table's word")]
type ptr = *const c_void;

macro_rules! has_prototype {
    ($function:path, ($($parameter:ident: $class:ty),*) -> $result:ty) => {
        const _: () = {
            const fn check<$($parameter,)* R>(_: unsafe extern "C" fn($($parameter),*) -> R) {
                let is_right = size_of::<R>() == size_of::<$result>() $(&& size_of::<$parameter>() == size_of::<$class>())*;
                assert!(is_right, concat!(stringify!($function), " does not have the prototype in api.tsv"));
            }
            check($function)
        };
    };
}

include!(concat!(env!("OUT_DIR"), "/dispatch.rs"));
