#!/bin/sh
# Regenerates src/types.rs from the installed HIP 7.2 headers. Needs bindgen 0.72.
set -eu
cd "$(dirname "$0")"
{
    echo '// Written by generate.sh. Do not edit.'
    echo 'use std::ffi::*;'
    bindgen headers.h --generate types,vars --no-doc-comments --no-prepend-enum-name --no-layout-tests \
        --with-derive-default --use-core --disable-header-comment --formatter none --rust-edition 2024 \
        --rust-target 1.85 --allowlist-item '(hip|HIP|HIPfilter|HIPaddress|HIPresource|texture|surface|dim3).*' \
        --blocklist-item 'HIP_(VERSION|PITCH|DEPRECATED).*' |
        sed -E 's/:: core :: (ffi|option) :: //g; s/:: core :: /core::/g'
} > src/types.rs
rustfmt --edition 2024 src/types.rs
