//! clr-rs's entry among the system's OpenCL drivers. It is a file of our own, beside AMD's and the others'.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::layout::OPENCL_ENTRY;

pub const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";

pub fn entry() -> PathBuf {
    Path::new(SYSTEM_VENDORS).join(OPENCL_ENTRY)
}

/// The driver that the entry names, if there is one.
pub fn registered() -> Option<PathBuf> {
    Some(fs::read_to_string(entry()).ok()?.trim_end().into())
}

pub fn register(driver: &Path) -> Result<()> {
    let driver = driver.canonicalize()?;
    check_that_nobody_else_can_replace(&driver)?;
    write_entry(&driver).with_context(|| format!("cannot write {}, which needs root", entry().display()))
}

pub fn unregister() -> Result<()> {
    fs::remove_file(entry()).with_context(|| format!("cannot remove {}, which needs root", entry().display()))
}

/// Every user's OpenCL programs will load the driver, root's included.
fn check_that_nobody_else_can_replace(driver: &Path) -> Result<()> {
    // SAFETY: the call has no precondition.
    let user = unsafe { libc::geteuid() };
    let system = fs::metadata("/")?.uid();
    for path in driver.ancestors() {
        let status = fs::metadata(path)?;
        // In a sticky directory, such as /tmp, only an entry's owner can replace it.
        let is_open = status.mode() & libc::S_IWOTH != 0 && status.mode() & libc::S_ISVTX == 0;
        ensure!(
            [user, system].contains(&status.uid()) && !is_open,
            "another user can change {}, so its driver is not registered: use a --prefix such as /usr/local",
            path.display()
        );
    }
    Ok(())
}

fn write_entry(driver: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o755).create(SYSTEM_VENDORS)?;
    let mut draft = tempfile::NamedTempFile::new_in(SYSTEM_VENDORS)?;
    draft.write_all(&[driver.as_os_str().as_bytes(), b"\n"].concat())?;
    draft.as_file().set_permissions(Permissions::from_mode(0o644))?;
    draft.persist(entry())?;
    Ok(())
}
