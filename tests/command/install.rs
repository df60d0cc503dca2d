use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::{EXAMPLE, EXAMPLE_RESULT, Expect, OPENCL_PROGRAM, clr, compile, dist, from_xtask, package};

/// A machine on which the checkout and everything built from it are gone.
struct Elsewhere(TempDir);

impl Elsewhere {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("clr é ").tempdir().unwrap())
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new("bwrap");
        command.args(["--dev-bind", "/", "/"]);
        let cargos_checkouts = env::var_os("CARGO_HOME").map(|home| Path::new(&home).join("git"));
        for hidden in [clr_tests::root(), dist("..")].into_iter().chain(cargos_checkouts) {
            command
                .args(hidden.canonicalize().iter().flat_map(|path| ["--tmpfs".as_ref(), path.as_os_str()]));
        }
        command.arg(self.path(program)).current_dir(&self.0);
        command.env_remove("LD_LIBRARY_PATH").env("XDG_CACHE_HOME", self.path("cache"));
        command
    }

    /// AMD's runtime has no device here, so the results show that ours ran.
    fn runs_programs_with(&self, clr: &str) {
        let run =
            |source| self.command(clr).args(["run", "--device", "cpu"]).arg(compile(source, &[])).succeeds();
        assert!(run(EXAMPLE).contains(EXAMPLE_RESULT));
        run(OPENCL_PROGRAM);
        let platforms = self.command(clr).args(["run", "--device", "cpu", "clinfo", "--list"]).succeeds();
        assert!(platforms.contains("gfx1100") && !platforms.contains("Portable"), "{platforms}");
        let libraries = &self.command(clr).args(["info", "--json"]).prints_json()["libraries"][0]["path"];
        assert!(Path::new(libraries.as_str().unwrap()).starts_with(self.0.path().canonicalize().unwrap()));
    }

    fn installs_from(&self, source: &str, directory: &str) {
        self.runs_programs_with(source);
        self.command(source).args(["install", "--prefix", "prefix"]).succeeds();
        fs::remove_dir_all(self.path(directory)).unwrap();
        self.runs_programs_with("prefix/bin/clr");
    }
}

fn files_under(directory: &Path) -> String {
    Command::new("find").arg(directory).args(["!", "-type", "d", "-printf", "%P %s\n"]).succeeds()
}

#[test]
fn installed_from_the_tarball() {
    let machine = Elsewhere::new();
    Command::new("tar").arg("-xf").arg(package(".tar.gz")).current_dir(&machine.0).succeeds();
    let directory = concat!("clr-rs-", env!("CARGO_PKG_VERSION"));
    machine.installs_from(&format!("{directory}/bin/clr"), directory);
}

#[test]
fn installed_from_the_deb() {
    let machine = Elsewhere::new();
    let dpkg = || {
        let mut dpkg = Command::new("dpkg");
        dpkg.arg("--root").arg(machine.path("root")).args([
            "--force-not-root",
            "--force-depends",
            "--force-script-chrootless",
            "--log=/dev/null",
        ]);
        dpkg
    };
    fs::create_dir_all(machine.path("root/var/lib/dpkg")).unwrap();
    dpkg().arg("--install").arg(package(".deb")).succeeds();
    machine.runs_programs_with("root/usr/bin/clr");
    // As `clr install --opencl` would leave it.
    let entry = machine.path("root/etc/OpenCL/vendors/clr-rs.icd");
    fs::create_dir_all(entry.with_file_name("")).unwrap();
    fs::write(&entry, "/usr/lib/clr-rs/lib/libamdocl64.so\n").unwrap();
    dpkg().args(["--purge", "clr-rs"]).succeeds();
    assert!(!machine.path("root/usr").exists() && !entry.exists());
}

#[test]
fn installed_from_the_wheel() {
    let machine = Elsewhere::new();
    // The system's pip serves the environment, which saves the seconds that a copy of it would take.
    Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(machine.path("venv")).succeeds();
    let before = files_under(&machine.path("venv"));
    let pip = |arguments: &[&str]| {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "--python"]).arg(machine.path("venv")).args(arguments);
        pip
    };
    pip(&["install", "--no-index"]).arg(package(".whl")).succeeds();
    machine.runs_programs_with("venv/bin/clr");

    // Though a wheel has no links, the names with no version lead to the same libraries.
    let script = "import ctypes, os
paths = ['libamdhip64.so.7', 'libamdhip64.so', os.environ['TRITON_LIBHIP_PATH']]
print(len({ctypes.CDLL(path)._handle for path in paths}))";
    assert_eq!(machine.command("venv/bin/clr").args(["run", "python3", "-c", script]).succeeds(), "1\n");
    let home = machine.path("venv/lib/clr-rs");
    let mut linker = Command::new("cc");
    linker.args(["-shared", "-o", "/dev/null", "-Wl,--require-defined=hipMalloc", "-lamdhip64", "-L"]);
    linker.arg(home.join("lib")).succeeds();
    for program in crate::builds::host_code_builds(&machine.path("venv"), &home.join("lib/pkgconfig")) {
        machine.command("venv/bin/clr").args(["run", "--device", "cpu"]).arg(program).succeeds();
    }
    fs::remove_dir_all(machine.path("venv/build")).unwrap();

    for action in ["install", "uninstall"] {
        machine
            .command("venv/bin/clr")
            .args([action, "--prefix", "venv"])
            .fails_with(&["pip uninstall clr-rs"]);
    }
    pip(&["uninstall", "--yes", "clr-rs"]).succeeds();
    assert_eq!(files_under(&machine.path("venv")), before);
    // The empty directories that pip leaves are in nobody's way.
    clr(&["install", "--prefix"]).arg(machine.path("venv")).succeeds();
}

/// Otherwise `cargo install --git URL` would need a package's name. It passes over hidden directories.
#[test]
fn only_clr_has_a_binary() {
    let script = r#"for manifest in $(find * -name target -prune -o -name '.*' -prune -o -name Cargo.toml -print); do
        if grep -qF '[[bin]]' $manifest || { [ -e ${manifest%/*}/src/main.rs ] && ! grep -q autobins $manifest; }
        then echo $manifest; fi
    done"#;
    let found = Command::new("sh").args(["-c", script]).current_dir(clr_tests::root()).succeeds();
    assert_eq!(found, "tools/clr/Cargo.toml\n");
}

#[test]
fn installed_from_git() {
    let machine = Elsewhere::new();
    fs::create_dir_all(machine.path("cargo/bin")).unwrap();
    // By another process: a file that one of our threads has open for writing cannot be executed.
    Command::new("cp").arg(from_xtask("CLR_TEST_FROM_GIT")).arg(machine.path("cargo/bin")).succeeds();
    machine.installs_from("cargo/bin/clr", "cargo");
}

#[test]
fn installing_twice_and_uninstalling_leaves_amds_files_as_they_were() {
    let prefix = tempfile::tempdir().unwrap();
    fs::create_dir(prefix.path().join("lib")).unwrap();
    fs::write(prefix.path().join("lib/libamdhip64.so.6"), "AMD's").unwrap();
    let before = files_under(prefix.path());

    clr(&["install", "--prefix"]).arg(prefix.path()).succeeds();
    assert!(
        fs::read_to_string(prefix.path().join("share/bash-completion/completions/clr"))
            .unwrap()
            .contains("_clr")
    );
    for action in ["install", "uninstall"] {
        Command::new(prefix.path().join("bin/clr")).args([action, "--prefix"]).arg(prefix.path()).succeeds();
    }
    assert_eq!(files_under(prefix.path()), before);
    clr(&["uninstall", "--prefix"]).arg(prefix.path()).fails_with(&["not installed"]);
}

#[test]
fn a_strict_umask_hides_nothing_from_other_users() {
    let directory = tempfile::tempdir().unwrap();
    let script = r#"umask 077 && cp -R "$0" private && private/bin/clr install --prefix shared &&
        find shared ! -perm -004 -o -perm -100 ! -perm -001 -o ! -type l -perm /022"#;
    let printed = Command::new("sh").args(["-c", script]).arg(dist("")).current_dir(&directory).succeeds();
    assert!(
        printed.ends_with("/shared/bin to PATH.\n`clr uninstall` with the same flags undoes this.\n"),
        "{printed}"
    );
}

#[test]
fn a_tilde_that_the_shell_has_left_makes_no_directory() {
    let directory = tempfile::tempdir().unwrap();
    let output = clr(&["install", "--prefix=~/.local"]).current_dir(&directory).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("write $HOME"), "{output:?}");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[test]
fn another_programs_file_or_an_unwritable_prefix_stops_it() {
    for file in ["bin/clr", "lib/clr-rs/notes"] {
        let prefix = tempfile::tempdir().unwrap();
        fs::create_dir_all(prefix.path().join(file).parent().unwrap()).unwrap();
        fs::write(prefix.path().join(file), "theirs").unwrap();
        clr(&["install", "--prefix"]).arg(prefix.path()).fails_with(&["is not clr-rs's"]);
        clr(&["uninstall", "--prefix"]).arg(prefix.path()).fails_with(&["not installed"]);
        assert_eq!(files_under(prefix.path()), format!("{file} 6\n"));
    }
    clr(&["install", "--prefix", "/dev/null/prefix"]).fails_with(&["cannot install into /dev/null/prefix"]);
}
