//! Where the libraries are, relative to this program.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

/// The tree that `cargo xtask dist` builds, wherever it has been moved to.
pub struct Layout {
    pub root: PathBuf,
}

impl Layout {
    pub fn find() -> Result<Self> {
        let this = env::current_exe().context("cannot find the clr program itself")?;
        let layout = Self { root: this.ancestors().nth(2).unwrap_or(&this).to_owned() };
        ensure!(
            layout.auditor().exists(),
            "clr-rs's libraries are not in {}; `cargo xtask dist` builds a complete tree",
            layout.runtime().display()
        );
        Ok(layout)
    }

    /// The directory of the HIP, hipRTC and OpenCL libraries.
    pub fn runtime(&self) -> PathBuf {
        self.root.join("lib")
    }

    /// The directory of the software GPU's HSA library.
    pub fn software_gpu(&self) -> PathBuf {
        self.root.join("lib/softgpu")
    }

    pub fn auditor(&self) -> PathBuf {
        self.root.join("lib/libclr-audit.so")
    }

    pub fn opencl_vendors(&self) -> PathBuf {
        self.root.join("etc/OpenCL/vendors")
    }
}
