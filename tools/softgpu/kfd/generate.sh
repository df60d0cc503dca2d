#!/bin/sh
# Regenerates src/sys.rs from the installed headers of Linux and libdrm. Needs bindgen 0.72.
set -eu
cd "$(dirname "$0")"
requests='get_version|get_clock_counters|get_process_apertures_new|get_tile_config|acquire_vm|set_xnack_mode|runtime_enable'
requests="$requests|(alloc|free)_memory_of_gpu|map_memory_to_gpu|get_available_memory|get_dmabuf_info|(im|ex)port_dmabuf|svm"
requests="$requests|(create|destroy|update)_queue|set_cu_mask|alloc_queue_gws|(create|destroy|set|reset)_event|wait_events"
{
    echo '// Written by generate.sh. Do not edit.'
    echo 'use std::ffi::*;'
    bindgen headers.h --generate types,vars --no-doc-comments --no-prepend-enum-name --no-layout-tests \
        --with-derive-default --no-derive-debug --use-core \
        --disable-header-comment --formatter none --rust-edition 2024 --rust-target 1.85 \
        --allowlist-type "kfd_ioctl_($requests)_args" \
        --allowlist-type 'kfd_(request|process_device_apertures|event_data|context_save_area_header|dbg_trap_exception_code)' \
        --allowlist-type 'kfd_ioctl_svm_.*|amdgpu_(gpu_info|bo_info|bo_handle_type|bo_import_result)|drm_amdgpu_gem_mmap' \
        --allowlist-var 'KFD_(IOC_(QUEUE_TYPE|EVENT|WAIT_RESULT|ALLOC_MEM_FLAGS)|IOCTL_SVM_FLAG|MAX_QUEUE|SIGNAL_EVENT)_.*' \
        --allowlist-var 'AMDKFD_IOCTL_BASE|AMDGPU_VA_OP_(UN)?MAP|DRM_AMDGPU_GEM_MMAP' |
        sed -E 's/:: core :: (ffi|option) :: //g; s/:: core :: /core::/g'
} > src/sys.rs
rustfmt --edition 2024 src/sys.rs
