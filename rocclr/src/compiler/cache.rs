//! Finished builds on disk. A hit does not load comgr, and any failure here only costs a compile.
//!
//! An entry is named by the request and the compiler, and holds the state of the files that the build depended on, and
//! the result.

use std::env;
use std::ffi::OsString;
use std::hash::Hash;
use std::os::unix::ffi::OsStrExt;

use platform_pal::comgr::Comgr;

use super::dependencies::{Dependencies, INCLUDE_VARIABLES, Snapshot, Stamp};
use super::{Built, CompileError};
use crate::disk_cache::{DiskCache, Entry};

const CACHE: DiskCache = DiskCache { directory: "compile", shards: 16 };

/// Raise it when an entry's layout changes, or the way a request is built.
const FORMAT: u32 = 6;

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

pub(super) fn get(request: &impl Hash, options: &[OsString]) -> Option<Built> {
    decode_entry(&entry_for(request, options)?.load()?)
}

pub(super) fn get_or_build(
    request: &impl Hash,
    options: &[OsString],
    build: impl FnOnce() -> Result<(Built, Dependencies), CompileError>,
) -> Result<Built, CompileError> {
    let entry = entry_for(request, options);
    if let Some(built) = entry.as_ref().and_then(|entry| decode_entry(&entry.load()?)) {
        return Ok(built);
    }
    let (built, dependencies) = build()?;
    if let Some((entry, snapshot)) = entry.zip(dependencies.finish())
        && let Ok(head) = rmp_serde::to_vec(&(snapshot, &built))
    {
        _ = entry.store(&[head.as_slice(), &built.code].concat());
    }
    Ok(built)
}

fn entry_for(request: &impl Hash, options: &[OsString]) -> Option<Entry> {
    let has_option =
        |start: &str| options.iter().any(|option| option.as_bytes().starts_with(start.as_bytes()));
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0");
    if UNCACHEABLE_OPTIONS.into_iter().any(has_option) || UNCACHEABLE_VARIABLES.into_iter().any(is_set) {
        return None;
    }
    let variables = (COMPILER_VARIABLES.map(env::var_os), INCLUDE_VARIABLES.map(env::var_os));
    // Debug information records the working directory.
    let directory = has_option("-g").then(|| env::current_dir().ok());
    CACHE.entry(&(FORMAT, Stamp::of(Comgr::path()?)?, request, variables, directory))
}

/// The result in an entry's contents, if they are whole and the files that it was built from are unchanged.
pub fn decode_entry(mut contents: &[u8]) -> Option<Built> {
    let (snapshot, built): (Snapshot, Built) = rmp_serde::from_read(&mut contents).ok()?;
    snapshot.is_current().then(|| Built { code: contents.to_vec(), ..built })
}
