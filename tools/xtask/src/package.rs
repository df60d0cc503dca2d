//! The forms in which clr-rs is handed out: a tarball, a .deb and a wheel.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::{Run, step};
use crate::rocm::Rocm;
use crate::workspace::{self, VERSION, template};
use crate::{dist, portable};

/// What packing needs besides `tar`, as in [`crate::sysroot::TEST_PACKAGES`].
pub const TOOLS: &[(&str, &str)] = &[("dpkg", "dpkg-deb"), ("python-wheel-common", "wheel")];

/// The packages of one build.
pub struct Packages {
    dist: PathBuf,
    /// The oldest that the build loads on.
    glibc: String,
    pub directory: PathBuf,
}

impl Packages {
    /// Those that users get. This builds everything a second time.
    pub fn for_release() -> Result<Self> {
        let directory = workspace::target()?.join("package");
        Ok(Self { dist: portable::build()?, glibc: portable::GLIBC.into(), directory })
    }

    /// Those of `target/dist` as it is, which the quick tests make do with.
    pub fn for_this_machine() -> Result<Self> {
        let glibc = Command::new("getconf").arg("GNU_LIBC_VERSION").read()?;
        let glibc = glibc.trim().trim_start_matches("glibc ").to_owned();
        Ok(Self { dist: dist::directory()?, glibc, directory: workspace::target()?.join("test-package") })
    }

    /// Makes all three, and returns them. `rocm` has the `TOOLS`.
    pub fn pack(&self, rocm: &Rocm) -> Result<[PathBuf; 3]> {
        step("Packaging");
        workspace::recreate(&self.directory)?;
        let tree = self.directory.join("tree");
        let packages = [self.tarball(&tree)?, self.deb(&tree, rocm)?, self.wheel(&tree, rocm)?];
        fs::remove_dir_all(tree)?;
        Ok(packages)
    }

    fn tarball(&self, tree: &Path) -> Result<PathBuf> {
        let name = format!("clr-rs-{VERSION}");
        workspace::recreate(tree)?;
        copy(&self.dist, &tree.join(&name))?;
        copy(&license(), &tree.join(&name).join("LICENSE"))?;
        make_public(tree)?;
        let file = self.directory.join(format!("{name}-x86_64-linux.tar.gz"));
        let mut tar = Command::new("tar");
        tar.args(["--create", "--gzip", "--owner=0", "--group=0", "--file"]).arg(&file);
        tar.arg("--directory").arg(tree).arg(name).run()?;
        Ok(file)
    }

    fn deb(&self, tree: &Path, rocm: &Rocm) -> Result<PathBuf> {
        workspace::recreate(tree)?;
        Command::new(self.dist.join("bin/clr")).args(["install", "--prefix"]).arg(tree.join("usr")).read()?;
        copy(&license(), &tree.join("usr/share/doc/clr-rs/copyright"))?;
        copy(&workspace::file("postrm"), &tree.join("DEBIAN/postrm"))?;
        fs::write(tree.join("DEBIAN/control"), template("control")?.replace("@GLIBC@", &self.glibc))?;
        make_public(tree)?;
        let file = self.directory.join(format!("clr-rs_{VERSION}_amd64.deb"));
        let mut dpkg = rocm.command("dpkg-deb")?;
        dpkg.args(["--root-owner-group", "-Zgzip", "-z6", "--build"]).arg(tree).arg(&file).read()?;
        Ok(file)
    }

    /// pip puts `scripts` into its prefix's `bin`, and `data` into the prefix itself.
    fn wheel(&self, tree: &Path, rocm: &Rocm) -> Result<PathBuf> {
        let name = format!("clr_rs-{VERSION}");
        let tag = format!("py3-none-manylinux_{}_x86_64", self.glibc.replace('.', "_"));
        let data = tree.join(format!("{name}.data"));
        let home = data.join("data/lib/clr-rs");
        workspace::recreate(tree)?;
        copy(&self.dist, &home)?;
        fs::rename(home.join("bin"), data.join("scripts"))?;
        // A wheel holds no symbolic links, and a copy would be a second runtime in a process that loads both
        // names. The linker follows these scripts, and clr's loader module never opens them.
        for (link, library) in dist::LINKS {
            fs::remove_file(home.join(link))?;
            fs::write(home.join(link), format!("INPUT({library})\n"))?;
        }

        let info = tree.join(format!("{name}.dist-info"));
        copy(&license(), &info.join("LICENSE"))?;
        fs::write(info.join("METADATA"), template("METADATA")?)?;
        let description =
            format!("Wheel-Version: 1.0\nGenerator: wheel\nRoot-Is-Purelib: false\nTag: {tag}\n");
        fs::write(info.join("WHEEL"), description)?;
        make_public(tree)?;
        rocm.command("wheel")?.arg("pack").arg(tree).arg("--dest-dir").arg(&self.directory).read()?;
        Ok(self.directory.join(format!("{name}-{tag}.whl")))
    }
}

fn license() -> PathBuf {
    workspace::root().join("LICENSE")
}

/// Copies a file or a tree, and makes the directories above it.
fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.with_file_name(""))?;
    Command::new("cp").args(["--recursive", "--no-dereference"]).arg(from).arg(to).run()
}

/// Whatever the umask was.
fn make_public(tree: &Path) -> Result<()> {
    Command::new("chmod").args(["--recursive", "u=rwX,go=rX"]).arg(tree).run()
}

/// Installs the checkout's last commit as a user would from its URL, and returns the program.
pub fn install_from_git() -> Result<PathBuf> {
    step("Installing the last commit with `cargo install --git`");
    let url = format!("file://{}", workspace::root().display());
    let root = workspace::target()?.join("installed-from-git");
    workspace::cargo(&["install", "--git", &url, "--root"]).arg(&root).run()?;
    Ok(root.join("bin/clr"))
}
