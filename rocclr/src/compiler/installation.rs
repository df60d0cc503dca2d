//! The parts of the compiler that lie on disk beside comgr.

use std::fs;
use std::path::{Path, PathBuf};

use platform_pal::comgr::Comgr;
use platform_pal::library;

/// Clang's resource directories near comgr: the nearest installation's first, and in it the newest version's.
fn resource_directories() -> Vec<PathBuf> {
    let llvm = std::env::var_os("LLVM_PATH").map(PathBuf::from);
    let above_comgr = Comgr::path().into_iter().flat_map(|path| path.ancestors().skip(1).take(3));
    let roots =
        llvm.into_iter().chain(above_comgr.flat_map(|directory| [directory.join("llvm"), directory.into()]));
    let versions = |root: PathBuf| {
        let listing = fs::read_dir(root.join("lib/clang")).into_iter().flatten().flatten();
        let mut versions: Vec<_> = listing.map(|entry| entry.path()).collect();
        versions.sort_unstable_by(|a, b| b.cmp(a));
        versions
    };
    roots.chain(["/usr".into()]).flat_map(versions).collect()
}

/// The header that declares OpenCL C's types and macros.
pub(super) fn opencl_base_header() -> Option<PathBuf> {
    resource_directories()
        .iter()
        .map(|directory| directory.join("include/opencl-c-base.h"))
        .find(|path| path.is_file())
}

/// What the loaded comgr may take code from: LLVM as shared libraries, and device libraries on disk.
pub(super) fn files() -> Vec<PathBuf> {
    let is_llvm = |path: &PathBuf| {
        let name = path.file_name().map(|name| name.to_string_lossy()).unwrap_or_default();
        ["libLLVM", "libclang", "liblld"].iter().any(|prefix| name.starts_with(prefix))
    };
    let in_resources =
        |directory: PathBuf| ["", "lib/amdgcn/bitcode/ocml.bc"].map(|name| directory.join(Path::new(name)));
    library::loaded()
        .into_iter()
        .filter(is_llvm)
        .chain(resource_directories().into_iter().flat_map(in_resources))
        .collect()
}
