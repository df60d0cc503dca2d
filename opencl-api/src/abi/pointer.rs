//! Pointers from the caller. Only the C ABI makes them, so their methods rely on OpenCL's rules for each parameter.

use std::ffi::{CStr, c_char};
use std::{ptr, slice};

use opencl_sys::*;

use crate::error::{Result, ensure};

/// Null, or values that the caller keeps readable during the call.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub const NULL: Self = Self(ptr::null());

    #[inline]
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn of(value: &'static T) -> Self {
        Self(value)
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    #[inline]
    pub fn get(self) -> Option<T> {
        // SAFETY: the caller of the entry point vouches for a pointer that is not null.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    pub fn required(self) -> Result<T> {
        Ok(self.get().ok_or(CL_INVALID_VALUE)?)
    }

    /// `count` is the length that the caller gave.
    #[inline]
    pub fn slice(&self, count: usize) -> Option<&[T]> {
        // SAFETY: the caller of the entry point vouches for the length.
        (!self.is_null()).then(|| unsafe { slice::from_raw_parts(self.0, count) })
    }

    /// A list that must be null exactly if it is empty.
    #[inline]
    pub fn list(&self, count: cl_uint, code: cl_int) -> Result<&[T]> {
        ensure(self.is_null() == (count == 0), code)?;
        Ok(self.slice(count as usize).unwrap_or_default())
    }

    /// A list that must not be empty.
    pub fn items(&self, count: cl_uint) -> Result<&[T]> {
        Ok(self.slice(count as usize).filter(|items| !items.is_empty()).ok_or(CL_INVALID_VALUE)?)
    }
}

impl In<c_char> {
    pub fn text(&self) -> Option<&[u8]> {
        // SAFETY: the caller of the entry point vouches for a C string.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

impl In<u64> {
    /// Names and values, with the 0 that ends them. Empty for null. A name that comes twice gives `code`.
    pub fn properties(self, code: cl_int) -> Result<Vec<u64>> {
        let mut list = Vec::new();
        while let Some(name) = In(self.0.wrapping_add(list.len())).get().filter(|_| !self.is_null()) {
            ensure(list.iter().step_by(2).all(|&earlier| earlier != name), code)?;
            list.push(name);
            if name == 0 {
                break;
            }
            list.extend(In(self.0.wrapping_add(list.len())).get());
        }
        Ok(list)
    }
}

/// Null, or room that the caller keeps writable during the call.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub const NULL: Self = Self(ptr::null_mut());

    #[inline]
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For room that the caller has also filled.
    pub fn as_input<U>(self) -> In<U> {
        In(self.0.cast_const().cast())
    }

    #[inline]
    pub fn set(self, value: T) {
        if !self.is_null() {
            // SAFETY: the caller of the entry point vouches for a pointer that is not null.
            unsafe { self.0.write_unaligned(value) };
        }
    }

    /// Writes as many of `values` as fit in the `room` that the caller gave.
    pub fn fill(self, room: usize, values: &[T]) {
        if !self.is_null() {
            // SAFETY: the caller of the entry point vouches for the room.
            unsafe { self.0.copy_from_nonoverlapping(values.as_ptr(), values.len().min(room)) };
        }
    }
}

/// What the program wants handed back to its callback.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct UserData(usize);

impl UserData {
    /// There must be no data without a callback.
    pub fn check<F>(self, callback: &Option<F>) -> Result<()> {
        ensure(callback.is_some() || self.0 == 0, CL_INVALID_VALUE)
    }
}
