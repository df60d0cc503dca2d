//! The C library's formatting and standard streams. Text that goes through them keeps its place among the program's
//! own output, and follows its redirections.

use std::ffi::{CStr, CString, c_int};

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    static mut stderr: *mut libc::FILE;
}

#[derive(Clone, Copy, Debug)]
pub enum Sink {
    Output,
    Error,
}

impl Sink {
    /// Writes in one piece, and flushes, since a fault may end the process next.
    pub fn print(self, text: &[u8]) {
        // SAFETY: the C library sets up both streams, and locks them itself.
        unsafe {
            let stream = match self {
                Self::Output => stdout,
                Self::Error => stderr,
            };
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream);
            libc::fflush(stream);
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Integer(u64),
    Float(f64),
    Text(&'a CStr),
}

/// Appends one conversion of `printf`, or nothing if it does not suit the value. A negative precision means none.
pub fn append_formatted(
    text: &mut Vec<u8>,
    flags: &str,
    width: c_int,
    precision: c_int,
    conversion: char,
    value: Value,
) {
    let length = match (value, conversion) {
        _ if !flags.chars().all(|flag| "-+ #0".contains(flag)) => return,
        (Value::Integer(_), 'd' | 'i' | 'o' | 'u' | 'x' | 'X') => "ll",
        (Value::Integer(_), 'c' | 'p') | (Value::Text(_), 's') => "",
        (Value::Float(_), 'a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G') => "",
        _ => return,
    };
    let format = CString::new(format!("%{flags}*.*{length}{conversion}")).unwrap_or_default();
    let mut printed = std::ptr::null_mut();
    unsafe extern "C" {
        fn asprintf(result: *mut *mut u8, format: *const libc::c_char, ...) -> c_int;
    }
    // SAFETY: the format takes two ints and a value of this type. On success, the result is ours to free.
    unsafe {
        let count = match value {
            Value::Integer(value) => asprintf(&mut printed, format.as_ptr(), width, precision, value),
            Value::Float(value) => asprintf(&mut printed, format.as_ptr(), width, precision, value),
            Value::Text(value) => asprintf(&mut printed, format.as_ptr(), width, precision, value.as_ptr()),
        };
        if let Ok(count) = usize::try_from(count) {
            text.extend(std::slice::from_raw_parts(printed, count));
            libc::free(printed.cast());
        }
    }
}
