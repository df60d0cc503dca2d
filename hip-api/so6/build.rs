use versioned_exports::Export;

/// Each row is a symbol, its version, and its function if that is not `hip_api`'s of the same name.
const EXPORTS: &str = include_str!("../exports.tsv");

fn main() -> std::io::Result<()> {
    let exports: Vec<_> = EXPORTS
        .lines()
        .map(|row| {
            let mut fields = row.split('\t');
            let (symbol, version) = (fields.next().unwrap_or_default(), fields.next());
            Export::new(symbol, version, &format!("hip_api::{}", fields.next().unwrap_or(symbol)))
        })
        .collect();
    println!("cargo::rerun-if-changed=build.rs");
    versioned_exports::link("libamdhip64.so.6", &exports)
}
