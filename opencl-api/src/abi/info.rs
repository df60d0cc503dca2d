//! The answers of the `clGet*Info` calls.

use opencl_sys::*;

use super::{Kind, Out, Outgoing};
use crate::error::{Result, ensure};

pub struct Info(Answer);

/// The commonest kinds allocate nothing.
enum Answer {
    /// With its size in bytes.
    Number(u64, usize),
    /// Without its NUL.
    Text(&'static str),
    /// With the least room that will do.
    Bytes(Vec<u8>, usize),
}

impl Default for Info {
    fn default() -> Self {
        Self::bytes(Vec::new())
    }
}

impl Info {
    pub fn bytes(bytes: Vec<u8>) -> Self {
        let needed = bytes.len();
        Self(Answer::Bytes(bytes, needed))
    }

    fn into_bytes(self) -> Vec<u8> {
        match self.0 {
            Answer::Number(number, size) => number.to_le_bytes()[..size].into(),
            Answer::Text(text) => [text.as_bytes(), &[0]].concat(),
            Answer::Bytes(bytes, _) => bytes,
        }
    }

    /// Lets a caller with room for one `T` have just that.
    pub fn or_first<T>(self) -> Self {
        Self(Answer::Bytes(self.into_bytes(), size_of::<T>()))
    }

    pub fn text(text: impl AsRef<[u8]>) -> Self {
        Self::bytes([text.as_ref(), &[0]].concat())
    }

    #[inline]
    pub fn constant(text: &'static str) -> Self {
        Self(Answer::Text(text))
    }

    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::bytes(items.into_iter().flat_map(|item| item.into().into_bytes()).collect())
    }

    /// An array of `cl_name_version`.
    pub fn versions<'a>(items: impl IntoIterator<Item = (&'a str, cl_version)>) -> Self {
        Self::list(items.into_iter().map(|(name, version)| {
            let mut bytes = [&version.to_ne_bytes(), name.as_bytes()].concat();
            bytes.resize(size_of::<cl_name_version>(), 0);
            Self::bytes(bytes)
        }))
    }

    /// # Safety
    /// The call's contract must give `value` room for `room` bytes.
    #[inline(always)]
    pub unsafe fn deliver(self, room: usize, value: Out<u8>, size: Out<usize>) -> Result<()> {
        let (length, needed) = match self.0 {
            Answer::Number(_, size) => (size, size),
            Answer::Text(text) => (text.len() + 1, text.len() + 1),
            Answer::Bytes(ref bytes, needed) => (bytes.len(), needed),
        };
        if !value.is_null() {
            ensure(room >= needed, CL_INVALID_VALUE)?;
            // SAFETY: the caller's contract, and each arm writes no more than `room`.
            unsafe {
                match self.0 {
                    Answer::Number(number, 4) => value.cast().set((number as u32).to_le_bytes())?,
                    Answer::Number(number, 8) => value.cast().set(number.to_le_bytes())?,
                    Answer::Number(number, size) => value.set_first(&number.to_le_bytes(), size),
                    Answer::Text(text) => value.set_padded(text.as_bytes(), 0, length)?,
                    Answer::Bytes(bytes, _) => value.set_first(&bytes, room),
                }
            }
        }
        size.set_if_wanted(length);
        Ok(())
    }
}

pub const fn version(major: u32, minor: u32) -> cl_version {
    major << 22 | minor << 12
}

macro_rules! from_numbers {
    ($($number:ty)*) => {$(
        impl From<$number> for Info {
            #[inline]
            fn from(number: $number) -> Self {
                Self(Answer::Number(number as u64, size_of::<$number>()))
            }
        }
    )*};
}
from_numbers!(u8 i32 u32 u64 usize);

impl From<bool> for Info {
    fn from(flag: bool) -> Self {
        cl_bool::from(flag).into()
    }
}

impl<T: Kind> From<Outgoing<T>> for Info {
    fn from(handle: Outgoing<T>) -> Self {
        handle.address().into()
    }
}
