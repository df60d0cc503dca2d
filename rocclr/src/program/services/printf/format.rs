//! C's format strings, with OpenCL's vectors, over arguments that are only bytes.

use std::ffi::CString;

use half::f16;
use platform_pal::stdio::{Value, append_formatted};

/// Widths and precisions stop here, so that a stray number cannot take all memory.
const MAX_WIDTH: i64 = 1 << 20;

pub trait Values<'a> {
    /// The bytes of a number or a vector.
    fn number(&mut self) -> Option<&'a [u8]>;
    /// A string, without its NUL.
    fn text(&mut self) -> Option<&'a [u8]>;
}

/// HIP's arguments: a word for each number, and strings padded to whole words.
pub struct Packed<'a>(pub &'a [u8]);

impl<'a> Packed<'a> {
    pub fn word(&mut self) -> Option<u64> {
        self.number().map(unsigned)
    }

    pub fn string(&mut self) -> Option<&'a [u8]> {
        let text = until_nul(self.0);
        self.0.split_off(..(text.len() + 1).next_multiple_of(8)).map(|_| text)
    }
}

impl<'a> Values<'a> for Packed<'a> {
    fn number(&mut self) -> Option<&'a [u8]> {
        self.0.split_off(..8)
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        self.string()
    }
}

/// What a printf buffer is filled with, so that a word that no kernel wrote can be told.
pub const UNWRITTEN: u8 = 0xa5;

/// OpenCL's arguments, whose sizes the compiler lists.
struct Sized<'a> {
    sizes: &'a [usize],
    bytes: &'a [u8],
    /// A bit for each string from here on that lacks its last word.
    cut_strings: u32,
    is_plausible: bool,
}

/// Renders one of OpenCL's records.
///
/// LLVM 21 counts the terminator of a string whose length is a multiple of 4, but does not store it. Later arguments
/// then come a word early, and a word at the record's end stays unwritten. Nothing says which string it was, so this
/// takes the first reading under which every string ends where it should.
pub fn render_sized(format: &[u8], sizes: &[usize], bytes: &[u8]) -> Vec<u8> {
    let unwritten = bytes.rchunks_exact(4).take_while(|word| **word == [UNWRITTEN; 4]).count();
    let read = |cut_strings| {
        let mut values = Sized { sizes, bytes, cut_strings, is_plausible: true };
        let text = render(format, &mut values);
        (text, values.is_plausible && values.cut_strings == 0)
    };
    let readings = (1..1u32 << sizes.len().min(10)).filter(|cuts| cuts.count_ones() as usize == unwritten);
    readings.map(read).find(|&(_, is_plausible)| is_plausible).unwrap_or_else(|| read(0)).0
}

impl<'a> Values<'a> for Sized<'a> {
    fn number(&mut self) -> Option<&'a [u8]> {
        self.bytes.split_off(..*self.sizes.split_off_first()?)
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let is_cut = self.cut_strings & 1 != 0;
        self.cut_strings >>= 1;
        let size = self.sizes.split_off_first()?.saturating_sub(if is_cut { 4 } else { 0 });
        let text = until_nul(self.bytes.split_off(..size)?);
        self.is_plausible &= if is_cut { text.len() == size } else { (1..=4).contains(&(size - text.len())) };
        Some(text)
    }
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The text ends at a conversion that is malformed or has no argument.
pub fn render<'a>(mut format: &[u8], values: &mut impl Values<'a>) -> Vec<u8> {
    let mut text = Vec::new();
    loop {
        text.extend(take_while(&mut format, |byte| byte != b'%'));
        if format.split_off_first().is_none() || convert(&mut format, values, &mut text).is_none() {
            return text;
        }
    }
}

fn take_while<'a>(rest: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    rest.split_off(..rest.iter().take_while(|&&byte| wanted(byte)).count()).unwrap_or_default()
}

fn skip(rest: &mut &[u8], byte: u8) -> bool {
    rest.strip_prefix(&[byte]).map(|after| *rest = after).is_some()
}

/// A width, a precision or a vector's length: digits, or `*` for an argument. No digits mean 0.
fn count<'a>(rest: &mut &[u8], values: &mut impl Values<'a>) -> Option<i64> {
    if skip(rest, b'*') {
        return values.number().map(|bytes| i64::from(unsigned(bytes) as i32).clamp(-MAX_WIDTH, MAX_WIDTH));
    }
    let digits = take_while(rest, |byte| byte.is_ascii_digit());
    Some(digits.iter().fold(0, |count, digit| (count * 10 + i64::from(digit - b'0')).min(MAX_WIDTH)))
}

/// Carries out the conversion that follows a `%`.
fn convert<'a>(rest: &mut &[u8], values: &mut impl Values<'a>, text: &mut Vec<u8>) -> Option<()> {
    let flags = String::from_utf8_lossy(take_while(rest, |byte| b"-+ #0".contains(&byte)));
    let width = count(rest, values)? as i32;
    let precision = if skip(rest, b'.') { count(rest, values)? as i32 } else { -1 };
    let lanes = if skip(rest, b'v') { count(rest, values)?.max(1) as usize } else { 1 };
    let integer_bytes = match take_while(rest, |byte| b"hljztL".contains(&byte)) {
        b"hh" => 1,
        b"h" => 2,
        b"" | b"hl" => 4,
        _ => 8,
    };
    let conversion = char::from(*rest.split_off_first()?);
    let append = |text: &mut _, value| append_formatted(text, &flags, width, precision, conversion, value);
    match conversion {
        '%' => text.push(b'%'),
        'n' => _ = values.number()?,
        's' => append(text, Value::Text(&CString::new(values.text()?).ok()?)),
        _ => {
            let bytes = values.number()?;
            // A vector of 3 takes the room of 4.
            let elements = bytes.chunks_exact((bytes.len() / lanes.next_power_of_two()).max(1)).take(lanes);
            for (lane, element) in elements.enumerate() {
                if lane > 0 {
                    text.push(b',');
                }
                append(text, value(conversion, element, integer_bytes)?);
            }
        }
    }
    Some(())
}

fn value(conversion: char, bytes: &[u8], integer_bytes: usize) -> Option<Value<'static>> {
    let bits = unsigned(bytes);
    let unused = 64 - 8 * integer_bytes.min(bytes.len());
    Some(match conversion.to_ascii_lowercase() {
        'd' | 'i' => Value::Integer(((bits << unused) as i64 >> unused) as u64),
        'o' | 'u' | 'x' | 'c' => Value::Integer(bits << unused >> unused),
        'p' => Value::Integer(bits),
        'a' | 'e' | 'f' | 'g' => Value::Float(match bytes.len() {
            2 => f16::from_bits(bits as u16).into(),
            4 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(format: &str, words: &[u64]) -> String {
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        String::from_utf8(render(format.as_bytes(), &mut Packed(&bytes))).unwrap()
    }

    #[test]
    fn length_modifiers_choose_the_bits() {
        let all = u64::MAX;
        assert_eq!(
            packed("%d %hhu %hx %lld %zu", &[0xffff_fffe, all, all, all, 1 << 40]),
            "-2 255 ffff -1 1099511627776"
        );
    }

    #[test]
    fn stars_take_arguments() {
        let text = u64::from_le_bytes(*b"abcdef\0\0");
        assert_eq!(
            packed("[%*.*s|%+06.1f%%]", &[-5i64 as u64, 2, text, 2.5f64.to_bits()]),
            "[ab   |+002.5%]"
        );
    }

    #[test]
    fn a_string_is_stepped_over_whole_whatever_was_printed() {
        let [first, second] = [*b"01234567", *b"89\0\0\0\0\0\0"].map(u64::from_le_bytes);
        assert_eq!(packed("%.1s %d", &[first, second, 7]), "0 7");
    }

    #[test]
    fn a_bad_conversion_or_a_missing_argument_ends_the_text() {
        assert_eq!(packed("a%d b%d c", &[1]), "a1 b");
        assert_eq!(packed("a%yb", &[1]), "a");
        assert_eq!(packed("a%Db", &[1]), "ab");
        assert_eq!(packed("a%nb%", &[1]), "ab");
        assert_eq!(packed("%99999999999999999999d", &[1]).len(), MAX_WIDTH as usize);
    }
}
