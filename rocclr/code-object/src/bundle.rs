//! Clang's plain offload bundle: a magic string, a table of (offset, size, id), then the entries.

use std::ops::Range;

use crate::source::Source;
use crate::{Error, Result, limits};

pub(crate) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const ENTRY: &str = "a bundle entry";

pub(crate) struct Table<'a> {
    /// Each entry's id and place, known to lie inside the source.
    pub rows: Vec<(&'a [u8], Range<usize>)>,
    pub bundle_length: usize,
}

pub(crate) fn read_table<'a>(source: Source<'a, '_>) -> Result<Table<'a>> {
    read_table_within(source, |source, end| Ok(source.up_to(ENTRY, end)?.len()))
}

/// For a bundle of `length` bytes, of which `source` need hold only the table.
pub(crate) fn read_table_alone<'a>(source: Source<'a, '_>, length: usize) -> Result<Table<'a>> {
    read_table_within(source, |_, end| limits::within(ENTRY, end, length as u64))
}

fn read_table_within<'a>(
    mut source: Source<'a, '_>,
    check_end: impl Fn(&Source, u64) -> Result<usize>,
) -> Result<Table<'a>> {
    const TABLE: &str = "the bundle's table";
    if source.take(TABLE, MAGIC.len() as u64)? != MAGIC {
        return Err(Error::UnknownFormat);
    }
    let count =
        limits::within("the number of bundle entries", source.integer(TABLE, 8)?, limits::BUNDLE_ENTRIES)?;
    let mut rows = Vec::with_capacity(count);
    let mut bundle_length = 0;
    for _ in 0..count {
        let offset = source.integer(TABLE, 8)?;
        let size = source.integer(TABLE, 8)?;
        let id_length = source.integer(TABLE, 8)?;
        limits::within("the length of a bundle entry's id", id_length, limits::ENTRY_ID_BYTES)?;
        let id = source.take(TABLE, id_length)?;
        let end = check_end(&source, offset.saturating_add(size))?;
        bundle_length = bundle_length.max(end);
        rows.push((id, offset as usize..end));
    }
    Ok(Table { rows, bundle_length: bundle_length.max(source.position as usize) })
}
