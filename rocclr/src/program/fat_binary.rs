use std::slice;
use std::sync::Arc;

use platform_pal::mapping::Mapping;

use super::Module;
use crate::sync::{Mutex, rank};
use crate::{Device, Error, ErrorKind, Result};

/// Device code that a program or library has linked in. It is not even read until a device needs it.
pub struct FatBinary {
    address: usize,
    /// `None` once unloaded.
    modules: Mutex<Option<Vec<Arc<Module>>>, { rank::FAT_BINARY }>,
}

impl FatBinary {
    /// # Safety
    /// What is mapped at `address` must not change until [`unload`](Self::unload).
    pub unsafe fn new(address: usize) -> Self {
        Self { address, modules: Mutex::new(Some(Vec::new())) }
    }

    /// Loads the device's code on first use, and then lets `prepare` finish it before any other thread sees it.
    pub fn module(
        &self,
        device: &'static Device,
        prepare: impl FnOnce(&Module) -> Result<()>,
    ) -> Result<Arc<Module>> {
        let mut modules = self.modules.lock();
        let modules = modules
            .as_mut()
            .ok_or_else(|| Error::new(ErrorKind::NotFound, "the fat binary was unregistered"))?;
        if let Some(module) = modules.iter().find(|module| module.device() == device) {
            return Ok(module.clone());
        }
        // SAFETY: the contract of `new`, and `unload` has not run.
        let (image, origin) = unsafe { image_at(self.address) }?;
        let module = Module::load(device, image, prepare).map_err(|error| error.about(origin))?;
        modules.push(module.clone());
        Ok(module)
    }

    pub fn unload(&self) {
        let modules = self.modules.lock().take();
        modules.into_iter().flatten().for_each(|module| module.unload());
    }
}

/// The image at an address that came with no length, and how to name it in a message. A damaged header cannot make
/// this read past the mapped memory.
///
/// # Safety
/// What is mapped at `address` must not change during `'a`.
pub unsafe fn image_at<'a>(address: usize) -> Result<(&'a [u8], String)> {
    let Mapping { readable, file } = Mapping::at(address)
        .map_err(|error| Error::new(ErrorKind::Internal, error).about("/proc/self/maps"))?;
    let origin = match file {
        Some(file) => format!("the device code in {}", file.display()),
        None => format!("the device code at {address:#x}"),
    };
    let prefix = |length| {
        // SAFETY: the bytes are mapped and readable, so not at 0, and the caller vouches that they stay so.
        (readable != 0 && length <= readable)
            .then(|| unsafe { slice::from_raw_parts(address as *const u8, length) })
    };
    let length = code_object::image_length(prefix).map_err(|error| Error::from(error).about(&origin))?;
    Ok((prefix(length).unwrap_or_default(), origin))
}
