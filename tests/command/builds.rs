//! Real builds with CMake and pkg-config: of projects that know nothing of clr-rs, and of host code that links it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clr_tests::Sandbox;

use crate::{EXAMPLE, EXAMPLE_RESULT, Expect, clr, dist, fixture};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn configure(project: &str, build: &Path) -> Command {
    let mut cmake = Command::new("cmake");
    cmake.arg("-S").arg(fixture(project)).arg("-B").arg(build);
    cmake
}

fn build(directory: &Path) -> PathBuf {
    Command::new("cmake").arg("--build").arg(directory).succeeds();
    directory.join("example")
}

/// For a chip that is not the default, so that a variable which CMake ignores would show.
fn a_project_runs_unchanged(project: &str, flags: &[&str]) {
    let directory = tempfile::tempdir().unwrap();
    let source = format!("-DSOURCE={}", clr_tests::root().join(EXAMPLE).display());
    configure(project, directory.path()).args(flags).args([&source, "-DCMAKE_BUILD_TYPE=Release"]).succeeds();
    let observed = Sandbox::new(&["--device", "cpu"], build(directory.path()), 120).unwrap().run().unwrap();
    assert!(
        observed.stdout.contains(EXAMPLE_RESULT) && observed.stdout.contains("gfx1201"),
        "{}",
        observed.stderr
    );
    observed.expect_runtime(true).unwrap();
}

#[test]
fn rocms_cmake_package_takes_gpu_targets() {
    a_project_runs_unchanged("hip_package", &["-DCMAKE_CXX_COMPILER=clang++", "-DGPU_TARGETS=gfx1201"]);
}

#[test]
fn cmakes_hip_language_takes_cmake_hip_architectures() {
    a_project_runs_unchanged("hip_language", &["-DCMAKE_HIP_ARCHITECTURES=gfx1201"]);
}

/// The installed headers' directory and generation.
fn rocm() -> (String, String) {
    let ask = |question| Command::new("hipconfig").arg(question).succeeds().trim().to_owned();
    (ask("--path"), ask("--version").split('.').next().unwrap().to_owned())
}

/// It finds clr-rs by its run path alone, and can still be put on AMD's runtime.
fn knows_its_runtime(program: &Path) {
    let alone = Command::new(program).env("LD_LIBRARY_PATH", dist("lib/softgpu")).succeeds();
    assert_eq!(alone, format!("built against {VERSION}, read 42 on {VERSION}\n"));

    let directory = Command::new("hipcc").arg("--print-file-name=libamdhip64.so").succeeds();
    let directory = Path::new(directory.lines().last().unwrap()).with_file_name("");
    let mut on_amds = clr(&["run", "--device", "cpu", "--runtime", "amd"]);
    on_amds.arg(program).env("LD_LIBRARY_PATH", directory);
    assert_eq!(on_amds.succeeds(), format!("built against {VERSION}, read 42 on AMD's runtime\n"));
}

/// Builds `host_code` both ways, with what a user of this prefix would set.
pub fn host_code_builds(prefix: &Path, pkg_config_path: &Path) -> [PathBuf; 2] {
    let (rocm, generation) = rocm();
    let directory = prefix.join("build");
    configure("host_code", &directory).env("CMAKE_PREFIX_PATH", prefix).env("ROCM_PATH", &rocm).succeeds();

    // `eval` reads the backslashes with which pkg-config quotes.
    let script =
        r#"eval "cc \"\$0\" $(pkg-config --define-variable=rocm="$1" --cflags --libs "clr-rs-hip$2")""#;
    let mut compiler = Command::new("sh");
    compiler.args(["-c", script]).arg(fixture("host_code/main.c")).args([rocm, generation]);
    compiler.env("PKG_CONFIG_PATH", pkg_config_path).current_dir(&directory).succeeds();
    [build(&directory), directory.join("a.out")]
}

#[test]
fn host_code_links_an_installed_clr_rs_and_learns_its_runtime() {
    let prefix = tempfile::Builder::new().prefix("my prefix").tempdir().unwrap();
    clr(&["install", "--prefix"]).arg(prefix.path()).succeeds();
    for program in host_code_builds(prefix.path(), &prefix.path().join("share/pkgconfig")) {
        knows_its_runtime(&program);
    }
}

#[test]
fn headers_of_another_generation_stop_the_build() {
    let (rocm, _) = rocm();
    let script = r#"cc -fsyntax-only "$0" $(pkg-config --define-variable=rocm="$1" --cflags clr-rs-hip5)"#;
    let mut compiler = Command::new("sh");
    compiler.args(["-c", script]).arg(fixture("host_code/main.c")).arg(rocm);
    let output = compiler.env("PKG_CONFIG_PATH", dist("lib/pkgconfig")).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("use clr-rs-hipN for HIP N"), "{output:?}");

    let directory = tempfile::tempdir().unwrap();
    fs::create_dir_all(directory.path().join("include/hip")).unwrap();
    fs::write(directory.path().join("include/hip/hip_version.h"), "#define HIP_VERSION_MAJOR 4\n").unwrap();
    let mut cmake = configure("host_code", directory.path());
    let output =
        cmake.env("CMAKE_PREFIX_PATH", dist("")).env("ROCM_PATH", directory.path()).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(message.contains("are of HIP 4, which clr-rs does not provide"), "{message}");
}
