//! The pointers that callers pass. Only a C caller can make one, and HIP's contract is that it is null or valid, so
//! using it is safe once null has been ruled out.

use std::ffi::{CStr, c_char};
use std::{ptr, slice};

use hip_sys::hipErrorInvalidValue;

use crate::error::{Result, ensure};

/// A host or device address, which only the core may follow.
pub type Address = usize;

/// Where a result goes. The memory may be uninitialised.
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// An argument that is passed by pointer.
#[repr(transparent)]
pub struct In<T>(*const T);

/// A C string.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl<T> Out<T> {
    #[inline]
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// Refuses null before anything is done that would have to be undone.
    #[inline]
    pub fn required(&self) -> Result<()> {
        ensure(!self.is_null(), hipErrorInvalidValue)
    }

    #[inline]
    pub fn set(&self, value: T) -> Result<()> {
        self.required().map(|()| self.set_if_wanted(value))
    }

    #[inline]
    pub fn set_if_wanted(&self, value: T) {
        if !self.is_null() {
            // SAFETY: HIP's contract makes a pointer that is not null writable.
            unsafe { self.0.write_unaligned(value) };
        }
    }

    /// # Safety
    /// The call's contract must give the pointer room for all of `values`.
    pub unsafe fn set_all(&self, values: &[T]) -> Result<()>
    where
        T: Copy,
    {
        // SAFETY: the caller's contract, and the pointer is not null.
        self.required().map(|()| unsafe { ptr::copy_nonoverlapping(values.as_ptr(), self.0, values.len()) })
    }

    /// # Safety
    /// The call's contract must give the pointer room for `room` values, which is no fewer than `values`.
    pub unsafe fn set_padded(&self, values: &[T], padding: T, room: usize) -> Result<()>
    where
        T: Copy,
    {
        // SAFETY: the caller's contract, and `set_all` has ruled out null.
        unsafe {
            self.set_all(values)?;
            (values.len()..room).for_each(|index| self.0.add(index).write(padding));
        }
        Ok(())
    }

    /// For an argument that is passed in as well as out.
    pub fn given(&self) -> Result<T> {
        // SAFETY: HIP's contract makes such a pointer, unless it is null, one to a value.
        self.required().map(|()| unsafe { self.0.read_unaligned() })
    }

    /// # Safety
    /// The call's contract must make the pointer one to a `U`.
    pub unsafe fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }
}

impl Out<c_char> {
    /// Writes as much of `text` as fits, and a NUL.
    ///
    /// # Safety
    /// The call's contract must give the pointer room for `room` bytes.
    pub unsafe fn set_text(&self, text: &str, room: i32) -> Result<()> {
        ensure(room > 0, hipErrorInvalidValue)?;
        let bytes: Vec<_> =
            text.bytes().take(room as usize - 1).chain([0]).map(|byte| byte as c_char).collect();
        // SAFETY: there are at most `room` bytes.
        unsafe { self.set_all(&bytes) }
    }
}

impl<T> In<T> {
    /// Passes a value of our own as a caller would.
    ///
    /// # Safety
    /// The value must outlive the result.
    pub unsafe fn lent(value: Option<&T>) -> Self {
        Self(value.map_or(ptr::null(), ptr::from_ref))
    }

    #[inline]
    pub fn optional(&self) -> Option<&T> {
        // SAFETY: HIP's contract makes a pointer that is not null valid during the call.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn get(&self) -> Result<&T> {
        Ok(self.optional().ok_or(hipErrorInvalidValue)?)
    }

    /// A copy of a value that need not be aligned.
    pub fn read(&self) -> Result<T>
    where
        T: Copy,
    {
        ensure(!self.0.is_null(), hipErrorInvalidValue)?;
        // SAFETY: HIP's contract makes a pointer that is not null readable.
        Ok(unsafe { self.0.read_unaligned() })
    }

    /// # Safety
    /// The call's contract must make the pointer one to a `U`.
    pub unsafe fn cast<U>(&self) -> In<U> {
        In(self.0.cast())
    }

    /// An empty list may be null.
    ///
    /// # Safety
    /// The call's contract must make `count` the length of the list.
    pub unsafe fn list(&self, count: usize) -> Result<&[T]> {
        if count == 0 {
            return Ok(&[]);
        }
        // SAFETY: the caller's contract, and the pointer is not null.
        self.get().map(|_| unsafe { slice::from_raw_parts(self.0, count) })
    }

    /// # Safety
    /// The pointer must not be null, and a `U` must lie `offset` bytes into its value.
    pub unsafe fn field<U>(&self, offset: usize) -> In<U> {
        In(self.0.wrapping_byte_add(offset).cast())
    }

    /// # Safety
    /// The call's contract must make the value writable.
    pub unsafe fn writable(self) -> Out<T> {
        Out(self.0.cast_mut())
    }

    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self.0
    }
}

impl Text {
    pub fn get(&self) -> Result<&CStr> {
        ensure(!self.0.is_null(), hipErrorInvalidValue)?;
        // SAFETY: HIP's contract makes a string that is not null end in a NUL.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }
}
