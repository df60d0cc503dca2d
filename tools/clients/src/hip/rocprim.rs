//! rocPRIM's tests, without the cases that it calls large.

use std::path::Path;

use anyhow::Result;

use crate::suite::Suite;
use crate::tally::Format;

/// Those that run kernels, and are known to pass. `docs/compatibility.md` accounts for the rest.
const PROGRAMS: &[(&str, u32)] = &[
    ("test_arg_index_iterator", 8),
    ("test_basic", 2),
    ("test_block_exchange", 432),
    ("test_block_histogram", 208),
    ("test_block_load_store", 300),
    ("test_block_radix_rank", 216),
    ("test_block_reduce", 360),
    ("test_block_run_length_decode", 26),
    ("test_block_scan", 864),
    ("test_block_shuffle", 288),
    ("test_config_dispatch", 4),
    ("test_constant_iterator", 4),
    ("test_counting_iterator", 4),
    ("test_device_batch_memcpy", 26),
    ("test_device_binary_search", 33),
    ("test_device_find_end", 44),
    ("test_device_find_first_of", 5),
    ("test_device_histogram", 45),
    ("test_device_merge", 26),
    ("test_device_nth_element", 20),
    ("test_device_reduce", 138),
    ("test_device_run_length_encode", 40),
    ("test_device_search", 44),
    ("test_device_segmented_reduce", 77),
    ("test_device_segmented_scan", 52),
    ("test_device_transform", 32),
    ("test_discard_iterator", 3),
    ("test_hip_api", 1),
    ("test_hip_async_copy", 3),
    ("test_hipgraph_algs", 1),
    ("test_hipgraph_basic", 3),
    ("test_internal_merge_path", 1),
    ("test_intrinsics", 37),
    ("test_intrinsics_atomic", 3),
    ("test_ordered_block_id", 1),
    ("test_predicate_iterator", 7),
    ("test_reverse_iterator", 7),
    ("test_texture_cache_iterator", 7),
    ("test_thread", 36),
    ("test_thread_algos", 55),
    ("test_transform_iterator", 4),
    ("test_warp_exchange", 77),
    ("test_warp_load", 72),
    ("test_warp_reduce", 343),
    ("test_warp_scan", 441),
    ("test_warp_sort", 160),
    ("test_warp_store", 72),
    ("test_zip_iterator", 4),
];

pub fn suites(_: &Path) -> Result<Vec<Suite>> {
    let suite = |(name, passes): &(&str, u32)| {
        let program = format!("/usr/libexec/rocm/librocprim-tests/{name}");
        Suite::new(name, Format::GoogleTest, *passes, &[&program, "--gtest_filter=-*Large*"])
    };
    Ok(PROGRAMS.iter().map(suite).collect())
}
