//! `clr env`, evaluated by real shells.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{EXAMPLE, EXAMPLE_RESULT, Expect, OPENCL_PROGRAM, clr, compile, dist};

/// Runs `turn_on`, a HIP and an OpenCL program, and then `turn_off`, with clr-rs in a directory whose name needs
/// every kind of quoting. The programs must find the software GPU, and the variables must be as they were.
fn works_and_is_undone(shell: &[&str], start: &str, turn_on: &str, turn_off: &str) {
    let directory = tempfile::tempdir().unwrap();
    let home = install_awkwardly(&directory);
    let script =
        [start, "env -0 > before", turn_on, "./hip", "./opencl && clinfo --list", turn_off, "env -0 > after"];
    fs::write(directory.path().join("script"), script.join("\n") + "\n").unwrap();
    for (source, name) in [(EXAMPLE, "hip"), (OPENCL_PROGRAM, "opencl")] {
        std::os::unix::fs::symlink(compile(source, &[]), directory.path().join(name)).unwrap();
    }
    std::os::unix::fs::symlink(home.join("bin/clr"), directory.path().join("clr")).unwrap();
    let mut command = Command::new(shell[0]);
    command.args(&shell[1..]).arg("script").current_dir(&directory).env("HOME", directory.path());
    command.env("XDG_CACHE_HOME", clr_tests::cache().unwrap().with_file_name(""));
    command.env("LD_LIBRARY_PATH", "/my libraries");
    // A module's variables are unset, and not set back, when it is unloaded.
    command.envs(start.is_empty().then_some(("OCL_ICD_VENDORS", "it's mine!")));
    let printed = command.succeeds();
    assert!(printed.contains(EXAMPLE_RESULT) && printed.contains("Device #1: gfx1100"), "{printed}");

    let variables = |name| -> BTreeSet<String> {
        let listing = fs::read_to_string(directory.path().join(name)).unwrap();
        // The shells and `module` keep some for themselves.
        let is_own = |line: &&str| line.starts_with('_') || line.starts_with("LOADEDMODULES=");
        listing.split('\0').filter(|line| !is_own(line)).map(str::to_owned).collect()
    };
    assert_eq!(&variables("before") ^ &variables("after"), BTreeSet::new());
}

fn install_awkwardly(directory: &TempDir) -> PathBuf {
    let prefix = directory.path().join(r#"it's "é" `a` [b] {c} \d!e $f*"#);
    clr(&["install", "--prefix"]).arg(&prefix).succeeds();
    prefix
}

#[test]
fn in_sh_where_a_second_one_replaces_the_first() {
    let turn_on =
        r#"eval "$(./clr env --device kfd --strict)"; eval "$(clr env --gpus 2)"; test -z "$SOFTGPU_STRICT""#;
    works_and_is_undone(&["sh", "-e"], "", turn_on, r#"eval "$(clr env --undo)""#);
}

#[test]
fn in_tcsh() {
    let turn_on = r#"eval "`./clr env --format csh --gpus 2`""#;
    works_and_is_undone(&["tcsh", "-f", "-e"], "", turn_on, r#"eval "`clr env --format csh --undo`""#);
}

#[test]
fn in_fish() {
    let turn_on = "./clr env --format fish --gpus 2 | source";
    works_and_is_undone(&["fish", "--no-config"], "", turn_on, "clr env --format fish --undo | source");
}

#[test]
fn as_a_module_file() {
    let start = ". /usr/share/modules/init/bash
                 mkdir modulefiles && ./clr env --format module --gpus 2 > modulefiles/clr-rs
                 module use modulefiles";
    works_and_is_undone(&["bash"], start, "module load clr-rs", "module unload clr-rs");
}

fn in_a_changed_shell(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!(r#"eval "$("$0" env --gpus 2)"; {script}"#)]).arg(dist("bin/clr"));
    shell.env("LD_LIBRARY_PATH", "/old");
    shell
}

#[test]
fn undoing_keeps_what_the_user_has_changed_since() {
    let script = r#"LD_LIBRARY_PATH=/new:$LD_LIBRARY_PATH SOFTGPU_GPUS=3; eval "$(clr env --undo)"
                    eval "$("$0" env --undo)"; echo $LD_LIBRARY_PATH $SOFTGPU_GPUS $LD_AUDIT $CLR_ENV"#;
    assert_eq!(in_a_changed_shell(script).succeeds(), "/new:/old 3\n");
}

#[test]
fn other_commands_go_by_their_own_flags() {
    let devices = |report: serde_json::Value| report["devices"].clone();
    let outside = devices(clr(&["info", "--json"]).prints_json());
    assert_eq!(devices(in_a_changed_shell("clr info --json").prints_json()), outside);

    let script = "clr run --device cpu --runtime amd -- sh -c 'echo $SOFTGPU_GPUS $LD_LIBRARY_PATH'";
    let expected = format!("{}:{}:/old\n", dist("lib/softgpu").display(), dist("lib/sysfs").display());
    assert_eq!(in_a_changed_shell(script).succeeds(), expected);
}

#[test]
fn a_format_may_go_by_its_shells_name_and_a_wrong_profile_changes_nothing() {
    let script = |format| clr(&["env", "--device", "cpu", "--format", format]).succeeds();
    for (shell, format) in [("bash", "sh"), ("zsh", "sh"), ("tcsh", "csh")] {
        assert_eq!(script(shell), script(format));
    }
    let output = clr(&["env", "--profile", "harsh,big-bar"]).output().unwrap();
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(output.stdout.is_empty() && error.contains(r#"no profile is named "big-bar""#), "{output:?}");
}

/// The loader warns a set-uid program of each preloaded name that has no slash.
#[test]
fn sudo_would_not_complain_of_the_preloads() {
    let prefix = tempfile::tempdir().unwrap();
    clr(&["install", "--prefix"]).arg(prefix.path()).succeeds();
    let script = r#"eval "$("$0"/bin/clr env --device kfd)"; echo "$LD_PRELOAD""#;
    let preloads = Command::new("sh").args(["-ec", script]).arg(prefix.path()).succeeds();
    assert!(preloads.split(':').all(|entry| entry.starts_with('/')), "{preloads}");
}

/// It is written on a login node, and loaded where the GPUs are.
#[test]
fn a_module_file_never_depends_on_this_machines_gpus() {
    clr(&["env", "--format", "module"]).fails_with(&["name its --device"]);
    let file = clr(&["env", "--format", "module", "--device", "amd"]).succeeds();
    assert!(file.contains("prepend-path LD_LIBRARY_PATH") && !file.contains("softgpu"), "{file}");
    clr(&["env", "--undo"]).env("CLR_ENV", "{").fails_with(&["CLR_ENV is not as"]);
}
