//! The paths that the driver answers for.

use std::fs::File;
use std::io::{Seek, Write};

use libc::{EIO, EISDIR, EMFILE, ENOENT, ENOTDIR};
use softgpu_device::memory_file;
use softgpu_device::topology::{FIRST_RENDER_MINOR, Topology};

use crate::Result;
use crate::driver::Driver;

const TOPOLOGY: [&str; 2] = ["/sys/devices/virtual/kfd/kfd/topology", "/sys/class/kfd/kfd/topology"];

pub enum Entry {
    Node(&'static File),
    Text(String),
    Directory(Vec<String>),
}

/// `None` for a path that is not the driver's.
pub fn look_up(path: &str) -> Option<Result<Entry>> {
    let below = |root: &str| path.strip_prefix(root).filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let node = |index: Option<usize>| {
        let nodes = &Driver::get()?.nodes;
        index.and_then(|index| nodes.get(index)).map(|node| Entry::Node(&node.file)).ok_or(ENOENT)
    };
    Some(if path == "/dev/kfd" {
        node(Some(0))
    } else if let Some(minor) = path.strip_prefix("/dev/dri/renderD") {
        let gpu =
            minor.parse::<u8>().ok().and_then(|minor| usize::from(minor).checked_sub(FIRST_RENDER_MINOR));
        node(gpu.map(|gpu| gpu + 1))
    } else if let Some(rest) = TOPOLOGY.into_iter().find_map(below) {
        Driver::get().and_then(|driver| topology_entry(driver, rest.trim_matches('/')).ok_or(ENOENT))
    } else if let Some(rest) = below("/sys/module/amdgpu") {
        match rest {
            "" => Ok(Entry::Directory(vec!["initstate".into()])),
            "/initstate" => Ok(Entry::Text("live\n".into())),
            _ => Err(ENOENT),
        }
    } else {
        // ROCr would also open a real NPU.
        below("/dev/accel").map(|_| Err(ENOENT))?
    })
}

/// `path` is relative to the topology's directory.
fn topology_entry(driver: &Driver, path: &str) -> Option<Entry> {
    let mut files = Topology::of_card(driver.device).files();
    if let Some(text) = files.remove(path) {
        return Some(Entry::Text(text));
    }
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    let inside = files.keys().filter_map(|file| file.strip_prefix(&prefix)?.split('/').next());
    let mut names: Vec<_> = inside.map(str::to_owned).collect();
    names.dedup();
    (!names.is_empty()).then_some(Entry::Directory(names))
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
