//! Files that only their user can have written.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Refuses a file that another user can write to, or whose directory they can.
pub fn open(path: &Path) -> io::Result<File> {
    // SAFETY: the call has no precondition.
    let user = unsafe { libc::geteuid() };
    let is_private =
        |status: Metadata| status.uid() == user && status.mode() & (libc::S_IWGRP | libc::S_IWOTH) == 0;
    let file = File::open(path)?;
    let private = is_private(file.metadata()?) && is_private(fs::metadata(path.with_file_name("."))?);
    if private { Ok(file) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}
