//! Builds libamdhip64.so.N for the package `amdhip64-N`: one jump for each of its symbols in `api.tsv`.

use std::path::Path;
use std::{env, fs, io};

use versioned_exports::Export;

fn main() -> io::Result<()> {
    let generation: u32 =
        env!("CARGO_PKG_NAME").trim_start_matches("amdhip64-").parse().map_err(io::Error::other)?;
    let mut exports = Vec::new();
    // One string, which the loader need not relocate.
    let mut symbols = String::new();
    for function in hip_table::functions().iter().filter(|function| function.provider(generation).is_some()) {
        let offset = exports.len() * size_of::<usize>();
        exports.push(Export::through(function.symbol, Some(function.version), "TARGETS", offset));
        symbols += &format!("{}\\0", function.symbol);
    }
    let source = format!(
        "const GENERATION: u32 = {generation}; const COUNT: usize = {}; const SYMBOLS: &str = \"{symbols}\";",
        exports.len()
    );
    exports.push(Export::new("clrVersion", Some("clr_private"), "platform_pal::library::own_version"));
    fs::write(Path::new(&env::var("OUT_DIR").map_err(io::Error::other)?).join("symbols.rs"), source)?;
    println!("cargo::rerun-if-changed=../older/build.rs");
    versioned_exports::link(Some(&format!("libamdhip64.so.{generation}")), &exports)
}
