//! A Debian tree that holds ROCm, made with mmdebstrap and entered with bubblewrap.
//!
//! The tree belongs to the user. Only installing those two tools on the host needs root.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, ensure};

use crate::process::{Run, step};
use crate::toolchain::Toolchain;
use crate::workspace;

/// Debian's testing suite, with whichever ROCm it has.
const TESTING: &str = "forky";
/// ROCm 7 is in experimental, whose packages are built against this suite.
const UNSTABLE: &str = "sid";

/// Takes ROCm, and nothing else, from experimental. Once it has moved on from there, this matches nothing.
const EXPERIMENTAL_PINS: &str = "\
Package: src:roc* src:hip* src:rccl src:miopen src:amdsmi
Pin: release a=experimental
Pin-Priority: 500
";

/// What compiling and running programs needs. An addition is installed into existing sysroots at their next use.
pub const PACKAGES: &[&str] = &[
    "g++",
    "hipcc",
    "libamd-comgr-dev",
    "libamdhip64-dev",
    "libhsa-runtime-dev",
    "ocl-icd-opencl-dev",
    "rocminfo",
];

/// What only one toolchain's sysroot starts with.
pub fn packages_of(toolchain: Toolchain) -> &'static [&'static str] {
    match toolchain {
        Toolchain::Any => &["clinfo", "pocl-opencl-icd"],
        Toolchain::Rocm7 => &["librocprofiler-register-0-dev"],
    }
}

/// Mesa's drivers, and what the programs that share with them need. Each comes with a file or a program of its own.
pub const GRAPHICS_PACKAGES: &[(&str, &str)] = &[
    ("libegl-dev", "/usr/include/EGL/egl.h"),
    ("libegl-mesa0", "/usr/share/glvnd/egl_vendor.d/50_mesa.json"),
    ("libgl-dev", "/usr/include/GL/glx.h"),
    ("libvulkan-dev", "/usr/include/vulkan/vulkan.h"),
    ("mesa-vulkan-drivers", "/usr/share/doc/mesa-vulkan-drivers/copyright"),
    ("xvfb", "Xvfb"),
];

/// What the tests need besides, each with a file or a program that it provides. A pinned version is PyPI's.
pub const TEST_PACKAGES: &[(&str, &str)] = &[
    ("bubblewrap", "bwrap"),
    ("clinfo", "clinfo"),
    ("cmake", "cmake"),
    ("environment-modules", "/usr/share/modules/init/sh"),
    ("fish", "fish"),
    ("hipcc", "llvm-mc"),
    ("hipcc", "llvm-spirv"),
    ("make", "make"),
    ("nvidia-cuda-nvcc-cu12==12.9.86", "ptxas"),
    ("pkgconf", "pkg-config"),
    ("python3-pip", "pip3"),
    ("python3-venv", "python3"),
    ("ruff==0.17.8", "ruff"),
    ("tcsh", "tcsh"),
];

pub const PYPI_DIRECTORY: &str = "/opt/pypi";

/// A link to the directory of the LLVM that hipcc uses.
const LLVM_LINK: &str = "opt/llvm-bin";

/// LLVM's tools come first, so that `clang` and `llvm-mc` need no version in their names.
const PATH: &str = "/opt/llvm-bin:/usr/sbin:/usr/bin:/opt/pypi/bin:/opt/pypi/nvidia/cuda_nvcc/bin";

/// The top-level directories that are the sysroot's own. The host's others are visible inside.
const SYSTEM_DIRECTORIES: &[&str] =
    &["bin", "boot", "dev", "etc", "lib", "lib32", "lib64", "libx32", "opt", "proc", "sbin", "usr", "var"];

/// A file that each tool needs on the host, and the Debian package that holds it.
const HOST_TOOLS: &[(&str, &str)] = &[
    ("/usr/bin/bwrap", "bubblewrap"),
    ("/usr/bin/mmdebstrap", "mmdebstrap"),
    ("/usr/bin/newuidmap", "uidmap"),
    ("/usr/share/keyrings/debian-archive-keyring.gpg", "debian-archive-keyring"),
];

/// The host's apt settings that the sysroot needs to reach the same mirror, which may be a dated snapshot.
const APT_SETTINGS: &[&str] =
    &["Acquire::Check-Valid-Until", "Acquire::Check-Date", "Acquire::http::Proxy", "Acquire::https::Proxy"];

/// The host's users, and its certificates and settings for downloads.
const HOST_FILES: &[&str] = &["/etc/passwd", "/etc/group", "/etc/ssl/certs", "/etc/pip.conf"];

pub struct Sysroot {
    tree: PathBuf,
    suite: &'static str,
}

impl Sysroot {
    /// Opens the sysroot in `directory`, first making it and installing `packages` as far as needed.
    pub fn with_packages(directory: &Path, toolchain: Toolchain, packages: &[&str]) -> Result<Self> {
        install_host_tools()?;
        let suite = match toolchain {
            Toolchain::Any => TESTING,
            Toolchain::Rocm7 => UNSTABLE,
        };
        let sysroot = Self { tree: directory.join(suite), suite };
        let has_translator =
            sysroot.translator().is_ok_and(|package| sysroot.missing(&[&package]).is_empty());
        if !sysroot.missing(packages).is_empty() || !has_translator {
            fs::create_dir_all(directory)
                .with_context(|| format!("cannot create {}", directory.display()))?;
            let _lock = lock(&sysroot.tree.with_extension("lock"))?;
            if !sysroot.tree.exists() {
                sysroot.bootstrap()?;
            }
            sysroot.install(&sysroot.missing(packages))?;
            sysroot.link_llvm()?;
            sysroot.install(&sysroot.missing(&[&sysroot.translator()?]))?;
        }
        Ok(sysroot)
    }

    pub fn directory(&self) -> PathBuf {
        self.tree.with_file_name("")
    }

    /// Prepares to run `program` inside, in the current directory.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = self.bubblewrap();
        for directory in shared_directories()? {
            command.arg("--bind-try").arg(&directory).arg(&directory);
        }
        command.args(HOST_FILES.iter().flat_map(|path| ["--ro-bind-try", path, path]));
        share_nvidia_driver(&mut command)?;
        command.arg("--").arg(program);
        Ok(command)
    }

    fn bubblewrap(&self) -> Command {
        let mut command = Command::new("bwrap");
        command.arg("--bind").arg(&self.tree).arg("/");
        command.args(["--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc", "--die-with-parent"]);
        for file in ["/etc/hosts", "/etc/resolv.conf"] {
            command.args(["--ro-bind-try", file, file]);
        }
        // The sysroot has no other locale.
        command.args(["--setenv", "PATH", PATH, "--setenv", "LC_ALL", "C.UTF-8"]);
        command
    }

    /// An installation may have brought a newer hipcc, and another LLVM with it.
    fn link_llvm(&self) -> Result<()> {
        let directory = self.command("hipconfig")?.arg("--hipclangpath").read()?;
        let link = self.tree.join(LLVM_LINK);
        Command::new("ln").args(["-sfn", directory.trim()]).arg(link).run()
    }

    /// The package of Khronos' SPIR-V translator for hipcc's LLVM. Debian has none without a version in its name.
    fn translator(&self) -> Result<String> {
        let directory = fs::read_link(self.tree.join(LLVM_LINK))?;
        let version = directory.iter().find_map(|part| part.to_str()?.strip_prefix("llvm-"));
        Ok(format!("llvm-spirv-{}", version.context("hipcc's LLVM has no version in its path")?))
    }

    /// Lists the packages whose installation has finished.
    fn record(&self) -> PathBuf {
        self.tree.join("var/lib/clr-rs-packages")
    }

    fn recorded(&self) -> String {
        fs::read_to_string(self.record()).unwrap_or_default()
    }

    fn missing<'a>(&self, packages: &[&'a str]) -> Vec<&'a str> {
        let recorded = self.recorded();
        packages.iter().copied().filter(|package| !recorded.lines().any(|line| line == *package)).collect()
    }

    /// Makes a minimal tree under another name, so that an interrupted attempt is never taken for a sysroot.
    fn bootstrap(&self) -> Result<()> {
        step(format!(
            "Making a Debian {} sysroot with ROCm in {} (about 2 GB, once)",
            self.suite,
            self.tree.display()
        ));
        let partial = self.tree.with_extension("partial");
        workspace::recreate(&partial)?;

        let mut mmdebstrap = Command::new("mmdebstrap");
        mmdebstrap.args(["--variant=apt", "--include=fakeroot", "--format=tar", "--dpkgopt=force-unsafe-io"]);
        for setting in Command::new("apt-config").arg("dump").args(APT_SETTINGS).read()?.lines() {
            mmdebstrap.arg(format!("--aptopt={setting}"));
        }
        // Passing through an archive gives the files to the user, whichever ids mmdebstrap worked under.
        let mut packing = mmdebstrap
            .args([self.suite, "-"])
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start mmdebstrap")?;
        let archive = packing.stdout.take().context("mmdebstrap has no output")?;
        let mut tar = Command::new("tar");
        tar.args(["--extract", "--no-same-owner", "--exclude=./dev/*"]).current_dir(&partial);
        let unpacked = tar.stdin(archive).read();
        drop(tar);
        ensure!(packing.wait()?.success(), "mmdebstrap failed; run the same command again to retry");
        unpacked?;
        if self.suite == UNSTABLE {
            let apt = partial.join("etc/apt");
            let sources = fs::read_to_string(apt.join("sources.list"))?;
            let experimental = sources.replace(&format!(" {UNSTABLE} "), " experimental ");
            fs::write(apt.join("sources.list.d/experimental.list"), experimental)?;
            fs::write(apt.join("preferences.d/rocm"), EXPERIMENTAL_PINS)?;
        }
        Ok(fs::rename(partial, &self.tree)?)
    }

    fn install(&self, packages: &[&str]) -> Result<()> {
        if packages.is_empty() {
            return Ok(());
        }
        step(format!("Installing into {}: {}", self.tree.display(), packages.join(" ")));

        self.administer(&["apt-get", "update"])?;
        // Finish what an interrupted installation began. What dpkg cannot, `--fix-broken` does.
        if self.administer(&["dpkg", "--configure", "--pending"]).is_err() {
            step("Repairing an interrupted installation");
        }
        self.administer(&["apt-get", "install", "--yes", "--no-install-recommends", "--fix-broken"])?;
        let (wheels, mut debs): (Vec<_>, Vec<_>) =
            packages.iter().partition(|package| package.contains("=="));
        debs.extend((!wheels.is_empty()).then_some("python3-pip"));
        self.administer(&[&["apt-get", "install", "--yes", "--no-install-recommends"], &debs[..]].concat())?;
        self.administer(&["apt-get", "clean"])?;
        if !wheels.is_empty() {
            let mut pip = self.command("pip")?;
            pip.args([
                "install",
                "--no-deps",
                "--upgrade",
                "--root-user-action=ignore",
                "--target",
                PYPI_DIRECTORY,
            ]);
            pip.args(wheels).stdout(io::stderr()).read().context("`pip install` in the sysroot")?;
        }
        let record = self.recorded() + &packages.join("\n") + "\n";
        Ok(fs::write(self.record(), record)?)
    }

    /// Runs a package tool inside, as a pretended root whose files stay the user's.
    fn administer(&self, arguments: &[&str]) -> Result<()> {
        let mut command = self.bubblewrap();
        // Process ids of its own make fakeroot's daemon end with it, however that happens.
        command.args(["--unshare-pid", "--chdir", "/", "--", "fakeroot", arguments[0]]);
        if arguments[0] == "apt-get" {
            command.args(["-o", "APT::Sandbox::User=root"]);
        }
        command.args(&arguments[1..]).env_remove("TMPDIR").env_remove("LD_LIBRARY_PATH");
        command.env("FAKEROOTDONTTRYCHOWN", "1").env("DEBIAN_FRONTEND", "noninteractive");
        command
            .stdout(io::stderr())
            .read()
            .with_context(|| format!("`{}` in the sysroot", arguments.join(" ")))?;
        Ok(())
    }
}

/// NVIDIA's libraries must match the host's kernel driver, so the host's own are used inside.
fn share_nvidia_driver(bubblewrap: &mut Command) -> Result<()> {
    const INSIDE: &str = "/opt/nvidia";
    let known = Command::new("/sbin/ldconfig").arg("--print-cache").read()?;
    let is_driver =
        |name: &str| ["libcuda.so", "libnvidia-", "libdxcore.so"].iter().any(|stem| name.starts_with(stem));
    let libraries = known.lines().filter(|line| line.contains("x86-64") && is_driver(line.trim_start()));
    let files: Vec<_> = libraries.filter_map(|line| Some(Path::new(line.split_once(" => ")?.1))).collect();
    if files.is_empty() {
        return Ok(());
    }
    bubblewrap.args(["--tmpfs", INSIDE]);
    for file in files {
        bubblewrap
            .arg("--ro-bind-try")
            .arg(file)
            .arg(Path::new(INSIDE).join(file.file_name().unwrap_or_default()));
    }
    let inherited = env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
    let path = env::join_paths(inherited.iter().flat_map(env::split_paths).chain([INSIDE.into()]))?;
    bubblewrap.args(["--setenv", "LD_LIBRARY_PATH"]).arg(path);
    Ok(())
}

/// The host's directories that keep their paths inside, parents first.
fn shared_directories() -> Result<BTreeSet<PathBuf>> {
    let is_system = |path: &Path| SYSTEM_DIRECTORIES.iter().any(|name| path == Path::new("/").join(name));
    let mut directories = BTreeSet::new();
    for entry in fs::read_dir("/")? {
        let path = entry?.path();
        if path.is_dir() && !is_system(&path) {
            directories.insert(path);
        }
    }
    // These may lie under a system directory, as /var/lib/jenkins and /usr/src/app do.
    let needed = [workspace::root(), workspace::target()?, env::current_dir()?, env::temp_dir()];
    for path in needed.into_iter().chain(workspace::cache().ok()).chain(env::home_dir()) {
        let visible = directories.iter().any(|directory| path.starts_with(directory));
        if !visible && !is_system(&path) && path != Path::new("/") {
            directories.insert(path);
        }
    }
    Ok(directories)
}

/// Holds other callers back until the file is dropped or this process ends.
fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            step("Waiting for another process to finish setting up the sysroot");
            file.lock()?;
        }
        other => other?,
    }
    Ok(file)
}

fn install_host_tools() -> Result<()> {
    let missing = || -> Vec<_> {
        HOST_TOOLS.iter().filter(|(file, _)| !Path::new(file).exists()).map(|(_, package)| *package).collect()
    };
    if missing().is_empty() {
        return Ok(());
    }
    let cache = workspace::cache()?;
    fs::create_dir_all(&cache)?;
    let _lock = lock(&cache.join("host-tools.lock"))?;
    let packages = missing();
    if packages.is_empty() {
        return Ok(());
    }
    step(format!("Installing on this machine, with apt-get: {}", packages.join(" ")));
    // SAFETY: geteuid has no preconditions.
    let as_root = if unsafe { libc::geteuid() } == 0 { "env" } else { "sudo" };
    let apt_get = |arguments: &[&str]| {
        Command::new(as_root).arg("apt-get").args(arguments).stdout(io::stderr()).read().map(drop)
    };
    // An unrelated source that is out of reach must not stop us: `install` says if what we need is.
    apt_get(&["update"]).unwrap_or_else(|error| eprintln!("warning: {error:#}"));
    // The keyring may be present, yet older than the keys that sign the suite.
    let install = ["install", "--yes", "--no-install-recommends", "debian-archive-keyring"];
    apt_get(&[&install[..], &packages].concat())
        .with_context(|| format!("install ROCm 6.2 or later, or these packages: {}", packages.join(" ")))
}
