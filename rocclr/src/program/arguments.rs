//! A launch's explicit arguments, as an API hands them over.

use std::marker::PhantomData;
use std::ptr;

/// Where the values of a kernel's explicit arguments are.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    start: *const u8,
    packed: bool,
    _values: PhantomData<&'a [u8]>,
}

impl Arguments<'_> {
    pub const NONE: Self = Self { start: ptr::null(), packed: true, _values: PhantomData };

    /// # Safety
    /// `list` must be null, or hold a pointer to the value of each of the kernel's arguments.
    #[inline]
    pub unsafe fn listed(list: *const *const u8) -> Self {
        Self { start: list.cast(), packed: false, _values: PhantomData }
    }

    /// # Safety
    /// `buffer` must be null, or hold each of the kernel's arguments at the offset that its metadata gives.
    #[inline]
    pub unsafe fn packed(buffer: *const u8) -> Self {
        Self { start: buffer, packed: true, _values: PhantomData }
    }

    #[inline]
    pub fn is_absent(self) -> bool {
        self.start.is_null()
    }

    /// # Safety
    /// The arguments must be present, and `index` and `offset` must be those of one argument.
    #[inline]
    pub unsafe fn source(self, index: usize, offset: u32) -> *const u8 {
        // SAFETY: the constructors' contracts.
        unsafe {
            match self.packed {
                true => self.start.add(offset as usize),
                false => self.start.cast::<*const u8>().add(index).read(),
            }
        }
    }
}
