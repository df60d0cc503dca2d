//! Builds libhiprtc.so.N for the package `hiprtc-soN`: libamdhip64's hipRTC functions, without versions.

use versioned_exports::Export;

fn main() -> std::io::Result<()> {
    let generation = env!("CARGO_PKG_NAME").trim_start_matches("hiprtc-so");
    let export = |row: &str| {
        let (symbol, function) = (row.split('\t').next()?, row.split('\t').nth(2)?);
        Some(Export::new(symbol, None, &function.replace("<6>", &format!("<{generation}>"))))
    };
    let rows = include_str!("../hip-api/exports.tsv").lines().filter(|row| row.starts_with("hiprtc"));
    println!("cargo::rerun-if-changed=../build_library.rs");
    versioned_exports::link(
        &format!("libhiprtc.so.{generation}"),
        &rows.filter_map(export).collect::<Vec<_>>(),
    )
}
