//! Memory that NVIDIA's Vulkan driver has exported.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::Mutex;

use softgpu_engine::{Error, Result};

use crate::card::Card;
use crate::driver::{ExternalRange, ExternalSource, Handle, call};

/// By the address that each is mapped at.
#[derive(Default)]
pub struct Imports(Mutex<BTreeMap<u64, Handle>>);

impl Imports {
    pub fn add(&self, card: &Card, file: &File, size: u64) -> Result<u64> {
        let file = file.try_clone().map_err(|error| Error::Failed(error.to_string()))?;
        let source = ExternalSource::opaque_file(file.as_raw_fd(), size);
        let range = ExternalRange::first_bytes(size);
        let driver = card.enter();
        let mut memory = Handle::NULL;
        let mut address = 0;
        // SAFETY: the pointers are to live values of the right types.
        unsafe {
            call!(driver, cuImportExternalMemory(&mut memory, &source))?;
            // The driver has taken it.
            _ = file.into_raw_fd();
            if let Err(error) = call!(driver, cuExternalMemoryGetMappedBuffer(&mut address, memory, &range)) {
                _ = (driver.cuDestroyExternalMemory)(memory);
                return Err(error.into());
            }
        }
        self.0.lock().unwrap().insert(address, memory);
        Ok(address)
    }

    /// The driver has only `cuMemFree` for this, which waits for running kernels.
    pub fn remove(&self, card: &Card, address: u64) {
        let Some(memory) = self.0.lock().unwrap().remove(&address) else { return };
        let driver = card.enter();
        // SAFETY: both are ours, and are released once.
        unsafe {
            _ = (driver.cuMemFree_v2)(address);
            _ = (driver.cuDestroyExternalMemory)(memory);
        }
    }
}
