//! Device-side `printf`: messages that arrive by hostcall, and records that a kernel leaves in a buffer.

mod format;

use std::collections::HashMap;

use format::{Packed, UNWRITTEN, render, render_sized};
use platform_pal::hsa::{Block, Grain};
use platform_pal::stdio::Sink;

use crate::log::{self, Level};
use crate::{Device, Result};

/// Prints a control word, a format and its arguments, and returns the result of `printf`.
pub(super) fn print_message(message: &[u8]) -> i64 {
    let mut values = Packed(message);
    let (Some(control), Some(format)) = (values.word(), values.string()) else { return -1 };
    let text = render(format, &mut values);
    sink(control).print(&text);
    text.len() as i64
}

fn sink(control: u64) -> Sink {
    if control & 1 == 0 { Sink::Output } else { Sink::Error }
}

/// A code object's formats, by the number that its records know them by.
#[derive(Default)]
pub struct Formats {
    /// HIP's records state their length, while OpenCL's take it from the format.
    self_describing: bool,
    known: HashMap<u64, Format>,
}

struct Format {
    sizes: Vec<usize>,
    text: Vec<u8>,
}

impl Formats {
    /// Each entry is `0:0:hash,format` in HIP, and `id:count:size...:format` in OpenCL.
    pub fn parse(entries: &[String]) -> Self {
        let hashed = |entry: &str| {
            let (hash, text) = entry.strip_prefix("0:0:")?.split_once(',')?;
            Some((u64::from_str_radix(hash, 16).ok()?, Format { sizes: Vec::new(), text: text.into() }))
        };
        let numbered = |mut rest: &str| {
            let mut number = || {
                let field;
                (field, rest) = rest.split_once(':')?;
                field.parse::<usize>().ok()
            };
            let id = number()?;
            let sizes = (0..number()?).map(|_| number()).collect::<Option<_>>()?;
            Some((id as u64, Format { sizes, text: unescape(rest) }))
        };
        let self_describing = entries.iter().any(|entry| entry.starts_with("0:0:"));
        let known =
            entries.iter().filter_map(|entry| if self_describing { hashed(entry) } else { numbered(entry) });
        Self { self_describing, known: known.collect() }
    }

    /// Takes one record off `records`, and gives its text.
    pub fn render(&self, records: &mut &[u8]) -> Option<(Sink, Vec<u8>)> {
        const CONSTANT_FORMAT: u64 = 2;
        let head = u64::from(u32::from_le_bytes(records.split_off(..4)?.try_into().ok()?));
        if !self.self_describing {
            let Format { sizes, text } = self.known.get(&head)?;
            let bytes =
                records.split_off(..sizes.iter().try_fold(0, |sum: usize, &size| sum.checked_add(size))?)?;
            return Some((Sink::Output, render_sized(text, sizes, bytes)));
        }
        let mut values = Packed(records.split_off(..(head as usize >> 2).checked_sub(4)?)?);
        let format = match head & CONSTANT_FORMAT {
            0 => values.string()?,
            _ => &self.known.get(&values.word()?)?.text,
        };
        Some((sink(head), render(format, &mut values)))
    }
}

/// The compiler escapes these alone, and not the backslash itself.
fn unescape(text: &str) -> Vec<u8> {
    let escapes = [
        ("\\n", "\n"),
        ("\\t", "\t"),
        ("\\r", "\r"),
        ("\\a", "\x07"),
        ("\\b", "\x08"),
        ("\\v", "\x0b"),
        ("\\f", "\x0c"),
    ];
    escapes
        .iter()
        .fold(text.replace("\\72", ":"), |text, (escape, meaning)| text.replace(escape, meaning))
        .into()
}

/// Where a kernel leaves its records: the bytes used, the capacity, and the records. Those that do not fit are lost.
pub struct PrintfBuffer(Block);

impl PrintfBuffer {
    pub const BYTES: usize = 4 << 20;
    const CAPACITY: u32 = Self::BYTES as u32 - 8;

    pub fn new(device: &Device) -> Result<Self> {
        // Coarse, so that the kernel's atomics need nothing of the bus.
        let block = device.host_block(Self::BYTES, Grain::Coarse)?;
        // SAFETY: the block is new.
        unsafe {
            (block.address() as *mut u8).write_bytes(UNWRITTEN, Self::BYTES);
            (block.address() as *mut [u32; 2]).write([0, Self::CAPACITY]);
        }
        Ok(Self(block))
    }

    pub fn address(&self) -> usize {
        self.0.address()
    }

    /// Prints the records and empties the buffer.
    ///
    /// # Safety
    /// No kernel may be using the buffer.
    pub unsafe fn drain(&self, formats: &Formats) {
        let used = self.address() as *mut u32;
        // SAFETY: the buffer is ours for now, and holds that many bytes after its two words.
        let written = unsafe {
            std::slice::from_raw_parts_mut(used.add(2).cast(), used.replace(0).min(Self::CAPACITY) as usize)
        };
        let mut records = &*written;
        while !records.is_empty() {
            match formats.render(&mut records) {
                Some((sink, text)) => sink.print(&text),
                None => {
                    log::write(Level::Notice, "a kernel's printf buffer is damaged");
                    break;
                }
            }
        }
        written.fill(UNWRITTEN);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(entries: &[&str], words: &[u32]) -> Vec<String> {
        let formats = Formats::parse(&entries.iter().map(|&entry| entry.into()).collect::<Vec<_>>());
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let mut records = &bytes[..];
        std::iter::from_fn(|| formats.render(&mut records))
            .map(|(_, text)| String::from_utf8(text).unwrap())
            .collect()
    }

    #[test]
    fn opencl_records_take_their_sizes_from_the_format() {
        let entries = ["1:2:4:4:a\\72 %d %.1f\\n", "2:2:16:4:%v3hld %s"];
        let words = [1, -3i32 as u32, 1.5f32.to_bits(), 2, 7, 8, 9, 0, u32::from_le_bytes(*b"ok\0\0")];
        assert_eq!(texts(&entries, &words), ["a: -3 1.5\n", "7,8,9 ok"]);
    }

    #[test]
    fn a_string_that_lacks_its_terminator_is_found() {
        let [four, two, hole] = [*b"abcd", *b"xy\0\0", [UNWRITTEN; 4]].map(u32::from_le_bytes);
        let entries = ["1:3:8:4:8:%s %d %s"];
        assert_eq!(texts(&entries, &[1, four, 65, four, two, hole]), ["abcd 65 abcdxy"]);
        assert_eq!(texts(&entries, &[1, four, two, 65, four, hole]), ["abcdxy 65 abcd"]);
        assert_eq!(texts(&entries, &[1, four, 65, four, hole, hole]), ["abcd 65 abcd"]);
        assert_eq!(texts(&entries, &[1, four, 0, 65, four, 0]), ["abcd 65 abcd"]);
    }

    #[test]
    fn hip_records_hold_a_hash_or_their_own_format() {
        let words = [20 << 2 | 2, 0xab, 0, 5, 0, 20 << 2, u32::from_le_bytes(*b"%x!\0"), 0, 255, 0];
        assert_eq!(texts(&["0:0:ab,n=%d, done"], &words), ["n=5, done", "ff!"]);
    }

    #[test]
    fn a_damaged_record_ends_the_output() {
        assert_eq!(texts(&["1:1:4:%d"], &[1, 4, 9, 4]), ["4"]);
        assert_eq!(texts(&["1:1:4:%d"], &[1]), [""; 0]);
        assert_eq!(texts(&["0:0:ab,x"], &[2, 0xab, 0]), [""; 0]);
    }
}
