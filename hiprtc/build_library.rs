//! Builds libhiprtc.so.N for the package `hiprtc-soN`: the hipRTC functions, without versions.

use std::io;

use hip_table::Provider;
use versioned_exports::Export;

fn main() -> io::Result<()> {
    let generation: u32 =
        env!("CARGO_PKG_NAME").trim_start_matches("hiprtc-so").parse().map_err(io::Error::other)?;
    let functions = hip_table::functions();
    let of_hiprtc = functions.iter().filter(|function| function.provider(6) == Some(Provider::Hiprtc));
    let exports: Vec<_> = of_hiprtc
        .map(|function| Export::new(function.symbol, None, &function.hiprtc_path(generation)))
        .collect();
    println!("cargo::rerun-if-changed=../build_library.rs");
    versioned_exports::link(Some(&format!("libhiprtc.so.{generation}")), &exports)
}
