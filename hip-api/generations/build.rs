//! Builds libamdhip64.so.5 or .so.7: HIP 6's exports, and for HIP 7 its own too.

use std::path::Path;
use std::{env, fs, io};

use versioned_exports::Export;

/// Each row is a symbol and its version. In HIP 7's table, a third field marks a call that is not supported.
fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().map(|row| row.split('\t').collect())
}

fn main() -> io::Result<()> {
    let generation = env!("CARGO_PKG_NAME").trim_start_matches("amdhip64-");
    let is_7 = generation == "7";
    let is_inherited = |row: &Vec<&str>| row[1] != "clr_private" && !(is_7 && row[0].starts_with("hiprtc"));
    let inherited: Vec<_> = rows(include_str!("../exports.tsv")).filter(is_inherited).collect();
    let added: Vec<_> = rows(if is_7 { include_str!("hip7/exports.tsv") } else { "" }).collect();

    let forwarded = inherited.iter().map(|row| row[0]).collect::<Vec<_>>().join(" ");
    let unsupported =
        added.iter().filter(|row| row.len() > 2).map(|row| row[0]).collect::<Vec<_>>().join(" ");
    // A function that the library defines itself shadows the one that the glob brings in.
    let source = format!(
        "#[allow(dead_code)]
         mod defaults {{ crate::hip6::defaults!(forward {{ {forwarded} }} refuse {{ {unsupported} }}); }}
         use defaults::*;
         include!(concat!(env!(\"OUT_DIR\"), \"/exports.rs\"));"
    );
    fs::write(Path::new(&env::var("OUT_DIR").map_err(io::Error::other)?).join("defaults.rs"), source)?;

    let exports: Vec<_> =
        inherited.iter().chain(&added).map(|row| Export::new(row[0], Some(row[1]), row[0])).collect();
    println!("cargo::rerun-if-changed=../generations/build.rs");
    versioned_exports::link(&format!("libamdhip64.so.{generation}"), &exports)
}
