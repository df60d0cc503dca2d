//! Finished builds on disk. A hit does not load comgr, and any failure here only costs a compile.
//!
//! An entry is named by a hash of the request and the compiler, and holds a checksum, the state of the files
//! that the build depended on, and the result. Entries appear by rename, so processes share them without locks.

use std::env;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use platform_pal::comgr::Comgr;
use platform_pal::private;
use tempfile::NamedTempFile;
use twox_hash::XxHash3_128;

use super::dependencies::{Dependencies, INCLUDE_VARIABLES, Snapshot, Stamp};
use super::{Built, CompileError};
use crate::settings;

/// Raise it when an entry's layout changes, or the way a request is built.
const FORMAT: u32 = 2;
const DEFAULT_MEBIBYTES: usize = 1024;
/// Each shard keeps to its share of the size, so a store lists only a part of the cache.
const SHARDS: u64 = 16;

/// They steer comgr, or choose the LLVM under it.
const COMPILER_VARIABLES: [&str; 5] =
    ["LLVM_PATH", "ROCM_PATH", "HIP_PATH", "LD_LIBRARY_PATH", "SOURCE_DATE_EPOCH"];
/// They ask for a side effect of compiling, or bring in files that we do not track.
const UNCACHEABLE_VARIABLES: [&str; 4] =
    ["AMD_COMGR_SAVE_TEMPS", "AMD_COMGR_EMIT_VERBOSE_LOGS", "AMD_COMGR_REDIRECT_LOGS", "HIP_DEVICE_LIB_PATH"];
/// Beginnings of options that do the same.
const UNCACHEABLE_OPTIONS: [&str; 16] = [
    "@",
    "-M",
    "-Wp,",
    "-save-",
    "--save-",
    "-fsave-",
    "-ftime-",
    "-fmodule",
    "--config",
    "--rocm-",
    "--hip-device-lib",
    "--sysroot",
    "-isysroot",
    "-iwith",
    "-ivfsoverlay",
    "-print-",
];

pub(super) fn get_or_build(
    request: &impl Hash,
    options: &[OsString],
    build: impl FnOnce() -> Result<(Built, Dependencies), CompileError>,
) -> Result<Built, CompileError> {
    let entry = Entry::for_request(request, options);
    if let Some(built) = entry.as_ref().and_then(Entry::load) {
        return Ok(built);
    }
    let (built, dependencies) = build()?;
    if let Some((entry, snapshot)) = entry.zip(dependencies.finish()) {
        _ = entry.store(&snapshot, &built);
    }
    Ok(built)
}

struct Entry {
    key: u128,
    shard: PathBuf,
    shard_capacity: u64,
}

impl Entry {
    fn for_request(request: &impl Hash, options: &[OsString]) -> Option<Self> {
        let has_option =
            |start: &str| options.iter().any(|option| option.as_bytes().starts_with(start.as_bytes()));
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0");
        let size = settings::number("CLR_COMPILE_CACHE_MB").unwrap_or(DEFAULT_MEBIBYTES) as u64;
        if size == 0
            || UNCACHEABLE_OPTIONS.into_iter().any(has_option)
            || UNCACHEABLE_VARIABLES.into_iter().any(is_set)
        {
            return None;
        }

        let mut hasher = KeyHasher(XxHash3_128::new());
        (FORMAT, env!("CARGO_PKG_VERSION"), Stamp::of(Comgr::path()?)?, request).hash(&mut hasher);
        (COMPILER_VARIABLES.map(env::var_os), INCLUDE_VARIABLES.map(env::var_os)).hash(&mut hasher);
        // Debug information records the working directory.
        has_option("-g").then(|| env::current_dir().ok()).hash(&mut hasher);
        let key = hasher.0.finish_128();

        let user_cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let user_cache = user_cache.or_else(|| Some(env::home_dir()?.join(".cache")))?;
        let shard = user_cache.join(format!("clr-rs/compile/{:x}", key as u64 % SHARDS));
        Some(Self { key, shard, shard_capacity: size.saturating_mul(1 << 20) / SHARDS })
    }

    fn path(&self) -> PathBuf {
        self.shard.join(format!("{:032x}", self.key))
    }

    fn checksum(&self, contents: &[u8]) -> [u8; 16] {
        (XxHash3_128::oneshot(contents) ^ self.key).to_le_bytes()
    }

    fn load(&self) -> Option<Built> {
        let (mut file, mut bytes) = (private::open(&self.path()).ok()?, Vec::new());
        file.read_to_end(&mut bytes).ok()?;
        let (checksum, contents) = bytes.split_first_chunk()?;
        if *checksum != self.checksum(contents) {
            return None;
        }
        let built = decode_entry(contents)?;
        // Eviction goes by this time.
        _ = file.set_modified(SystemTime::now());
        Some(built)
    }

    fn store(&self, snapshot: &Snapshot, built: &Built) -> io::Result<()> {
        let mut contents = rmp_serde::to_vec(&(snapshot, built)).map_err(io::Error::other)?;
        contents.extend_from_slice(&built.code);
        let entry = [&self.checksum(&contents), contents.as_slice()].concat();
        let room = self.shard_capacity.checked_sub(entry.len() as u64).ok_or(io::ErrorKind::FileTooLarge)?;

        DirBuilder::new().recursive(true).mode(0o700).create(&self.shard)?;
        evict(&self.shard, room)?;
        let mut file = NamedTempFile::new_in(&self.shard)?;
        file.write_all(&entry)?;
        file.persist(self.path())?;
        Ok(())
    }
}

/// The result in an entry's contents, if they are whole and the files that it was built from are unchanged.
pub fn decode_entry(mut contents: &[u8]) -> Option<Built> {
    let (snapshot, built): (Snapshot, Built) = rmp_serde::from_read(&mut contents).ok()?;
    snapshot.is_current().then(|| Built { code: contents.to_vec(), ..built })
}

/// Keeps the most recently used files that fit in `room`. A killed writer's file goes the same way.
fn evict(shard: &Path, room: u64) -> io::Result<()> {
    let describe = |file: fs::DirEntry| {
        let status = file.metadata().ok()?;
        Some((status.modified().ok()?, status.len(), file.path()))
    };
    let mut files: Vec<_> = fs::read_dir(shard)?.flatten().filter_map(describe).collect();
    files.sort_unstable();
    let mut kept = 0;
    for (_, size, path) in files.into_iter().rev() {
        kept += size;
        if kept > room {
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

struct KeyHasher(XxHash3_128);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.finish_128() as u64
    }
}
