//! The packages as they are released, held to glibc 2.28. `cargo xtask test --full` runs these.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::released::STORED_BINARY;
use crate::{EXAMPLE, EXAMPLE_RESULT, Expect, dist, fixture, from_xtask, package};

/// What every distribution with that glibc has.
const SYSTEM_LIBRARIES: [&str; 8] = [
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
];

fn unpack_all() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let script = r#"tar xf "$0" && mv clr-rs-* tarball && dpkg-deb --extract "$1" deb && python3 -m zipfile --extract "$2" wheel"#;
    Command::new("sh")
        .args(["-c", script])
        .args([".tar.gz", ".deb", ".whl"].map(package))
        .current_dir(&directory)
        .succeeds();
    directory
}

fn elf_files(directory: &Path) -> Vec<PathBuf> {
    let files = Command::new("find").arg(directory).args(["-type", "f"]).succeeds();
    files
        .lines()
        .map(PathBuf::from)
        .filter(|file| std::fs::read(file).unwrap().starts_with(b"\x7fELF"))
        .collect()
}

/// What `ldd -r` would complain of. With `--list`, the loader would bind no symbol.
fn undefined_symbols(directory: &Path, file: &Path) -> String {
    let mut loader = on_old_glibc(directory);
    for variable in ["LD_TRACE_LOADED_OBJECTS", "LD_BIND_NOW", "LD_WARN"] {
        loader.args(["--setenv", variable, "1"]);
    }
    let output = loader.arg("/lib64/ld-linux-x86-64.so.2").arg(file).output().unwrap();
    assert!(
        output.status.success() && !String::from_utf8_lossy(&output.stdout).contains("not found"),
        "{output:?}"
    );
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn a_library_that_calls_a_newer_function_would_be_caught() {
    let directory = tempfile::tempdir().unwrap();
    let script = "echo 'int gettid(void); int id(void) { return gettid(); }' | cc -shared -nostdlib -fPIC -xc - -o new.so";
    Command::new("sh").args(["-c", script]).current_dir(&directory).succeeds();
    assert!(undefined_symbols(directory.path(), &directory.path().join("new.so")).contains("gettid"));
}

#[test]
fn no_packaged_file_needs_more() {
    let directory = unpack_all();
    let files = elf_files(directory.path());
    assert_eq!(files.len(), 3 * elf_files(&dist("")).len());
    for file in files {
        let headers = Command::new("objdump").arg("--private-headers").arg(&file).succeeds();
        for library in headers.lines().filter_map(|line| line.trim().strip_prefix("NEEDED")) {
            assert!(SYSTEM_LIBRARIES.contains(&library.trim()), "{file:?} needs {library}");
        }
        assert!(headers.contains("GLIBC_2.2.5") && !headers.contains("PATH"), "{file:?}: {headers}");
        for version in headers.split_whitespace().filter_map(|word| word.strip_prefix("GLIBC_")) {
            // One with a name, such as GLIBC_ABI_DT_RELR, is newer too.
            let minor = version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
            assert!(minor.is_some_and(|minor| minor <= 28), "{file:?} needs GLIBC_{version}");
        }
        // A function that the old glibc lacks would have no version at all.
        assert_eq!(undefined_symbols(directory.path(), &file), "");
    }
    assert!(package(".whl").to_string_lossy().contains("manylinux_2_28_x86_64"));
    assert!(
        Command::new("dpkg-deb").arg("--field").arg(package(".deb")).succeeds().contains("libc6 (>= 2.28)")
    );
}

#[test]
fn the_libraries_keep_their_symbol_versions() {
    let directory = unpack_all();
    for library in
        ["libamdhip64.so.5", "libamdhip64.so.6", "libamdhip64.so.7", "softgpu/libhsa-runtime64.so.1"]
    {
        let packaged = crate::exports::exports(directory.path().join("tarball/lib").join(library));
        assert!(
            packaged.len() > 100 && packaged == crate::exports::exports(dist("lib").join(library)),
            "{library}"
        );
    }
}

fn sysroot() -> PathBuf {
    from_xtask("CLR_TEST_OLD_SYSTEM").join("x86_64-conda-linux-gnu/sysroot")
}

/// A sandbox that has the old glibc and `directory`, and no library of this machine's. It takes a program next.
fn on_old_glibc(directory: &Path) -> Command {
    let mut sandbox = Command::new("bwrap");
    sandbox.args([
        "--dev",
        "/dev",
        "--bind",
        "/proc",
        "/proc",
        "--ro-bind",
        "/sys",
        "/sys",
        "--tmpfs",
        "/tmp",
    ]);
    sandbox.arg("--ro-bind").arg(sysroot().join("lib64")).arg("/lib64");
    sandbox.arg("--ro-bind").arg(from_xtask("CLR_TEST_OLD_SYSTEM").join("lib")).arg("/usr/lib64");
    sandbox.arg("--bind").args([directory, directory]);
    sandbox.current_dir(directory).env_remove("LD_LIBRARY_PATH").env("XDG_CACHE_HOME", directory);
    sandbox
}

/// Compiles with this machine's headers, and links against the old glibc.
fn build(directory: &Path, compiler: &[&str], source: &Path, libraries: &[&str]) -> PathBuf {
    let program = directory.join(source.file_stem().unwrap());
    let object = program.with_extension("o");
    let mut compile = Command::new(compiler[0]);
    compile.args(&compiler[1..]).args(["-O2", "-c", "-Itests/acceptance", "-o"]).arg(&object).arg(source);
    compile.current_dir(clr_tests::root()).succeeds();

    let mut link = Command::new("cc");
    link.arg("--sysroot").arg(sysroot()).arg("-B").arg(sysroot().join("usr/lib64"));
    for path in [
        sysroot().join("usr/lib64"),
        from_xtask("CLR_TEST_OLD_SYSTEM").join("lib"),
        directory.join("tarball/lib"),
    ] {
        link.arg("-L").arg(path);
    }
    link.arg(object).args(libraries).args(["-Wl,--allow-shlib-undefined", "-o"]).arg(&program).succeeds();
    program
}

/// The OpenCL program is a stored binary, since this machine's comgr needs a newer glibc.
#[test]
fn hip_and_opencl_programs_run_on_it() {
    let directory = unpack_all();
    let directory = directory.path();
    let version = on_old_glibc(directory).arg("/lib64/libc.so.6").succeeds();
    assert!(version.contains("version 2.28"), "{version}");
    let clr = |arguments: &[&str]| {
        let mut clr = on_old_glibc(directory);
        clr.arg("deb/usr/bin/clr").args(arguments);
        clr
    };

    let generation = Command::new("hipconfig").arg("--version").succeeds();
    let runtime = format!("-l:libamdhip64.so.{}", generation.split('.').next().unwrap());
    let hipcc = ["hipcc", "--offload-arch=gfx1100"];
    let hip = build(directory, &hipcc, Path::new(EXAMPLE), &[&runtime, "-l:libstdc++.so.6"]);
    for command in
        [&["run", "--executor", "interpreter"][..], &["run", "--executor", "jit"], &["trace"], &["check"]]
    {
        assert!(clr(command).arg(&hip).succeeds().contains(EXAMPLE_RESULT), "{command:?}");
    }

    let opencl = build(directory, &["cc"], Path::new(STORED_BINARY), &["-l:libOpenCL.so.1"]);
    std::fs::copy(fixture("0.1.0/executable.bin"), directory.join("executable.bin")).unwrap();
    assert_eq!(clr(&["run", "--device", "cpu"]).arg(opencl).arg("executable.bin").succeeds(), "type 4\n");

    let finds_stat = build(directory, &["cc"], &fixture("find_stat.c"), &["-ldl"]);
    clr(&["run", "--device", "cpu"]).arg(finds_stat).succeeds();
}
