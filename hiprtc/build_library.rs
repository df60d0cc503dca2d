//! Builds libhiprtc.so.N for the package `hiprtc-soN`.

use versioned_exports::Export;

mod exports;

fn main() -> std::io::Result<()> {
    let generation = env!("CARGO_PKG_NAME").trim_start_matches("hiprtc-so");
    // Unlike libamdhip64, AMD's libhiprtc gives these no versions.
    let exports: Vec<_> =
        exports::exports(generation).map(|export| Export { version: None, ..export }).collect();
    println!("cargo::rerun-if-changed=../exports.rs");
    versioned_exports::link(&format!("libhiprtc.so.{generation}"), &exports)
}
