#!/bin/sh
# Rebuilds NAME.bundle from NAME.cl. It is committed so that building the runtime needs no GPU compiler:
#     cargo xtask rocm -- rocclr/kernels/build.sh NAME
set -eu
name=${1:?name a .cl file, without its suffix}
cd "$(dirname "$0")"
processors="gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942 gfx950 gfx1010 gfx1011 gfx1012 gfx1013
    gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152
    gfx1153 gfx1200 gfx1201"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
targets=host-x86_64-unknown-linux-gnu
set -- --input=/dev/null
for processor in $processors; do
    # Version 5 is the newest that every supported ROCr loads.
    clang -x cl -cl-std=CL1.2 -cl-no-stdinc -nogpulib -O2 -target amdgcn-amd-amdhsa -mcpu="$processor" \
        -mcode-object-version=5 "$name.cl" -o "$work/$processor"
    targets="$targets,hipv4-amdgcn-amd-amdhsa--$processor"
    set -- "$@" --input="$work/$processor"
done
clang-offload-bundler --type=o --compress --compression-level=19 --targets="$targets" "$@" --output="$name.bundle"
sha256sum "$name.cl" build.sh > "$name.sha256"
