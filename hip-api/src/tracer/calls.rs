//! A tracer's view of a call: a number, and the arguments laid out as `hip_prof_str.h` has them.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::CString;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

use super::Tracer;
use crate::prelude::*;

const API_DOMAIN: u32 = 3;

struct Layouts {
    /// The size of `hip_api_data_t`, in words.
    data_words: usize,
    calls: HashMap<&'static str, Layout>,
}

struct Layout {
    name: CString,
    number: u32,
    /// The offset and size of each parameter.
    fields: Vec<(usize, usize)>,
}

static IS_HIP_6: AtomicBool = AtomicBool::new(false);

/// For a tracer that was built against HIP 6, which numbers and lays out a few calls otherwise.
pub(crate) fn use_hip6_layouts() {
    IS_HIP_6.store(true, Ordering::Relaxed);
}

fn layouts() -> &'static Layouts {
    static HIP_6: LazyLock<Layouts> = LazyLock::new(|| parse(include_str!("hip6-calls.tsv")));
    static HIP_7: LazyLock<Layouts> = LazyLock::new(|| parse(""));
    if IS_HIP_6.load(Ordering::Relaxed) { &HIP_6 } else { &HIP_7 }
}

fn parse(replacements: &'static str) -> Layouts {
    let (size, rows) = include_str!("calls.tsv").split_once('\n').unwrap_or_default();
    let field = |text: &str| {
        text.split_once(':').and_then(|(offset, size)| offset.parse().ok().zip(size.parse().ok()))
    };
    let call = |row: &'static str| {
        let mut cells = row.split('\t');
        let name = cells.next()?;
        let number = cells.next()?.parse().ok()?;
        Some((
            name,
            Layout { name: CString::new(name).ok()?, number, fields: cells.filter_map(field).collect() },
        ))
    };
    Layouts {
        data_words: size.parse::<usize>().unwrap_or_default() / 8,
        calls: rows.lines().chain(replacements.lines()).filter_map(call).collect(),
    }
}

pub extern "C" fn hipApiName(number: u32) -> *const c_char {
    layouts().calls.values().find(|call| call.number == number).map_or(c"unknown", |call| &call.name).as_ptr()
}

pub struct Argument<'a> {
    /// As our entry point calls it.
    pub(super) name: &'static str,
    bytes: &'a [mem::MaybeUninit<u8>],
}

impl<'a> Argument<'a> {
    #[inline]
    pub fn of<T>(name: &'static str, value: &'a T) -> Self {
        // SAFETY: any bytes, padding too, may be seen as `MaybeUninit`.
        let bytes = unsafe { std::slice::from_raw_parts(ptr::from_ref(value).cast(), size_of::<T>()) };
        Self { name, bytes }
    }

    /// Its value if it is a pointer, a handle or a size, and otherwise 0.
    pub(super) fn as_word(&self) -> usize {
        if self.bytes.len() != size_of::<usize>() {
            return 0;
        }
        // SAFETY: no argument of this size has padding.
        unsafe { self.bytes.as_ptr().cast::<usize>().read_unaligned() }
    }
}

thread_local! {
    /// The number that the tracer gave the thread's present call.
    pub(super) static CORRELATION: Cell<u64> = const { Cell::new(0) };
}

type Phase = Option<extern "C" fn(number: u32, data: *mut u64)>;

// The words that follow `hip_api_data_t`: two of the tracer's own, and its functions for entering and leaving.
const ENTER_WORD: usize = 2;
const LEAVE_WORD: usize = 3;
const TRAILING_WORDS: usize = 4;

pub(super) struct TracedCall {
    number: u32,
    /// `hip_api_data_t`, which starts with the correlation, and the words that follow it.
    data: Vec<u64>,
    outer_correlation: u64,
}

impl TracedCall {
    pub fn enter(tracer: Tracer, name: &str, arguments: &[Argument]) -> Option<Self> {
        let Layout { number, fields, .. } = layouts().calls.get(name)?;
        let mut data = vec![0u64; layouts().data_words + TRAILING_WORDS];
        if tracer(API_DOMAIN, *number, data.as_mut_ptr().cast()) != 0 {
            return None;
        }
        for (&(offset, size), Argument { bytes, .. }) in fields.iter().zip(arguments) {
            // SAFETY: each field lies inside the structure.
            unsafe {
                ptr::copy_nonoverlapping(
                    bytes.as_ptr(),
                    data.as_mut_ptr().byte_add(offset).cast(),
                    size.min(bytes.len()),
                )
            };
        }
        let mut call = Self { number: *number, outer_correlation: CORRELATION.replace(data[0]), data };
        call.announce(ENTER_WORD);
        Some(call)
    }

    fn announce(&mut self, phase_word: usize) {
        // SAFETY: the tracer left the word 0, or put a function of this type there.
        let phase = unsafe { mem::transmute::<u64, Phase>(self.data[layouts().data_words + phase_word]) };
        if let Some(phase) = phase {
            phase(self.number, self.data.as_mut_ptr());
        }
    }
}

impl Drop for TracedCall {
    fn drop(&mut self) {
        self.announce(LEAVE_WORD);
        CORRELATION.set(self.outer_correlation);
    }
}
