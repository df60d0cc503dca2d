//! Where the libraries are, relative to this program.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use platform_pal::private;

/// The tree without `bin`, in a `clr` that `cargo install` built. Otherwise it is empty.
static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libraries.tar"));

/// Where an installation's tree is, under its prefix.
pub const HOME: &str = "lib/clr-rs";

/// The name of clr-rs's file among those that OpenCL's loader reads.
pub const OPENCL_ENTRY: &str = "clr-rs.icd";

/// The tree that `cargo xtask dist` builds, wherever it has been moved to.
pub struct Layout {
    pub root: PathBuf,
}

impl Layout {
    pub fn at(root: &Path) -> Option<Self> {
        Some(Self { root: root.to_owned() }).filter(|layout| layout.auditor().exists())
    }

    pub fn find() -> Result<Self> {
        let this = env::current_exe().context("cannot find the clr program itself")?;
        let root = this.ancestors().nth(2).unwrap_or(&this);
        if let Some(layout) = Self::at(root) {
            return Ok(layout);
        }
        if !Self::is_embedded() {
            // pip puts the program itself where `clr install` puts a link to it.
            return Self::at(&root.join(HOME)).with_context(|| {
                format!(
                    "clr-rs's libraries are not in {}; use the clr that `cargo xtask dist` builds",
                    root.join("lib").display()
                )
            });
        }
        let name = concat!("libraries-", env!("LIBRARIES_HASH"));
        let root = cached(name, |root| tar::Archive::new(EMBEDDED).unpack(root))?;
        Self::at(&root).with_context(|| format!("{} is incomplete: delete it", root.display()))
    }

    /// Whether this program carries the libraries, and unpacks them for its user alone.
    pub fn is_embedded() -> bool {
        !EMBEDDED.is_empty()
    }

    /// The directory of the HIP, hipRTC and OpenCL libraries.
    pub fn runtime(&self) -> PathBuf {
        self.root.join("lib")
    }

    /// The directory of the software GPU's HSA library.
    pub fn software_gpu(&self) -> PathBuf {
        self.root.join("lib/softgpu")
    }

    /// The directory of the emulated kernel driver.
    pub fn kernel_driver(&self) -> PathBuf {
        self.root.join("lib/kfd")
    }

    /// The directory of the libraries that show the software GPU in `/sys` and to graphics drivers.
    pub fn sysfs(&self) -> PathBuf {
        self.root.join("lib/sysfs")
    }

    pub fn auditor(&self) -> PathBuf {
        self.root.join("lib/libclr-audit.so")
    }

    pub fn pkg_config(&self) -> PathBuf {
        self.root.join("lib/pkgconfig")
    }

    pub fn opencl_driver(&self) -> PathBuf {
        self.runtime().join("libamdocl64.so")
    }

    pub fn opencl_vendors(&self) -> PathBuf {
        self.root.join("etc/OpenCL/vendors")
    }
}

/// A directory in the user's cache, which `fill` makes if it is not there.
pub fn cached(name: &str, fill: impl FnOnce(&Path) -> io::Result<()>) -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("no cache directory: set HOME or XDG_CACHE_HOME")?;
    let root = cache.join("clr-rs").join(name);
    if !root.exists() {
        create(&root, fill).with_context(|| format!("cannot make {}", root.display()))?;
    }
    private::open(&root)
        .with_context(|| format!("others can write to {}, so it is not loaded", root.display()))?;
    Ok(root)
}

/// Works aside and renames, as several processes may start at once.
fn create(root: &Path, fill: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let parent = root.with_file_name("");
    DirBuilder::new().recursive(true).mode(0o700).create(&parent)?;
    let aside = tempfile::tempdir_in(parent)?;
    let tree = aside.path().join("tree");
    DirBuilder::new().mode(0o700).create(&tree)?;
    fill(&tree)?;
    match fs::rename(tree, root) {
        Err(_) if root.exists() => Ok(()),
        result => result,
    }
}
