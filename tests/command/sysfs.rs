//! The software GPU in `/sys`.

use std::fs;
use std::process::Command;

use crate::{Expect, shell};

#[test]
fn each_device_shows_the_gpus_that_were_asked_for() {
    let script = "ls /sys/class/drm /sys/class/kfd/kfd/topology/nodes | xargs
                  grep -h gfx_target_version /sys/devices/virtual/kfd/kfd/topology/nodes/2/properties
                  cat /sys/class/drm/card1/device/device /sys/class/drm/renderD128/device/mem_info_vram_total";
    let expected = "/sys/class/drm: card0 card1 renderD128 renderD129 /sys/class/kfd/kfd/topology/nodes: 0 1 2\n\
                    gfx_target_version 90402\n0x74a1\n104857600\n";
    for device in ["cpu", "null", "kfd"] {
        let mut command = shell(&["--device", device, "--gpus", "2", "--target", "gfx942"], script);
        assert_eq!(command.env("SOFTGPU_MEMORY_MB", "100").succeeds(), expected, "{device}");
    }
}

#[test]
fn other_paths_are_as_they_were_and_cost_no_files() {
    let cache = tempfile::tempdir().unwrap();
    let script = "ls /sys/class /sys/class/drm_other 2>&1; true";
    let inside = shell(&["--device", "cpu"], script).env("XDG_CACHE_HOME", cache.path()).succeeds();
    assert_eq!(inside, Command::new("sh").args(["-c", script]).succeeds());
    assert_eq!(fs::read_dir(cache).unwrap().count(), 0);
}

#[test]
fn without_a_cache_the_program_goes_on_and_the_cause_is_named() {
    let mut command = shell(&["--device", "cpu"], "test -e /sys/class/kfd; echo done");
    let output = command.env("XDG_CACHE_HOME", "/dev/null").output().unwrap();
    assert_eq!(output.stdout, b"done\n");
    assert!(String::from_utf8_lossy(&output.stderr).contains("in /sys: cannot make /dev/null/clr-rs/sysfs-"));
}

#[test]
fn a_program_with_address_sanitizer_runs() {
    let directory = tempfile::tempdir().unwrap();
    let source = r#"#include <stdio.h>
                    int main() { return !fopen("/sys/module/amdgpu/initstate", "r"); }"#;
    fs::write(directory.path().join("main.c"), source).unwrap();
    Command::new("cc").args(["-fsanitize=address", "main.c"]).current_dir(&directory).succeeds();
    shell(&["--device", "cpu"], "./a.out")
        .current_dir(&directory)
        .env("ASAN_OPTIONS", "detect_leaks=0")
        .succeeds();
}

/// As a manylinux wheel does: before glibc 2.33, `stat` was compiled into a call of `__xstat`.
#[test]
fn a_program_that_was_built_on_an_old_glibc_sees_the_gpu() {
    let directory = tempfile::tempdir().unwrap();
    let source = r#"int __xstat(int, const char*, void*), __lxstat64(int, const char*, void*);
                    long status[32];
                    int main() { return __xstat(1, "/sys/class/kfd", status) || __lxstat64(1, "/sys/class/drm/card1", status); }"#;
    fs::write(directory.path().join("main.c"), source).unwrap();
    Command::new("cc").arg("main.c").current_dir(&directory).succeeds();
    shell(&["--gpus", "2"], "./a.out").current_dir(&directory).succeeds();
}
