#!/bin/sh
# Regenerates src/types.rs from the installed HSA headers. Needs bindgen 0.72.
set -eu
cd "$(dirname "$0")"
{
    echo '// Written by generate.sh. Do not edit.'
    echo 'use std::ffi::*;'
    bindgen headers.h --generate types,vars --no-doc-comments --no-prepend-enum-name --no-layout-tests \
        --with-derive-default --with-derive-partialeq --no-partialeq '.*(table|pfn).*' --use-core \
        --disable-header-comment --formatter none --rust-edition 2024 --rust-target 1.85 \
        --allowlist-item '(hsa|amd|HSA|AMD)_.*' \
        --blocklist-item '.*(aie_ert|AIE_ERT_|_pcs_|_PCS_|pc_sampling_1|images_1_00|loader_1_0[12]|HSA_ABI).*' |
        sed -E 's/:: core :: (ffi|option) :: //g; s/:: core :: /core::/g'
} > src/types.rs
cargo fmt --package hsa-sys
