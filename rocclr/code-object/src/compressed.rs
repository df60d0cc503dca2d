//! Clang's compressed offload bundle: a header, then a plain bundle as one zlib or zstd stream.

use std::io::Read;

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush, MZStatus};
use ruzstd::decoding::StreamingDecoder;

use crate::error::Blame;
use crate::source::Source;
use crate::{Error, Result, limits};

pub(crate) const MAGIC: &[u8] = b"CCOB";
const BUNDLE: &str = "compressed bundle";
const STREAM: &str = "the compressed bundle";

enum Method {
    Zlib,
    Zstd,
}

pub(crate) struct Compressed<'a> {
    pub version: u16,
    pub length: usize,
    method: Method,
    unpacked_size: usize,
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
        let _hash = source.take(HEADER, 8)?;

        let start = source.position as usize;
        let length = match (stated_length, &method) {
            (Some(length), _) => length,
            (None, Method::Zlib) => skip_zlib_stream(&mut source, unpacked_size)?,
            (None, Method::Zstd) => skip_zstd_frame(&mut source)?,
        };
        let whole = source.up_to(STREAM, length)?;
        let stream =
            whole.get(start..).ok_or_else(|| Error::damaged(BUNDLE, "it is smaller than its header"))?;
        Ok(Self { version, length: whole.len(), method, unpacked_size, stream })
    }

    pub fn unpack(&self) -> Result<Vec<u8>> {
        // One byte over the stated size is enough to see that the statement is wrong.
        let most = self.unpacked_size + 1;
        let unpacked = match self.method {
            Method::Zlib => {
                miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(self.stream, most).blame(BUNDLE)?
            }
            Method::Zstd => {
                let mut unpacked = Vec::new();
                unpacked.try_reserve_exact(most).blame(BUNDLE)?;
                let decoder = StreamingDecoder::new(self.stream).blame(BUNDLE)?;
                decoder.take(most as u64).read_to_end(&mut unpacked).blame(BUNDLE)?;
                unpacked
            }
        };
        if unpacked.len() != self.unpacked_size {
            let cause = format!("it does not unpack to the {} bytes that it states", self.unpacked_size);
            return Err(Error::damaged(BUNDLE, cause));
        }
        Ok(unpacked)
    }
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
        let (last, repeats_one_byte) = (block & 1 == 1, block >> 1 & 3 == 1);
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
