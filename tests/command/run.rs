use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use clr_tests::Sandbox;

use crate::{EXAMPLE, EXAMPLE_RESULT, Expect, clr, compile, dist, shell};

const WHICH_HIP: &str = "tests/command/fixtures/which_hip.hip";

#[test]
fn the_exit_status_and_signals_are_the_programs() {
    let status = |script| shell(&["--device", "cpu"], script).status().unwrap();
    assert_eq!(status("exit 42").code(), Some(42));
    assert_eq!(status("kill -TERM $$").signal(), Some(15));

    // The program has clr's process id, so a signal sent to one reaches the other.
    let child = shell(&["--device", "cpu"], "echo $$").stdout(std::process::Stdio::piped()).spawn().unwrap();
    let id = child.id();
    assert_eq!(child.wait_with_output().unwrap().stdout, format!("{id}\n").as_bytes());
}

#[test]
fn arguments_arrive_untouched() {
    let arguments = ["printf", "[%s]", "--device", "a b", "", "$HOME", "--", "é"];
    assert_eq!(
        clr(&["run", "--device", "cpu"]).args(arguments).succeeds(),
        "[--device][a b][][$HOME][--][é]"
    );
}

#[test]
fn auto_says_which_device_it_took() {
    let output = shell(&[], "true").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("clr: running on the "), "{output:?}");
}

#[test]
fn flags_reach_the_software_gpu_and_the_users_path_is_kept() {
    let flags = ["--device", "cpu", "--gpus", "3", "--strict", "--executor", "jit", "--profile", "harsh"];
    let script = "echo $SOFTGPU_DEVICE $SOFTGPU_GPUS $SOFTGPU_STRICT $SOFTGPU_EXECUTOR $SOFTGPU_PROFILE ${LD_LIBRARY_PATH##*:}";
    assert_eq!(shell(&flags, script).env("LD_LIBRARY_PATH", "/mine").succeeds(), "cpu 3 1 jit harsh /mine\n");
}

#[test]
fn clients_that_search_by_themselves_are_given_our_file() {
    let script = r#"realpath -e "$HIP_PATH" "$TRITON_LIBHIP_PATH""#;
    let printed = shell(&["--device", "cpu"], script).env("DEV", "HIP").succeeds();
    assert_eq!(
        printed.lines().filter(|file| Path::new(file).starts_with(dist("lib"))).count(),
        2,
        "{printed}"
    );
}

#[test]
fn a_program_can_still_call_hipcc() {
    let mut compile =
        shell(&["--device", "cpu"], "echo | hipcc --offload-arch=gfx1100 -fsyntax-only -x hip -");
    compile.succeeds();
}

#[test]
fn what_cannot_run_gets_one_line() {
    assert_eq!(clr(&["run", "--device", "cpu", "./absent"]).fails_with(&["./absent", "No such file"]), 127);
    assert_eq!(
        clr(&["run", "--device", "cpu", "/etc/passwd"]).fails_with(&["/etc/passwd", "Permission"]),
        126
    );
    clr(&["run", "--device", "amd", "--target", "gfx90a", "true"]).fails_with(&["--target", "software GPU"]);
    clr(&["run", "--device", "amd", "--gpus", "2", "true"]).fails_with(&["--gpus", "software GPU"]);
}

#[test]
fn an_unknown_target_gets_the_list_of_known_ones() {
    let mut by_variable = shell(&["--device", "cpu"], "true");
    by_variable.env("SOFTGPU_TARGET", "gfx803");
    for mut command in [by_variable, shell(&["--target", "gfx803"], "true")] {
        let output = command.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && stderr.contains("\"gfx803\"; there are gfx90a, gfx942, "),
            "{stderr}"
        );
    }
}

#[test]
fn the_software_gpu_becomes_a_chip_that_the_program_has_code_for() {
    let source = Path::new("tests/command/fixtures/which_chip.hip");
    let program =
        clr_tests::compile_for(&["gfx906", "gfx9-4-generic", "gfx12-generic"], source, &[]).unwrap();
    let run = |flags: &[&str]| {
        let output = clr(&["run"]).args(flags).arg(&program).output().unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let told = "clr: the software GPU is a gfx942, since the program has no code for gfx1100\n";
    assert_eq!(run(&["--device", "cpu"]), ["gfx942:sramecc+:xnack- ran 64 lanes\n", told]);
    assert_eq!(
        run(&["--device", "kfd", "--target", "gfx950"]),
        ["gfx950:sramecc+:xnack- ran 64 lanes\n", ""]
    );
    assert_eq!(run(&["--device", "cpu", "--target", "gfx1200"]), ["gfx1200 ran 32 lanes\n", ""]);
}

#[test]
fn a_bundled_runtime_loses_to_ours_by_rpath_and_by_full_path() {
    let program = compile(WHICH_HIP, &["-Wl,--disable-new-dtags,-rpath,bundled"]);
    let run = |mut command: Command, directory: &Path| command.current_dir(directory).succeeds();
    let directory = tempfile::tempdir().unwrap();
    let installed = run(Command::new(&program), directory.path());
    let installed = Path::new(installed.trim());
    let bundled = Path::new("bundled").join(installed.file_name().unwrap());
    let by_full_path = directory.path().join("bundled/libamdhip64.so.6.4.60403");
    fs::create_dir(directory.path().join("bundled")).unwrap();
    fs::copy(installed, directory.path().join(&bundled)).unwrap();
    fs::copy(installed, &by_full_path).unwrap();

    let mut alone = Command::new(&program);
    alone.env("LD_LIBRARY_PATH", dist("lib"));
    assert_eq!(
        Path::new(run(alone, directory.path()).trim()),
        bundled,
        "the fixture must beat LD_LIBRARY_PATH"
    );

    let mut under_clr = clr(&["run", "--device", "cpu"]);
    under_clr.arg(&program).arg(by_full_path);
    let printed = run(under_clr, directory.path());
    assert_eq!(
        printed.lines().filter(|file| Path::new(file).starts_with(dist("lib"))).count(),
        2,
        "{printed}"
    );
}

#[test]
fn the_library_path_alone_is_enough() {
    let path = std::env::join_paths([dist("lib"), dist("lib/softgpu")]).unwrap();
    assert!(
        Command::new(compile(EXAMPLE, &[])).env("LD_LIBRARY_PATH", path).succeeds().contains(EXAMPLE_RESULT)
    );
}

#[test]
fn amds_runtime_runs_on_the_software_gpu_and_the_runner_can_tell() {
    let flags = ["--device", "cpu", "--runtime", "amd"];
    let observed = Sandbox::new(&flags, compile(EXAMPLE, &[]), 120).unwrap().run().unwrap();
    assert!(observed.stdout.contains(EXAMPLE_RESULT), "{}", observed.stderr);
    assert!(observed.expect_runtime(false).is_ok() && observed.expect_runtime(true).is_err());
    assert!(observed.expect_hsa(true).is_ok() && observed.expect_hsa(false).is_err());
    assert!(observed.loaded_comgr() && !observed.dispatches.is_empty());
}

#[test]
fn amds_runtime_never_stands_for_another_opencl_driver() {
    let program = compile(crate::OPENCL_PROGRAM, &[]);
    let mut command = clr(&["run", "--device", "cpu", "--runtime", "amd"]);
    command.arg(program).env_remove("OCL_ICD_VENDORS");
    let mut installed = std::fs::read_dir("/etc/OpenCL/vendors").into_iter().flatten().flatten();
    if installed.any(|icd| icd.file_name().to_string_lossy().starts_with("amdocl")) {
        assert!(command.status().unwrap().success());
    } else {
        command.fails_with(&["AMD's OpenCL driver is not installed"]);
    }
}

#[test]
fn a_missing_hsa_library_is_named() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("libhsa-runtime64.so.1"), "").unwrap();
    let path = std::env::join_paths([dist("lib"), directory.path().to_owned()]).unwrap();
    let output = Command::new(compile(EXAMPLE, &[])).env("LD_LIBRARY_PATH", path).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{stderr}");
    assert!(stderr.contains("hipErrorNoDevice") && stderr.contains("libhsa-runtime64.so.1"), "{stderr}");
}

/// As CuPy does, which links HIP 7 and a rocFFT that was built for HIP 6.
#[test]
fn a_hip_6_library_may_call_hip_7_before_that_is_initialised() {
    let directory = tempfile::tempdir().unwrap();
    let old = "int hipGetDeviceCount(int*), count;
               __attribute__((constructor)) static void early(void) { hipGetDeviceCount(&count); }";
    fs::write(directory.path().join("old.c"), old).unwrap();
    fs::write(directory.path().join("new.c"), "extern int count; int main(void) { return count; }").unwrap();
    let script = r#"cc -shared -fPIC old.c "$0/libamdhip64.so.6" -o libold.so &&
                    cc new.c -Wl,--no-as-needed,-rpath-link,"$0" "$0/libamdhip64.so.7" ./libold.so -o new"#;
    Command::new("sh").args(["-c", script]).arg(dist("lib")).current_dir(&directory).succeeds();
    let status = clr(&["run", "--gpus", "3", "./new"]).current_dir(&directory).status().unwrap();
    assert_eq!(status.code(), Some(3));
}
