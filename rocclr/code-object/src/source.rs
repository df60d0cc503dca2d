//! Reading device code whose length nobody has told us.

use crate::{Error, Result, limits};

/// A cursor over an image whose length may be unknown. It asks for no byte beyond the ones it reads.
pub(crate) struct Source<'a, 'f> {
    prefix: &'f dyn Fn(usize) -> Option<&'a [u8]>,
    pub position: u64,
}

impl<'a, 'f> Source<'a, 'f> {
    pub fn new(prefix: &'f dyn Fn(usize) -> Option<&'a [u8]>) -> Self {
        Self { prefix, position: 0 }
    }

    /// The image's first `end` bytes.
    pub fn up_to(&self, what: &'static str, end: u64) -> Result<&'a [u8]> {
        let needed = limits::within("the size of the device code", end, limits::IMAGE_BYTES)?;
        let bytes = (self.prefix)(needed).and_then(|bytes| bytes.get(..needed));
        bytes.ok_or(Error::Truncated { what, needed })
    }

    pub fn take(&mut self, what: &'static str, count: u64) -> Result<&'a [u8]> {
        let end = self.position.saturating_add(count);
        let bytes = &self.up_to(what, end)?[self.position as usize..];
        self.position = end;
        Ok(bytes)
    }

    /// A little-endian integer of up to eight bytes.
    pub fn integer(&mut self, what: &'static str, width: u64) -> Result<u64> {
        Ok(self.take(what, width)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }
}
