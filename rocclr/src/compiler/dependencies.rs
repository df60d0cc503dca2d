//! The files on disk that a build depended on: those it read, and those it would have read had they existed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, fs};

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::installation;

/// File times come from a clock that ticks this rarely, at worst.
const FILE_CLOCK_TICK: Duration = Duration::from_millis(10);

/// Variables that add directories to clang's header search.
pub(super) const INCLUDE_VARIABLES: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];

/// Changes whenever the file does, since no program can set a file's status-change time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Stamp {
    inode: u64,
    size: u64,
    changed: Duration,
}

impl Stamp {
    /// `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        let status = fs::metadata(path).ok()?;
        let changed = Duration::new(status.ctime() as u64, status.ctime_nsec() as u32);
        Some(Self { inode: status.ino(), size: status.size(), changed })
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Snapshot(BTreeMap<PathBuf, Option<Stamp>>);

impl Snapshot {
    pub fn is_current(&self) -> bool {
        self.0.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }
}

pub(super) struct Dependencies {
    started: SystemTime,
    search_path: BTreeSet<PathBuf>,
    /// Names that were, or may have been, looked for along the search path.
    header_names: BTreeSet<PathBuf>,
    snapshot: Snapshot,
    /// False once it is known that the same files may give another result.
    repeatable: bool,
}

impl Dependencies {
    /// Call it once comgr is loaded, and before it reads anything.
    pub fn starting_now(options: &[OsString]) -> Self {
        let from_variables = INCLUDE_VARIABLES.iter().filter_map(env::var_os);
        let from_variables = from_variables.flat_map(|paths| env::split_paths(&paths).collect::<Vec<_>>());
        let mut dependencies = Self {
            started: SystemTime::now(),
            search_path: from_variables.chain(["/usr/local/include".into(), "/usr/include".into()]).collect(),
            header_names: BTreeSet::new(),
            snapshot: Snapshot::default(),
            repeatable: true,
        };
        for path in installation::files() {
            dependencies.add_file(&path);
        }
        dependencies.add_options(options);
        dependencies
    }

    fn add_options(&mut self, options: &[OsString]) {
        const SEARCH_FLAGS: [&str; 6] =
            ["-I", "-isystem", "-iquote", "-idirafter", "-cxx-isystem", "--include-directory"];
        for (index, option) in options.iter().enumerate() {
            let option = option.as_bytes();
            self.repeatable &= !mentions_the_time(option);
            let value_of = |flag: &str| match option.strip_prefix(flag.as_bytes())? {
                b"" => options.get(index + 1).map(PathBuf::from),
                joined => Some(path_of(joined.strip_prefix(b"=").unwrap_or(joined))),
            };
            self.search_path.extend(SEARCH_FLAGS.iter().find_map(|flag| value_of(flag)));
            if let Some(header) = value_of("-include").or_else(|| value_of("-imacros")) {
                self.add_lookup(Path::new(""), &header);
                self.header_names.insert(header);
            }
            // Many options name a file to read: a profile, a bitcode library, a precompiled header.
            let value = path_of(option.rsplit(|&byte| byte == b'=').next().unwrap_or_default());
            if value.is_file() {
                self.add_file(&value);
            }
        }
    }

    pub fn add_file(&mut self, path: &Path) {
        self.snapshot.0.entry(path.to_owned()).or_insert_with(|| Stamp::of(path));
    }

    /// Records that a search of `directory` for `name` fails, by the first part of the path that is missing.
    fn add_lookup(&mut self, directory: &Path, name: &Path) {
        let mut path = PathBuf::new();
        for part in [directory.as_os_str()].into_iter().filter(|part| !part.is_empty()).chain(name) {
            path.push(part);
            match self.snapshot.0.get(&path) {
                Some(None) => return,
                None if !path.exists() => return self.add_file(&path),
                _ => {}
            }
        }
        if path.is_file() {
            self.add_file(&path);
        }
    }

    /// Adds the headers in clang's dependency `listing`, and each place where a new file would be found instead
    /// of one of them, or would change what `__has_include` says.
    pub fn add_headers<'a>(
        &mut self,
        listing: &Path,
        in_memory: impl Iterator<Item = &'a [u8]>,
        is_temporary: impl Fn(&Path) -> bool,
    ) {
        let listing = fs::read(listing);
        self.repeatable &= listing.is_ok();
        let mut on_disk = prerequisites(&listing.unwrap_or_default());
        on_disk.retain(|path| !is_temporary(path));

        for text in in_memory {
            self.scan(text, None);
        }
        for path in &on_disk {
            self.add_file(path);
            match fs::read(path) {
                Ok(text) => self.scan(&text, path.parent()),
                Err(_) => self.repeatable = false,
            }
            // A name that a macro made shows in no text.
            let names = self.search_path.iter().filter_map(|directory| path.strip_prefix(directory).ok());
            self.header_names.extend(names.map(Path::to_owned));
        }
        let search_path = std::mem::take(&mut self.search_path);
        let names = std::mem::take(&mut self.header_names);
        for directory in &search_path {
            for name in &names {
                self.add_lookup(directory, name);
            }
        }
    }

    fn scan(&mut self, text: &[u8], own_directory: Option<&Path>) {
        self.repeatable &= !mentions_the_time(text);
        for (name, is_quoted) in included_names(text) {
            if let Some(directory) = own_directory.filter(|_| is_quoted) {
                self.add_lookup(directory, &name);
            }
            self.header_names.insert(name);
        }
    }

    /// `None` if the build must not be cached, as when a file changed while the compiler may have been reading it.
    pub fn finish(self) -> Option<Snapshot> {
        let started = self.started.duration_since(UNIX_EPOCH).ok()?.saturating_sub(FILE_CLOCK_TICK);
        let settled = self.snapshot.0.values().flatten().all(|stamp| stamp.changed < started);
        (self.repeatable && settled).then_some(self.snapshot)
    }
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn mentions_the_time(text: &[u8]) -> bool {
    ["__DATE__", "__TIME__", "__TIMESTAMP__"].iter().any(|name| memmem::find(text, name.as_bytes()).is_some())
}

/// The names after `#include`, `__has_include` and their kin, and whether each is in quotes. It reads comments
/// and skipped text too, which only adds places to watch.
fn included_names(text: &[u8]) -> impl Iterator<Item = (PathBuf, bool)> {
    let keywords = ["include", "embed"].into_iter();
    let ends = keywords.flat_map(|word| memmem::find_iter(text, word).map(|start| start + word.len()));
    ends.filter_map(|end| {
        let rest = &text[end..];
        let rest = rest.strip_prefix(b"_next").unwrap_or(rest).trim_ascii_start();
        let (&opening, rest) = rest.strip_prefix(b"(").unwrap_or(rest).trim_ascii_start().split_first()?;
        let closing = match opening {
            b'"' => b'"',
            b'<' => b'>',
            _ => return None,
        };
        let length = memchr::memchr2(closing, b'\n', rest).filter(|&length| rest[length] == closing)?;
        Some((path_of(&rest[..length]), opening == b'"'))
    })
}

/// The files after the colon of a Makefile rule, as clang escapes them.
fn prerequisites(rule: &[u8]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let mut word = Vec::new();
    let mut bytes = rule.iter().copied().skip_while(|&byte| byte != b':').skip(1).chain(*b"\n").peekable();
    while let Some(byte) = bytes.next() {
        match (byte, bytes.peek()) {
            (b'\\', Some(b'\n')) => {}
            (b'\\', Some(b' ' | b'#')) | (b'$', Some(b'$')) => word.extend(bytes.next()),
            (b' ' | b'\n', _) if word.is_empty() => {}
            (b' ' | b'\n', _) => paths.push(OsString::from_vec(std::mem::take(&mut word)).into()),
            _ => word.push(byte),
        }
    }
    paths
}
