//! What the process has mapped at an address.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{fs, io};

/// The memory from some address on.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    /// How many bytes can be read without a fault.
    pub readable: usize,
    pub file: Option<PathBuf>,
}

impl Mapping {
    pub fn at(address: usize) -> io::Result<Self> {
        Ok(Self::find(&fs::read("/proc/self/maps")?, address))
    }

    fn find(maps: &[u8], address: usize) -> Self {
        let mut found = Self::default();
        for (start, end, file) in maps.split(|&byte| byte == b'\n').filter_map(readable_range) {
            if !(start..end).contains(&(address + found.readable)) {
                continue;
            }
            if found.readable == 0 && file.starts_with(b"/") {
                found.file = Some(OsStr::from_bytes(file).into());
            }
            found.readable = end - address;
        }
        found
    }
}

fn readable_range(line: &[u8]) -> Option<(usize, usize, &[u8])> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
    fields.next()?.strip_prefix(b"r")?;
    let file = fields.nth(3).unwrap_or_default().trim_ascii_start();
    Some((usize::from_str_radix(start, 16).ok()?, usize::from_str_radix(end, 16).ok()?, file))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAPS: &str = "1000-3000 r--p 00000000 fe:00 7    /opt/my app/lib é.so\n\
                        3000-4000 rw-p 00000000 00:00 0 \n\
                        4000-5000 ---p 00000000 00:00 0 \n\
                        5000-6000 rw-p 00000000 00:00 0    [heap]\n";

    #[test]
    fn readable_memory_runs_on_until_a_gap() {
        let at = |address| Mapping::find(MAPS.as_bytes(), address);
        assert_eq!(at(0x2000), Mapping { readable: 0x2000, file: Some("/opt/my app/lib é.so".into()) });
        assert_eq!(at(0x5800), Mapping { readable: 0x800, file: None });
        assert_eq!(at(0x4000), Mapping::default());
        assert_eq!(at(0), Mapping::default());
    }
}
