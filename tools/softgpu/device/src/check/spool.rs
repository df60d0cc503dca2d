//! Writing records, and turning addresses into what another process can look up.

use std::collections::HashSet;
use std::ffi::{CStr, OsStr, c_void};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::record::{Finding, Frame, Kind, RECORDS_FILE, Record};
use crate::{Device, lock, os, report};

/// A program that is wrong in more ways than this has enough to mend.
const MOST_FINDINGS: usize = 10_000;

pub struct Spool {
    directory: PathBuf,
    reported: Mutex<HashSet<(Kind, [u64; 3])>>,
}

impl Spool {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, reported: Mutex::default() }
    }

    /// The file is opened each time, since programs close descriptors that they do not know.
    pub fn write(&self, record: &Record) {
        let append = || -> io::Result<()> {
            let bytes = rmp_serde::to_vec(record).map_err(io::Error::other)?;
            File::options()
                .append(true)
                .create(true)
                .open(self.directory.join(RECORDS_FILE))?
                .write_all(&bytes)
        };
        if let Err(error) = append() {
            report(format_args!("cannot write a finding in {}: {error}", self.directory.display()));
        }
    }

    /// Reports a finding, unless one of its kind has been reported for the same `places` in the code.
    pub fn report_once(
        &self,
        kind: Kind,
        places: [u64; 3],
        describe: impl FnOnce() -> (String, Vec<super::Note>),
    ) {
        let mut reported = lock(&self.reported);
        let is_new = reported.len() < MOST_FINDINGS && reported.insert((kind, places));
        drop(reported);
        if is_new {
            let (summary, notes) = describe();
            self.write(&Record::Finding(Finding { kind, summary, notes }));
        }
    }

    /// A kernel's instruction, in a copy of its code object.
    pub fn device_frame(&self, device: &Device, instruction: u64) -> Option<Frame> {
        let code = device.code_at(instruction)?;
        let file = self.directory.join(format!("{}-{:x}.hsaco", std::process::id(), code.image.address));
        // No finding may name the file before it is whole.
        let _writing = lock(&self.reported);
        if !file.exists() {
            let mut elf = vec![0; (code.storage.end - code.storage.start) as usize];
            os::read_own_memory(code.storage.start, &mut elf).then(|| fs::write(&file, elf))?.ok()?;
        }
        Some(Frame { file, address: instruction - code.image.address })
    }
}

/// The calls that return to these addresses.
pub fn host_frames(returns: &[u64]) -> Vec<Frame> {
    returns.iter().filter_map(|address| host_frame(address - 1)).collect()
}

fn host_frame(address: u64) -> Option<Frame> {
    /// The start of glibc's `link_map`.
    #[repr(C)]
    struct LinkMap {
        bias: u64,
        name: *const std::ffi::c_char,
    }
    const WANT_LINK_MAP: i32 = 2;
    // SAFETY: zeros are a valid `Dl_info`, and a successful call points `map` at the object's record.
    let (bias, name) = unsafe {
        let (mut object, mut map) = (std::mem::zeroed(), std::ptr::null_mut::<c_void>());
        (libc::dladdr1(address as _, &mut object, &mut map, WANT_LINK_MAP) != 0).then_some(())?;
        let map = &*map.cast::<LinkMap>();
        (map.bias, Path::new(OsStr::from_bytes(CStr::from_ptr(map.name).to_bytes())))
    };
    // The program itself has no name there.
    let file = if name.as_os_str().is_empty() { std::env::current_exe() } else { std::path::absolute(name) };
    // A record holds only text.
    Some(Frame { file: file.ok()?.to_string_lossy().into_owned().into(), address: address - bias })
}
