//! The runtime's committed kernel bundles, held to what their sources compile to.

use std::fs;
use std::path::Path;
use std::process::Command;

use code_object::{CodeObject, Image};

use crate::Expect;

/// Each target with its code object.
fn code_objects(bundle: &Path) -> Vec<(String, Vec<u8>)> {
    let bytes = fs::read(bundle).unwrap();
    let image = Image::parse(&bytes).unwrap();
    image.entries().map(|(entry, code)| (entry.label(), code.to_vec())).collect()
}

/// What the runtime relies on, whichever compiler has made the code.
fn interface(code: &[u8]) -> Vec<(String, u32)> {
    let kernels = CodeObject::parse(code).unwrap().metadata().unwrap().kernels;
    kernels.into_iter().map(|kernel| (kernel.name, kernel.kernarg_segment_size)).collect()
}

#[test]
fn the_bundles_are_what_their_sources_compile_to() {
    let committed = clr_tests::root().join("rocclr/kernels");
    let rebuilt = tempfile::tempdir().unwrap();
    let script =
        r#"cp "$0"/*.cl "$0"/build.sh . && basename -s .cl *.cl | xargs -n1 -P2 ./build.sh && ls *.bundle"#;
    let bundles = Command::new("sh").args(["-c", script]).arg(&committed).current_dir(&rebuilt).succeeds();
    let compiler = Command::new("clang").arg("--version").succeeds();
    // A code object's comment section holds this line.
    let compiler = format!("{}\0", compiler.lines().next().unwrap());

    assert!(bundles.lines().count() >= 5, "{bundles}");
    for bundle in bundles.lines() {
        let old = code_objects(&committed.join(bundle));
        let new = code_objects(&rebuilt.path().join(bundle));
        assert!(old.len() == new.len() && old.len() > 30, "{bundle}");
        for ((target, old), (new_target, new)) in old.iter().zip(&new) {
            let advice = format!("{bundle} for {target}: run rocclr/kernels/build.sh");
            assert_eq!((target, interface(old)), (new_target, interface(new)), "{advice}");
            let is_same_compiler = old.windows(compiler.len()).any(|bytes| bytes == compiler.as_bytes());
            assert!(!is_same_compiler || old == new, "{advice}");
        }
    }
}
