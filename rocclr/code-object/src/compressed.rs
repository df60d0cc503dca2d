//! Clang's compressed offload bundle: a header, then a plain bundle as one zlib or zstd stream.

use std::io::Read;

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush, MZStatus};
use ruzstd::decoding::StreamingDecoder;

use crate::error::Blame;
use crate::source::Source;
use crate::{Error, Result, limits};

pub(crate) const MAGIC: &[u8] = b"CCOB";
pub(crate) const BUNDLE: &str = "compressed bundle";
const STREAM: &str = "the compressed bundle";
/// MD5 is about as slow as unpacking, so it is checked only while it adds no more than a few milliseconds.
const MOST_HASHED_BYTES: usize = 2 << 20;

enum Method {
    Zlib,
    Zstd,
}

pub(crate) struct Compressed<'a> {
    pub version: u16,
    pub length: usize,
    method: Method,
    pub unpacked_size: usize,
    /// The start of the MD5 of what it unpacks to.
    pub hash: &'a [u8],
    stream: &'a [u8],
}

impl<'a> Compressed<'a> {
    pub fn read(mut source: Source<'a, '_>) -> Result<Self> {
        const HEADER: &str = "the compressed bundle's header";
        source.take(HEADER, MAGIC.len() as u64)?;
        let version = source.integer(HEADER, 2)? as u16;
        let method = match source.integer(HEADER, 2)? {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => return Err(Error::Unsupported(format!("bundle compression method {other}"))),
        };
        let (stated_length, unpacked_size) = match version {
            1 => (None, source.integer(HEADER, 4)?),
            2 => (Some(source.integer(HEADER, 4)?), source.integer(HEADER, 4)?),
            3 => (Some(source.integer(HEADER, 8)?), source.integer(HEADER, 8)?),
            _ => return Err(Error::Unsupported(format!("compressed bundle version {version}"))),
        };
        let unpacked_size = limits::within("the bundle's unpacked size", unpacked_size, limits::IMAGE_BYTES)?;
        let hash = source.take(HEADER, 8)?;

        let start = source.position as usize;
        let length = match (stated_length, &method) {
            (Some(length), _) => length,
            (None, Method::Zlib) => skip_zlib_stream(&mut source, unpacked_size)?,
            (None, Method::Zstd) => skip_zstd_frame(&mut source)?,
        };
        let whole = source.up_to(STREAM, length)?;
        let stream =
            whole.get(start..).ok_or_else(|| Error::damaged(BUNDLE, "it is smaller than its header"))?;
        Ok(Self { version, length: whole.len(), method, unpacked_size, hash, stream })
    }

    /// `None` for a bundle that is only ever unpacked whole, so that its hash or checksum is checked.
    pub fn reader(&self) -> Option<impl Read> {
        let is_unchecked = matches!(self.method, Method::Zstd) && self.unpacked_size > MOST_HASHED_BYTES;
        is_unchecked.then(|| StreamingDecoder::new(self.stream).ok())?
    }

    pub fn unpack(&self) -> Result<Vec<u8>> {
        match self.method {
            // The stream has a checksum of its own.
            Method::Zlib => {
                let unpacked =
                    decompress_to_vec_zlib_with_limit(self.stream, self.unpacked_size + 1).blame(BUNDLE)?;
                of_stated_size(BUNDLE, unpacked, self.unpacked_size)
            }
            Method::Zstd => {
                let unpacked = unpack_zstd(BUNDLE, self.stream, self.unpacked_size)?;
                // Zeros state no hash.
                if self.hash != [0; 8]
                    && unpacked.len() <= MOST_HASHED_BYTES
                    && !md5::compute(&unpacked).starts_with(self.hash)
                {
                    return Err(Error::damaged(BUNDLE, "it does not unpack to the hash that it states"));
                }
                Ok(unpacked)
            }
        }
    }
}

pub(crate) fn unpack_zstd(what: &'static str, frame: &[u8], size: usize) -> Result<Vec<u8>> {
    // One byte over the stated size is enough to see that the statement is wrong.
    let mut unpacked = Vec::new();
    unpacked.try_reserve_exact(size + 1).blame(what)?;
    let decoder = StreamingDecoder::new(frame).blame(what)?;
    decoder.take(size as u64 + 1).read_to_end(&mut unpacked).blame(what)?;
    of_stated_size(what, unpacked, size)
}

fn of_stated_size(what: &'static str, unpacked: Vec<u8>, size: usize) -> Result<Vec<u8>> {
    if unpacked.len() != size {
        return Err(Error::damaged(what, format!("it does not unpack to the {size} bytes that it states")));
    }
    Ok(unpacked)
}

/// Returns where a zstd frame ends, from its headers alone (RFC 8878, section 3.1.1).
fn skip_zstd_frame(source: &mut Source) -> Result<u64> {
    if source.integer(STREAM, 4)? != 0xfd2f_b528 {
        return Err(Error::damaged(BUNDLE, "it holds no zstd frame"));
    }
    let descriptor = source.integer(STREAM, 1)? as usize;
    let single_segment = (descriptor >> 5 & 1) as u64;
    let window = 1 - single_segment;
    let dictionary_id = [0, 1, 2, 4][descriptor & 3];
    let content_size = [single_segment, 2, 4, 8][descriptor >> 6];
    source.take(STREAM, window + dictionary_id + content_size)?;
    loop {
        let block = source.integer(STREAM, 3)?;
        let last = block & 1 == 1;
        let repeats_one_byte = block >> 1 & 3 == 1;
        source.take(STREAM, if repeats_one_byte { 1 } else { block >> 3 })?;
        if last {
            let checksum = if descriptor & 4 == 0 { 0 } else { 4 };
            return Ok(source.position + checksum);
        }
    }
}

/// Returns where a zlib stream ends. Only inflating tells, and any byte may be the last readable one.
fn skip_zlib_stream(source: &mut Source, unpacked_size: usize) -> Result<u64> {
    let mut state = InflateState::new_boxed(DataFormat::Zlib);
    let mut discarded = vec![0; 1 << 16];
    let mut unpacked = 0;
    while unpacked <= unpacked_size {
        // One byte inflates to about a kilobyte at most, so each call takes all of its input.
        let step = inflate(&mut state, source.take(STREAM, 1)?, &mut discarded, MZFlush::None);
        unpacked += step.bytes_written;
        match step.status {
            Ok(MZStatus::StreamEnd) => return Ok(source.position),
            Ok(MZStatus::Ok) | Err(MZError::Buf) => {}
            _ => break,
        }
    }
    Err(Error::damaged(BUNDLE, "its zlib stream is invalid"))
}
