//! Bounds on untrusted input, far above anything real. Each is checked before work is done on the value.

use crate::{Error, Result};

/// Bytes in one image, packed or unpacked, and in one code object once loaded.
pub const IMAGE_BYTES: u64 = 16 << 30;
/// Entries in one bundle.
pub const BUNDLE_ENTRIES: u64 = 4096;
/// Bytes in a bundle entry's id.
pub const ENTRY_ID_BYTES: u64 = 4096;
/// Bytes in a kpack archive's table.
pub const KPACK_TABLE_BYTES: u64 = 256 << 20;
/// Code objects in one kpack archive.
pub const KPACK_ITEMS: u64 = 1 << 20;
/// Bytes in one kernel's arguments, and their alignment.
pub const KERNARG_BYTES: u64 = 16 << 20;

pub(crate) fn within(what: &'static str, value: u64, limit: u64) -> Result<usize> {
    let fitting = usize::try_from(value).ok().filter(|_| value <= limit);
    fitting.ok_or(Error::PastLimit { what, value, limit })
}
