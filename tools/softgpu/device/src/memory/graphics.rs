//! Importing the memory that graphics drivers export.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use softgpu_engine::DeviceMemory;

use super::region::{Backing, gpu_mask};
use super::{BAD_ARGUMENT, Origin, PAGE, Pool, Region};
use crate::os::FilePart;
use crate::{Agent, Device, Result, require, status_of};

/// Whose memory a file is, and so how images lie in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exporter {
    /// Mesa's llvmpipe, or lavapipe on top of it.
    Llvmpipe,
    Nvidia,
    Other,
}

/// Memory of the engine's own driver.
pub(super) struct EngineImport {
    memory: &'static dyn DeviceMemory,
    address: u64,
}

impl Drop for EngineImport {
    fn drop(&mut self) {
        self.memory.release_import(self.address);
    }
}

impl Device {
    /// Maps any file that can be mapped, as memory of the first GPU unless it is one of the device's own. An engine with
    /// memory of its own maps what its driver exports, and needs the `size_hint` for that.
    pub fn import_file(
        &self,
        file: &File,
        size_hint: u64,
        agents: &[Agent],
    ) -> Result<(Arc<Region>, Exporter)> {
        if let Some(memory) = self.engine.memory() {
            let address = memory.import(file, size_hint).map_err(status_of)?;
            let backing = Backing::EngineImport { _import: EngineImport { memory, address } };
            let region =
                Region::new(address, size_hint, Pool::coarse(Agent::Gpu(0)), Origin::Imported, backing);
            region.set_access(gpu_mask(agents));
            return Ok((self.insert_region(region), Exporter::Nvidia));
        }
        let descriptor = file.as_raw_fd();
        let name = fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default();
        let name = name.to_string_lossy();
        let details = fs::read_to_string(format!("/proc/self/fdinfo/{descriptor}")).unwrap_or_default();
        let (offset, exporter) = if name.contains("llvmpipe memory fd") {
            (start_of_opaque_memory(file)?, Exporter::Llvmpipe)
        } else if name.starts_with("/memfd:lp_dma_buf") || details.contains("exp_name:\tudmabuf") {
            (0, Exporter::Llvmpipe)
        } else {
            (0, Exporter::Other)
        };
        Ok((self.map_file(FilePart { file, offset }, u64::MAX, agents, Origin::Imported)?, exporter))
    }
}

/// Without `/dev/udmabuf`, lavapipe's files start with their size and the offset of the memory.
fn start_of_opaque_memory(file: &File) -> Result<u64> {
    let mut offset = [0; 8];
    file.read_exact_at(&mut offset, 8).map_err(|_| BAD_ARGUMENT)?;
    let offset = u64::from_ne_bytes(offset);
    require(offset.is_multiple_of(PAGE), BAD_ARGUMENT)?;
    Ok(offset)
}
