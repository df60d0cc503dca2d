//! Generates the driver's exports.

use versioned_exports::Export;

/// All that an ICD loader looks up by name. It finds the rest in the dispatch table.
const EXPORTS: [&str; 4] = [
    "clGetExtensionFunctionAddress",
    "clGetExtensionFunctionAddressForPlatform",
    "clGetPlatformInfo",
    "clIcdGetPlatformIDsKHR",
];

fn main() -> std::io::Result<()> {
    let exports = EXPORTS.map(|symbol| Export::new(symbol, None, &format!("crate::abi::exports::{symbol}")));
    println!("cargo::rerun-if-changed=build.rs");
    // AMD's driver has the same file name. With that as its soname, ours would answer the loader's request for theirs.
    versioned_exports::link(None, &exports)
}
