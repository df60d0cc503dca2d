//! The export table, held to AMD's library and header, to the docs and to the tests.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hip_table::{GENERATIONS, Provider};

use crate::{Expect, dist};

const LIBRARY: &str = "libamdhip64.so.7";
const NOT_SUPPORTED: i32 = 801;

/// As `name@@version`.
pub fn exports(library: impl AsRef<OsStr>) -> BTreeSet<String> {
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
    hip_table::functions().iter().map(|function| function.symbol.to_owned()).collect()
}

fn refused_names() -> BTreeSet<String> {
    let refused =
        hip_table::functions().into_iter().filter(|function| function.provider(7) == Some(Provider::Refusal));
    refused.map(|function| function.symbol.to_owned()).collect()
}

fn installed_library() -> PathBuf {
    let printed = Command::new("hipcc").arg("--print-file-name=libamdhip64.so").succeeds();
    Path::new(printed.lines().last().unwrap()).canonicalize().unwrap()
}

/// The exports that a text names.
fn named_in(text: &str) -> BTreeSet<String> {
    &words(text).map(str::to_owned).collect::<BTreeSet<_>>() & &our_names()
}

#[test]
fn names_and_versions_are_the_tables_and_include_amds() {
    let installed = installed_library();
    let mut compared = false;
    for generation in GENERATIONS {
        let soname = format!("libamdhip64.so.{generation}");
        let ours = exports(dist("lib").join(&soname));
        let listed =
            hip_table::functions().into_iter().filter(|function| function.provider(generation).is_some());
        assert_eq!(
            ours,
            listed.map(|function| format!("{}@@{}", function.symbol, function.version)).collect()
        );
        if installed.to_string_lossy().contains(&soname) {
            assert_eq!(&exports(&installed) - &ours, BTreeSet::new());
            compared = true;
        }
    }
    assert!(compared, "{installed:?}");
    assert_eq!(exports(dist("lib/libamdhip64.so.6")).len(), 502);
}

/// As far as the installed header goes, which may be older than the table.
#[test]
fn slots_and_prototypes_are_those_of_amds_header() {
    let root = Command::new("hipconfig").arg("--path").succeeds();
    let include = Path::new(root.trim()).join("include");
    let header = fs::read_to_string(include.join("hip/amd_detail/hip_api_trace.hpp")).unwrap();
    let members: BTreeSet<_> = words(&header).filter_map(|word| word.strip_suffix("_fn")).collect();
    let mut source = String::from(
        "#include <cstddef>
         #include <hip/hip_runtime.h>
         #include <hip/hip_deprecated.h>
         #include <hip/hip_gl_interop.h>
         #include <hip/amd_detail/hip_api_trace.hpp>
         using ptr = void*; using f32 = float;
         using u8 = uint8_t; using u16 = uint16_t; using u32 = uint32_t; using u64 = uint64_t;
         template <class T> using Class = std::conditional_t<std::is_class_v<T> || std::is_floating_point_v<T>, T, char(*)[sizeof(T)]>;
         template <class R, class... A> auto passed(R (*)(A...)) -> Class<std::conditional_t<std::is_void_v<R>, char[99], R>> (*)(Class<A>...);
         using runtime = HipDispatchTable; using compiler = HipCompilerDispatchTable;\n",
    );
    let mut checked = 0;
    for function in hip_table::functions() {
        // The one slot that is not named after its symbol.
        let name = function.symbol.replace("hipChooseDeviceR0600", "hipChooseDevice");
        let Some(slot) = function.slot.filter(|_| members.contains(name.as_str())) else { continue };
        let prototype = function.prototype.unwrap();
        let ours =
            format!("({} (*)({})) 0", prototype.result.unwrap_or("void"), prototype.parameters.join(", "));
        source += &format!("static_assert(offsetof({}, {name}_fn) == {});\n", slot.table, slot.offset());
        source += &format!(
            "static_assert(std::is_same_v<decltype(passed({}::{name}_fn)), decltype(passed({ours}))>);\n",
            slot.table
        );
        checked += 1;
    }
    // It has two slots whose functions are not exported: hipExtHostAlloc, and from HIP 7 the tools' own.
    assert!(checked > 450 && checked + 2 >= members.len(), "{checked} of {}", members.len());
    let file = tempfile::NamedTempFile::with_suffix(".cpp").unwrap();
    fs::write(&file, source).unwrap();
    let mut compiler = Command::new("c++");
    compiler
        .args(["-std=c++17", "-fsyntax-only", "-w", "-D__HIP_PLATFORM_AMD__", "-I"])
        .arg(include)
        .arg(file.path())
        .succeeds();
}

#[test]
fn the_docs_list_exactly_the_calls_that_are_not_supported() {
    let docs = read("docs/compatibility.md");
    let listed = named_in(
        docs.split("\n## ").find(|section| section.starts_with("Calls that are not supported")).unwrap(),
    );
    assert_eq!(listed, refused_names());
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
    let mut text = String::new();
    for directory in ["tests/acceptance", "tests/programs", "hiprtc/tests"] {
        gather(&clr_tests::root().join(directory), &mut text);
    }
    // The compiler calls these for `<<<>>>` and each kind of variable, and hip_ext.h declares the two C++ names.
    let implied = ["__hipPushCall", "__hipPopCall", "__hipRegister", "_Z24hip"];
    let unused = &(&our_names() - &named_in(&text)) - &refused_names();
    let unused: Vec<_> =
        unused.iter().filter(|name| !implied.iter().any(|prefix| name.starts_with(prefix))).collect();
    assert!(unused.is_empty(), "{unused:?}");
}
