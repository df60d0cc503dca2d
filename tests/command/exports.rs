//! The export table, held to AMD's library, to the docs and to the tests.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Expect, dist};

const LIBRARY: &str = "libamdhip64.so.6";
const NOT_SUPPORTED: i32 = 801;

/// As `name@@version`.
fn exports(library: impl AsRef<OsStr>) -> BTreeSet<String> {
    let listing = Command::new("nm").args(["--dynamic", "--defined-only"]).arg(library).succeeds();
    let public =
        listing.split_whitespace().filter(|word| word.contains('@') && !word.ends_with("clr_private"));
    public.map(str::to_owned).collect()
}

fn read(path: &str) -> String {
    fs::read_to_string(clr_tests::root().join(path)).unwrap()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
}

fn our_names() -> BTreeSet<String> {
    let exports = exports(dist("lib").join(LIBRARY));
    exports.iter().filter_map(|export| export.split('@').next()).map(str::to_owned).collect()
}

/// The exports that a text names.
fn named_in(text: &str) -> BTreeSet<String> {
    &words(text).map(str::to_owned).collect::<BTreeSet<_>>() & &our_names()
}

#[test]
fn names_and_versions_are_amds() {
    let installed = Command::new("hipcc").arg(format!("--print-file-name={LIBRARY}")).succeeds();
    let (ours, amds) = (exports(dist("lib").join(LIBRARY)), exports(installed.lines().last().unwrap()));
    assert_eq!(ours.len(), 502);
    assert_eq!(&amds - &ours, BTreeSet::new());
}

#[test]
fn the_docs_list_exactly_the_calls_that_are_not_supported() {
    let docs = read("docs/compatibility.md");
    let listed = named_in(
        docs.split("\n## ").find(|section| section.starts_with("Calls that are not supported")).unwrap(),
    );
    assert_eq!(listed, named_in(&read("hip-api/src/unsupported.rs")));
    let library = clr_tests::load(LIBRARY).unwrap();
    for name in listed {
        // SAFETY: these read no argument.
        let status = unsafe { library.get::<extern "C" fn() -> i32>(name.as_bytes()).unwrap()() };
        assert_eq!(status, NOT_SUPPORTED, "{name}");
    }
}

/// Through a symbol or, to choose between a name's meanings, by its text.
#[test]
fn every_supported_export_is_used_by_a_test() {
    fn gather(directory: &Path, text: &mut String) {
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            match path.is_dir() {
                true => gather(&path, text),
                false => *text += &String::from_utf8_lossy(&fs::read(path).unwrap()),
            }
        }
    }
    let mut text = read("hip-api/src/unsupported.rs");
    for directory in ["tests/acceptance", "tests/programs", "hiprtc/tests"] {
        gather(&clr_tests::root().join(directory), &mut text);
    }
    // The compiler calls these for `<<<>>>` and each kind of variable, and hip_ext.h declares the two C++ names.
    let implied = ["__hipPushCall", "__hipPopCall", "__hipRegister", "_Z24hip"];
    let unused = &our_names() - &named_in(&text);
    let unused: Vec<_> =
        unused.iter().filter(|name| !implied.iter().any(|prefix| name.starts_with(prefix))).collect();
    assert!(unused.is_empty(), "{unused:?}");
}
