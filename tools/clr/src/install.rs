//! `clr install` and `clr uninstall`.
//!
//! Everything goes into `PREFIX/lib/clr-rs`, where the loader does not look, so AMD's libraries are neither
//! replaced nor shadowed. Outside that directory there are only links into it, and on request an entry
//! for OpenCL's loader.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap_complete::Shell;

use crate::layout::{HOME, Layout};
use crate::{completions, registration};

/// Each shell's completion script: its link under the prefix, and its file under `HOME`.
const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/clr", "share/clr.bash"),
    (Shell::Fish, "share/fish/vendor_completions.d/clr.fish", "share/clr.fish"),
    (Shell::Zsh, "share/zsh/site-functions/_clr", "share/clr.zsh"),
];

const PKG_CONFIG_FILES: [&str; 3] = ["clr-rs-hip5.pc", "clr-rs-hip6.pc", "clr-rs-hip7.pc"];

#[derive(clap::Args)]
#[group(required = true)]
pub struct Places {
    /// Such as ~/.local or /usr/local
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath, value_parser = PathBufValueParser::new().try_map(absolute_prefix))]
    prefix: Option<PathBuf>,
    /// The driver's entry in /etc/OpenCL/vendors, through which every OpenCL program finds it. Needs root
    #[arg(long)]
    opencl: bool,
}

impl Places {
    /// `clr` is the command line that the completion scripts describe.
    pub fn install(&self, clr: &clap::Command, out: &mut impl Write) -> Result<()> {
        // As with install(1), everyone can read the result: sudo would pass on its caller's stricter mask.
        // SAFETY: the call has no precondition.
        unsafe { libc::umask(0o022) };
        let mut layout = Layout::find()?;
        if let Some(prefix) = &self.prefix {
            check_that_nothing_is_in_the_way(prefix)?;
            copy_and_link(&layout, prefix, clr)
                .with_context(|| format!("cannot install into {}", prefix.display()))?;
            layout.root = prefix.join(HOME);
            let program = prefix.join("bin/clr");
            writeln!(
                out,
                "Installed {}, with its libraries in {}.",
                program.display(),
                layout.root.display()
            )?;
            let bin = prefix.join("bin");
            if !env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|entry| entry == bin) {
                writeln!(out, "To run it as `clr`, add {} to PATH.", bin.display())?;
            }
        }
        if self.opencl {
            ensure!(
                layout.root.join("bin").exists() || !Layout::is_embedded(),
                "this clr keeps its libraries in your cache, where other users cannot read them: add --prefix"
            );
            registration::register(&layout.opencl_driver())?;
            writeln!(out, "Registered the OpenCL driver in {}.", registration::entry().display())?;
        }
        Ok(writeln!(out, "`clr uninstall` with the same flags undoes this.")?)
    }

    pub fn uninstall(&self, out: &mut impl Write) -> Result<()> {
        let registered = registration::registered();
        let mut unregisters = self.opencl;
        match &self.prefix {
            Some(prefix) => {
                check_that_pip_has_not_installed(prefix)?;
                ensure!(is_installed(prefix), "clr-rs is not installed in {}", prefix.display());
                let home = prefix.join(HOME).canonicalize()?;
                unregisters |= registered.as_ref().is_some_and(|driver| driver.starts_with(home));
            }
            None => ensure!(registered.is_some(), "the OpenCL driver is not registered"),
        }
        if unregisters && registered.is_some() {
            registration::unregister()?;
            writeln!(out, "Removed {}.", registration::entry().display())?;
        }
        if let Some(prefix) = &self.prefix {
            remove(prefix).with_context(|| format!("cannot uninstall from {}", prefix.display()))?;
            writeln!(out, "Removed clr-rs from {}.", prefix.display())?;
        }
        Ok(())
    }
}

fn absolute_prefix(prefix: PathBuf) -> Result<PathBuf> {
    // As in `--prefix=~/.local`. A directory named `~` is dangerous to remove.
    ensure!(!prefix.starts_with("~"), "the shell has not expanded the ~: write $HOME");
    Ok(path::absolute(prefix)?)
}

fn is_installed(prefix: &Path) -> bool {
    Layout::at(&prefix.join(HOME)).is_some()
}

/// pip keeps the program outside the tree.
fn check_that_pip_has_not_installed(prefix: &Path) -> Result<()> {
    let is_pips = is_installed(prefix) && !prefix.join(HOME).join("bin/clr").exists();
    ensure!(!is_pips, "pip has installed clr-rs in {}: use `pip uninstall clr-rs`", prefix.display());
    Ok(())
}

/// pip leaves such a tree when it uninstalls.
fn holds_only_directories(path: &Path) -> bool {
    let Ok(mut entries) = fs::read_dir(path) else { return false };
    !path.is_symlink() && entries.all(|entry| entry.is_ok_and(|entry| holds_only_directories(&entry.path())))
}

fn check_that_nothing_is_in_the_way(prefix: &Path) -> Result<()> {
    let foreign = |path: &Path| format!("{} exists and is not clr-rs's; nothing was changed", path.display());
    let home = prefix.join(HOME);
    check_that_pip_has_not_installed(prefix)?;
    ensure!(!exists(&home) || is_installed(prefix) || holds_only_directories(&home), foreign(&home));
    for link in links(prefix) {
        ensure!(!exists(&link.path) || link.is_made(), foreign(&link.path));
    }
    Ok(())
}

struct Link {
    path: PathBuf,
    /// Relative, so that the prefix can be moved or packaged.
    target: PathBuf,
}

impl Link {
    /// From `path` under the prefix, to `file` under `HOME`.
    fn new(prefix: &Path, path: &str, file: &str) -> Self {
        let up = "../".repeat(path.matches('/').count());
        Self { path: prefix.join(path), target: Path::new(&up).join(HOME).join(file) }
    }

    fn is_made(&self) -> bool {
        fs::read_link(&self.path).is_ok_and(|found| found == self.target)
    }
}

/// CMake needs none, since it looks in `PREFIX/lib/NAME/cmake`.
fn links(prefix: &Path) -> Vec<Link> {
    let mut links = vec![Link::new(prefix, "bin/clr", "bin/clr")];
    links.extend(COMPLETIONS.map(|(_, link, file)| Link::new(prefix, link, file)));
    links.extend(PKG_CONFIG_FILES.map(|name| Link::new(prefix, &format!("share/pkgconfig/{name}"), name)));
    links
}

fn copy_and_link(source: &Layout, prefix: &Path, clr: &clap::Command) -> io::Result<()> {
    // The tree is made aside and swapped in, so a failure leaves an earlier installation working, and the
    // source may be that very installation.
    fs::create_dir_all(prefix.join("lib"))?;
    let aside = tempfile::Builder::new().prefix(".clr-rs").tempdir_in(prefix.join("lib"))?;
    let new = aside.path().join("new");
    for directory in ["bin", "share"] {
        fs::create_dir_all(new.join(directory))?;
    }
    copy_file(&env::current_exe()?, &new.join("bin/clr"))?;
    for directory in ["cmake", "etc", "include", "lib"] {
        copy_tree(&source.root.join(directory), &new.join(directory))?;
    }
    // A link's directory and `HOME` are both two levels under the prefix, so the path is right whether or not
    // pkg-config follows the link. Its releases differ in that.
    for name in PKG_CONFIG_FILES {
        let text = fs::read_to_string(source.pkg_config().join(name))?;
        fs::write(
            new.join(name),
            text.replace("${pcfiledir}/../..", &format!("${{pcfiledir}}/../../{HOME}")),
        )?;
    }
    for (shell, _, file) in COMPLETIONS {
        fs::write(new.join(file), completions::script(shell, clr))?;
    }
    let home = prefix.join(HOME);
    if exists(&home) {
        fs::rename(&home, aside.path().join("old"))?;
    }
    fs::rename(new, home)?;
    for link in links(prefix).iter().filter(|link| !link.is_made()) {
        fs::create_dir_all(link.path.with_file_name(""))?;
        symlink(&link.target, &link.path)?;
    }
    Ok(())
}

fn remove(prefix: &Path) -> io::Result<()> {
    for link in links(prefix).into_iter().filter(Link::is_made) {
        fs::remove_file(link.path)?;
    }
    fs::remove_dir_all(prefix.join(HOME))
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        let copy = to.join(entry.file_name());
        if kind.is_symlink() {
            symlink(fs::read_link(entry.path())?, copy)?;
        } else if kind.is_dir() {
            copy_tree(&entry.path(), &copy)?;
        } else {
            copy_file(&entry.path(), &copy)?;
        }
    }
    Ok(())
}

/// The source may have been built or unpacked for one user alone.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    let is_executable = fs::metadata(from)?.mode() & libc::S_IXUSR != 0;
    fs::set_permissions(to, Permissions::from_mode(if is_executable { 0o755 } else { 0o644 }))
}

/// True of a dangling link too.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
