//! `clr install` and `clr uninstall`.
//!
//! Everything goes into `PREFIX/lib/clr-rs`, where the loader does not look, so AMD's libraries are neither
//! replaced nor shadowed. Outside that directory there are only links into it.

use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap_complete::Shell;

use crate::layout::Layout;

const HOME: &str = "lib/clr-rs";

/// Each shell's completion script: its link under the prefix, and its file under `HOME`.
const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/clr", "share/clr.bash"),
    (Shell::Fish, "share/fish/vendor_completions.d/clr.fish", "share/clr.fish"),
    (Shell::Zsh, "share/zsh/site-functions/_clr", "share/clr.zsh"),
];

#[derive(clap::Args)]
pub struct Prefix {
    /// Such as ~/.local or /usr/local
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    prefix: PathBuf,
}

impl Prefix {
    pub fn install(&self, out: &mut impl Write) -> Result<()> {
        let prefix = path::absolute(&self.prefix)?;
        let source = Layout::find()?;
        let home = prefix.join(HOME);
        let foreign =
            |path: &Path| format!("{} exists and is not clr-rs's; nothing was changed", path.display());
        ensure!(!exists(&home) || Layout::at(&home).is_some(), foreign(&home));
        for (link, target) in links(&prefix) {
            ensure!(
                !exists(&link) || fs::read_link(&link).is_ok_and(|found| found == target),
                foreign(&link)
            );
        }
        copy_and_link(&source, &prefix)
            .with_context(|| format!("cannot install into {}", prefix.display()))?;
        writeln!(
            out,
            "Installed {}, with its libraries in {}.",
            prefix.join("bin/clr").display(),
            home.display()
        )?;
        Ok(writeln!(out, "`clr uninstall` with the same --prefix removes both.")?)
    }

    pub fn uninstall(&self, out: &mut impl Write) -> Result<()> {
        let prefix = path::absolute(&self.prefix)?;
        ensure!(Layout::at(&prefix.join(HOME)).is_some(), "clr-rs is not installed in {}", prefix.display());
        remove(&prefix).with_context(|| format!("cannot uninstall from {}", prefix.display()))?;
        Ok(writeln!(out, "Removed clr-rs from {}.", prefix.display())?)
    }
}

/// Each link and its target, which is relative so that the prefix can be moved or packaged.
fn links(prefix: &Path) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let pairs = COMPLETIONS.map(|(_, link, file)| (link, file)).into_iter().chain([("bin/clr", "bin/clr")]);
    pairs.map(|(link, file)| {
        (prefix.join(link), Path::new(&"../".repeat(link.matches('/').count())).join(HOME).join(file))
    })
}

fn copy_and_link(source: &Layout, prefix: &Path) -> io::Result<()> {
    // The tree is made aside and swapped in, so a failure leaves an earlier installation working, and the
    // source may be that very installation.
    fs::create_dir_all(prefix.join("lib"))?;
    let aside = tempfile::Builder::new().prefix(".clr-rs").tempdir_in(prefix.join("lib"))?;
    let new = aside.path().join("new");
    for directory in ["bin", "share"] {
        fs::create_dir_all(new.join(directory))?;
    }
    fs::copy(env::current_exe()?, new.join("bin/clr"))?;
    for directory in ["lib", "etc"].into_iter().filter(|directory| source.root.join(directory).exists()) {
        copy_tree(&source.root.join(directory), &new.join(directory))?;
    }
    for (shell, _, file) in COMPLETIONS {
        fs::write(new.join(file), crate::completions(shell))?;
    }
    let home = prefix.join(HOME);
    if exists(&home) {
        fs::rename(&home, aside.path().join("old"))?;
    }
    fs::rename(new, home)?;
    for (link, target) in links(prefix).filter(|(link, _)| !exists(link)) {
        fs::create_dir_all(link.with_file_name(""))?;
        symlink(target, link)?;
    }
    Ok(())
}

fn remove(prefix: &Path) -> io::Result<()> {
    for (link, _) in
        links(prefix).filter(|(link, target)| fs::read_link(link).is_ok_and(|found| found == *target))
    {
        fs::remove_file(link)?;
    }
    fs::remove_dir_all(prefix.join(HOME))
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, copy) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_symlink() {
            symlink(fs::read_link(entry.path())?, copy)?;
        } else if kind.is_dir() {
            copy_tree(&entry.path(), &copy)?;
        } else {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}

/// True of a dangling link too.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
