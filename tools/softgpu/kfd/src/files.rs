//! The paths that the driver answers for.

use std::fs::File;
use std::io::{Seek, Write};

use libc::{EIO, EISDIR, EMFILE, ENOENT, ENOTDIR};
use softgpu_device::memory_file;
use softgpu_device::topology::{FIRST_RENDER_MINOR, Topology};

use crate::driver::Driver;
use crate::{Result, require};

const TOPOLOGY: [&str; 2] = ["/sys/devices/virtual/kfd/kfd/topology", "/sys/class/kfd/kfd/topology"];

pub enum Entry {
    Node(&'static File),
    Text(String),
    Directory(Vec<String>),
}

/// `None` for a path that is not the driver's.
pub fn look_up(path: &str) -> Option<Result<Entry>> {
    let below = |root: &str| path.strip_prefix(root).filter(|rest| rest.is_empty() || rest.starts_with('/'));
    if path == "/dev/kfd" {
        return Some(node_entry(0));
    }
    if let Some(minor) = path.strip_prefix("/dev/dri/renderD") {
        return Some(minor.parse().map_err(|_| ENOENT).and_then(render_node));
    }
    if let Some(rest) = TOPOLOGY.into_iter().find_map(below) {
        return Some(topology_entry(rest.trim_matches('/')));
    }
    match below("/sys/module/amdgpu") {
        Some("") => Some(Ok(Entry::Directory(vec!["initstate".into()]))),
        Some("/initstate") => Some(Ok(Entry::Text("live\n".into()))),
        Some(_) => Some(Err(ENOENT)),
        // ROCr would also open a real NPU.
        None => below("/dev/accel").map(|_| Err(ENOENT)),
    }
}

/// `/dev/dri/renderD` with this number.
pub fn render_node(minor: usize) -> Result<Entry> {
    let gpu = minor.checked_sub(FIRST_RENDER_MINOR).ok_or(ENOENT)?;
    node_entry(gpu + 1)
}

fn node_entry(index: usize) -> Result<Entry> {
    let node = Driver::get()?.nodes.get(index).ok_or(ENOENT)?;
    Ok(Entry::Node(&node.file))
}

/// `path` is relative to the topology's directory.
fn topology_entry(path: &str) -> Result<Entry> {
    let mut files = Topology::of_card(Driver::get()?.device).files();
    if let Some(text) = files.remove(path) {
        return Ok(Entry::Text(text));
    }
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    let inside = files.keys().filter_map(|file| file.strip_prefix(&prefix)?.split('/').next());
    let mut names: Vec<_> = inside.map(str::to_owned).collect();
    names.dedup();
    require(!names.is_empty(), ENOENT)?;
    Ok(Entry::Directory(names))
}

impl Entry {
    pub fn open(self) -> Result<File> {
        match self {
            Self::Node(file) => file.try_clone().map_err(|_| EMFILE),
            Self::Text(text) => {
                let mut file = memory_file("sysfs", 0).map_err(|_| EMFILE)?;
                file.write_all(text.as_bytes()).and_then(|()| file.rewind()).map_err(|_| EIO)?;
                Ok(file)
            }
            Self::Directory(_) => Err(EISDIR),
        }
    }

    pub fn list(self) -> Result<Vec<String>> {
        match self {
            Self::Directory(names) => Ok(names),
            _ => Err(ENOTDIR),
        }
    }
}
