//! kpack archives, in which AMD's current libraries keep their device code.
//!
//! In place of a fat binary, such a library holds a [`Reference`]. An [`Archive`] holds the code objects of many
//! libraries, usually for one processor: the magic, a version and the offset of its table, then the code, and then
//! that table in MessagePack.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom};

use serde::Deserialize;

use crate::compressed::unpack_zstd;
use crate::error::Blame;
use crate::{Error, Result, limits};

pub const MAGIC: &[u8] = b"KPAK";
/// The section of a library that holds its reference.
pub const SECTION: &str = ".rocm_kpack_ref";
/// In a reference's paths, it stands for a target.
pub const TARGET_PLACEHOLDER: &str = "@GFXARCH@";

const ARCHIVE: &str = "kpack archive";

#[derive(Debug, Deserialize)]
pub struct Reference {
    /// The library's name in the archives.
    kernel_name: String,
    /// Relative to the library's directory.
    #[serde(rename = "kpack_search_paths")]
    pub paths: Vec<String>,
}

impl Reference {
    /// Reads the reference that starts `bytes`.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        rmp_serde::from_slice(bytes).blame("kpack reference")
    }

    /// The key of the code that the library's `index`th fat binary had.
    pub fn key(&self, index: usize) -> String {
        format!("{}#{index}", self.kernel_name)
    }

    pub fn owns(&self, key: &str) -> bool {
        key.rsplit_once('#').is_some_and(|(name, _)| name == self.kernel_name)
    }
}

/// An archive's table. The code stays in the file until it is extracted.
#[derive(Debug)]
pub struct Archive {
    /// By key, and then by target id.
    items: BTreeMap<String, BTreeMap<String, Item>>,
    /// By ordinal.
    blobs: Vec<Blob>,
    is_compressed: bool,
}

#[derive(Deserialize)]
struct Table {
    compression_scheme: String,
    toc: BTreeMap<String, BTreeMap<String, Item>>,
    #[serde(default)]
    blobs: Vec<Blob>,
    #[serde(default)]
    zstd_offset: u64,
    #[serde(default)]
    zstd_size: u64,
}

/// One code object.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Item {
    ordinal: usize,
    original_size: u64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
struct Blob {
    offset: u64,
    size: u64,
}

impl Archive {
    pub fn read(file: &mut (impl Read + Seek)) -> Result<Self> {
        if read(file, Blob { offset: 0, size: 4 })? != MAGIC {
            return Err(Error::damaged(ARCHIVE, "it does not start with KPAK"));
        }
        let version = u32::from_le_bytes(read_array(file, 4)?);
        if version != 1 {
            return Err(Error::Unsupported(format!("kpack version {version}")));
        }
        let offset = u64::from_le_bytes(read_array(file, 8)?);
        let size = file.seek(SeekFrom::End(0)).blame(ARCHIVE)?.saturating_sub(offset);
        limits::within("the size of a kpack table", size, limits::KPACK_TABLE_BYTES)?;
        let table: Table = rmp_serde::from_slice(&read(file, Blob { offset, size })?).blame(ARCHIVE)?;
        match table.compression_scheme.as_str() {
            "none" => Ok(Self { items: table.toc, blobs: table.blobs, is_compressed: false }),
            "zstd-per-kernel" => {
                let blobs = frames(file, Blob { offset: table.zstd_offset, size: table.zstd_size })?;
                Ok(Self { items: table.toc, blobs, is_compressed: true })
            }
            other => Err(Error::Unsupported(format!("kpack compression {other:?}"))),
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.items.keys().map(String::as_str)
    }

    /// The code objects under a key, each with its target id.
    pub fn items(&self, key: &str) -> impl Iterator<Item = (&str, Item)> {
        self.items.get(key).into_iter().flatten().map(|(target, &item)| (target.as_str(), item))
    }

    /// `file` is the one that this table was read from.
    pub fn extract(&self, file: &mut (impl Read + Seek), item: Item) -> Result<Vec<u8>> {
        let blob = self
            .blobs
            .get(item.ordinal)
            .ok_or_else(|| Error::damaged(ARCHIVE, "its table names code that it lacks"))?;
        let bytes = read(file, *blob)?;
        if !self.is_compressed {
            return Ok(bytes);
        }
        let size = limits::within("the size of a code object", item.original_size, limits::IMAGE_BYTES)?;
        unpack_zstd(ARCHIVE, &bytes, size)
    }
}

/// Finds the zstd frames, which follow their count, each after its length.
fn frames(file: &mut (impl Read + Seek), area: Blob) -> Result<Vec<Blob>> {
    const WORD: u64 = size_of::<u32>() as u64;
    let count = u32::from_le_bytes(read_array(file, area.offset)?);
    limits::within("the number of code objects in a kpack archive", count.into(), limits::KPACK_ITEMS)?;
    let mut frames = Vec::new();
    let mut next = area.offset + WORD;
    for _ in 0..count {
        let size = u32::from_le_bytes(read_array(file, next)?).into();
        frames.push(Blob { offset: next + WORD, size });
        next += WORD + size;
    }
    if next - area.offset > area.size {
        return Err(Error::damaged(ARCHIVE, "its code is longer than its table says"));
    }
    Ok(frames)
}

/// Takes memory only for the bytes that the file really has.
fn read(file: &mut (impl Read + Seek), Blob { offset, size }: Blob) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset)).blame(ARCHIVE)?;
    file.take(size).read_to_end(&mut bytes).blame(ARCHIVE)?;
    if bytes.len() as u64 != size {
        return Err(Error::Truncated {
            what: "the kpack archive",
            needed: offset.saturating_add(size) as usize,
        });
    }
    Ok(bytes)
}

fn read_array<const N: usize>(file: &mut (impl Read + Seek), offset: u64) -> Result<[u8; N]> {
    read(file, Blob { offset, size: N as u64 })?.as_slice().try_into().blame(ARCHIVE)
}
