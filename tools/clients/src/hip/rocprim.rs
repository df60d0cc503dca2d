//! rocPRIM's tests, without the cases that it calls large.

use std::path::Path;

use anyhow::Result;

use crate::suite::Suite;
use crate::tally::Format;

const PROGRAMS: &[(&str, u32)] = &[
    ("test_basic", 2),
    ("test_hip_api", 1),
    ("test_hip_async_copy", 3),
    ("test_hipgraph_basic", 3),
    ("test_intrinsics", 37),
    ("test_warp_scan", 441),
    ("test_warp_reduce", 343),
    ("test_block_reduce", 360),
    ("test_texture_cache_iterator", 7),
];

pub fn suites(_: &Path) -> Result<Vec<Suite>> {
    let suite = |(name, passes): &(&str, u32)| {
        let program = format!("/usr/libexec/rocm/librocprim-tests/{name}");
        Suite::new(name, Format::GoogleTest, *passes, &[&program, "--gtest_filter=-*Large*"])
    };
    Ok(PROGRAMS.iter().map(suite).collect())
}
