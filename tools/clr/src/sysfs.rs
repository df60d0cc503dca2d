//! `clr sysfs`: writes what AMD's driver would show of the software GPU in `/sys`, for `libsoftgpu-sysfs.so`.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, anyhow};
use softgpu_device::topology::{AMD_VENDOR_ID, FIRST_RENDER_MINOR, Topology, unique_id};
use softgpu_device::{Agent, Config, Device, Pool, Strictness};

use crate::layout;

#[derive(Hash)]
enum Entry {
    Text(String),
    Link(String),
    Directory,
}

/// By path below `/sys`.
type Tree = BTreeMap<String, Entry>;

/// Prints the directory that stands for `/`. Machines that look the same share one.
pub fn perform(out: &mut impl Write) -> Result<()> {
    let tree = describe(&topology()?);
    let mut hasher = DefaultHasher::new();
    tree.hash(&mut hasher);
    let name = format!("sysfs-{:016x}", hasher.finish());
    let root = layout::cached(&name, |root| write(&tree, &root.join("sys")))
        .context("cannot show the software GPU in /sys")?;
    Ok(out.write_all(root.as_os_str().as_encoded_bytes())?)
}

fn topology() -> Result<Topology> {
    let wanted = Config::from_environment().map_err(|cause| anyhow!(cause))?;
    // This process must leave the program's logs and findings alone.
    let mut config = Config { strictness: Strictness::Off, check: None, packet_log: None, ..wanted };
    let is_under_driver = config.engine == "kfd";
    if is_under_driver {
        config.engine = "cpu".into();
    }
    let device = Device::open(&config).map_err(|cause| anyhow!(cause))?;
    if is_under_driver {
        return Ok(Topology::of_card(device));
    }
    Ok(Topology { device, compute_units: device.properties.compute_units })
}

fn describe(topology: &Topology) -> Tree {
    const KFD: &str = "devices/virtual/kfd/kfd";
    let mut tree = Tree::from([
        ("class/kfd/kfd".into(), Entry::Link(format!("../../{KFD}"))),
        (format!("{KFD}/proc"), Entry::Directory),
        ("module/amdgpu/initstate".into(), Entry::Text("live\n".into())),
    ]);
    for (path, text) in topology.files() {
        tree.insert(format!("{KFD}/topology/{path}"), Entry::Text(text));
    }
    for gpu in 0..topology.device.gpus {
        add_card(&mut tree, topology.device, gpu);
    }
    tree
}

fn add_card(tree: &mut Tree, device: &Device, gpu: usize) {
    let agent = Agent::Gpu(gpu);
    let address = format!("0000:{:02x}:00.0", agent.node());
    let card = format!("devices/pci0000:00/{address}");
    let files = [
        ("vendor", format!("{AMD_VENDOR_ID:#06x}")),
        ("device", format!("{:#06x}", device.chip.device_id)),
        ("subsystem_vendor", format!("{AMD_VENDOR_ID:#06x}")),
        ("subsystem_device", format!("{:#06x}", device.chip.device_id)),
        ("revision", "0x00".into()),
        ("numa_node", "0".into()),
        ("unique_id", format!("{:016x}", unique_id(gpu))),
        ("product_name", device.chip.product_name(&device.properties.name)),
        ("mem_info_vram_total", device.pool_size(Pool::coarse(agent)).to_string()),
        // Each process has GPUs of its own.
        ("mem_info_vram_used", "0".into()),
    ];
    for (name, text) in files {
        tree.insert(format!("{card}/{name}"), Entry::Text(text + "\n"));
    }
    for node in [format!("card{gpu}"), format!("renderD{}", FIRST_RENDER_MINOR + gpu)] {
        tree.insert(format!("{card}/drm/{node}/device"), Entry::Link(format!("../../../{address}")));
        tree.insert(format!("class/drm/{node}"), Entry::Link(format!("../../{card}/drm/{node}")));
    }
}

fn write(tree: &Tree, root: &Path) -> io::Result<()> {
    for (path, entry) in tree {
        let path = root.join(path);
        fs::create_dir_all(path.with_file_name(""))?;
        match entry {
            Entry::Text(text) => {
                fs::write(&path, text)?;
                // Tools that set clocks or limits must fail, and not change what other processes read.
                let mut permissions = fs::metadata(&path)?.permissions();
                permissions.set_readonly(true);
                fs::set_permissions(path, permissions)?;
            }
            Entry::Link(target) => symlink(target, path)?,
            Entry::Directory => fs::create_dir(path)?,
        }
    }
    Ok(())
}
