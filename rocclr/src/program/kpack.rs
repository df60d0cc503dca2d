//! Finds a library's code in the [kpack archives](code_object::kpack) that it refers to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{env, io};

use code_object::kpack::{Archive, Item, Reference, TARGET_PLACEHOLDER};
use code_object::{Feature, Target};

use crate::log::{self, Level};
use crate::sync::LeafMutex;
use crate::{Error, ErrorKind, Result, settings};

/// The best code for `device` that the library in `directory` had in its `index`th fat binary.
pub(super) fn code_for(
    device: &Target,
    reference: &Reference,
    index: usize,
    directory: &Path,
) -> Result<Vec<u8>> {
    if settings::switch("ROCM_KPACK_DISABLE") == Some(true) {
        return Err(Error::new(ErrorKind::NoCodeForDevice, "ROCM_KPACK_DISABLE hides its kpack archives"));
    }
    let key = reference.key(index);
    let mut candidates = Vec::new();
    let mut tried = Vec::new();
    let mut kind = ErrorKind::NoCodeForDevice;
    for path in search_path(reference, directory, |_, _| names_of(device)) {
        let archive = match OpenArchive::at(&path) {
            Ok(archive) => archive,
            Err(error) => {
                if error.kind() == ErrorKind::BadImage {
                    kind = ErrorKind::BadImage;
                }
                tried.push(error.to_string());
                continue;
            }
        };
        for (id, item) in archive.table.items(&key) {
            let Ok(target) = id.parse::<Target>() else { continue };
            if let Some(fit) = target.fit(device) {
                candidates.push(((fit, target.unnamed_features()), archive.clone(), item));
            }
        }
        tried.push(format!("{}: no such code", path.display()));
    }
    let Some((_, archive, item)) = candidates.into_iter().min_by_key(|(rank, ..)| *rank) else {
        let found = targets_present(reference, &key, directory);
        let tried = tried.join("\n  ");
        return Err(Error::new(
            kind,
            format_args!("no kpack archive has {key} for {device}; {found}. Tried:\n  {tried}"),
        ));
    };
    let level = if settings::switch("ROCM_KPACK_DEBUG") == Some(true) { Level::Notice } else { Level::Info };
    log::write(level, format_args!("{key} for {device} comes from {}", archive.path.display()));
    archive.extract(item)
}

/// The archives that a library would use for one target or another, if they exist.
pub fn archives_present(reference: &Reference, directory: &Path) -> Vec<PathBuf> {
    let mut paths =
        search_path(reference, directory, |before, after| names_on_disk(directory, before, after));
    paths.retain(|path| path.is_file());
    paths
}

fn targets_present(reference: &Reference, key: &str, directory: &Path) -> String {
    let mut targets = BTreeSet::new();
    for archive in archives_present(reference, directory).iter().flat_map(|path| OpenArchive::at(path)) {
        targets.extend(archive.table.items(key).map(|(id, _)| id.to_owned()));
    }
    if targets.is_empty() {
        return "nor for any other target".into();
    }
    format!("there is code for {}", Vec::from_iter(targets).join(", "))
}

/// `targets` gives what the placeholder may stand for, given the parts of a path before and after it.
fn search_path(
    reference: &Reference,
    directory: &Path,
    targets: impl Fn(&str, &str) -> Vec<String>,
) -> Vec<PathBuf> {
    let listed_in = |variable| -> Vec<_> {
        let list = env::var_os(variable).unwrap_or_default();
        env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
    };
    let only = listed_in("ROCM_KPACK_PATH");
    if !only.is_empty() {
        return only;
    }
    let mut paths = listed_in("ROCM_KPACK_PATH_PREFIX");
    for path in &reference.paths {
        match path.split_once(TARGET_PLACEHOLDER) {
            Some((before, after)) => {
                let expand = |target| directory.join(format!("{before}{target}{after}"));
                paths.extend(targets(before, after).into_iter().map(expand));
            }
            None => paths.push(directory.join(path)),
        }
    }
    paths
}

/// The device's target with each subset of its features, and then its generic target's.
fn names_of(device: &Target) -> Vec<String> {
    let mut names = Vec::new();
    for target in [Some(device.clone()), device.generic()].into_iter().flatten() {
        for sramecc in [target.sramecc, Feature::Any] {
            for xnack in [target.xnack, Feature::Any] {
                let name = Target { sramecc, xnack, ..target.clone() }.to_string();
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
    }
    names
}

fn names_on_disk(directory: &Path, before: &str, after: &str) -> Vec<String> {
    let (parent, start) = before.rsplit_once('/').unwrap_or((".", before));
    let end = after.split('/').next().unwrap_or_default();
    let mut names = Vec::new();
    for file in fs::read_dir(directory.join(parent)).into_iter().flatten().flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        names.extend(name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)).map(str::to_owned));
    }
    names.sort();
    names
}

/// An archive's table, which is read once however many fat binaries are in it. No file is kept open.
pub struct OpenArchive {
    path: PathBuf,
    modified: SystemTime,
    pub table: Archive,
}

impl OpenArchive {
    pub fn at(path: &Path) -> Result<Arc<Self>> {
        static KNOWN: LeafMutex<BTreeMap<PathBuf, Arc<OpenArchive>>> = LeafMutex::new(BTreeMap::new());
        let unreadable = |error: io::Error| Error::new(ErrorKind::NotFound, error).about(path.display());
        let metadata = fs::metadata(path).map_err(unreadable)?;
        // Opening a named pipe would wait for a writer.
        if !metadata.is_file() {
            return Err(unreadable(io::Error::other("not a regular file")));
        }
        let modified = metadata.modified().map_err(unreadable)?;
        if let Some(known) = KNOWN.lock().get(path).filter(|known| known.modified == modified) {
            return Ok(known.clone());
        }
        let table = Archive::read(&mut File::open(path).map_err(unreadable)?);
        let table = table.map_err(|error| Error::from(error).about(path.display()))?;
        let archive = Arc::new(Self { path: path.into(), modified, table });
        KNOWN.lock().insert(path.into(), archive.clone());
        Ok(archive)
    }

    pub fn extract(&self, item: Item) -> Result<Vec<u8>> {
        let file = File::open(&self.path).map_err(|error| Error::new(ErrorKind::BadImage, error));
        let code = file.and_then(|mut file| Ok(self.table.extract(&mut file, item)?));
        code.map_err(|error| error.about(self.path.display()))
    }
}
