//! Arrays, and the textures and surfaces through which kernels reach them.

mod array;
mod copy;
mod driver;
mod format;
mod mipmap;
mod object;
mod reference;

pub use array::*;
pub use copy::*;
pub use driver::*;
pub use format::hipCreateChannelDesc;
pub use mipmap::*;
pub use object::*;
pub use reference::*;
use rocclr::Device;

use crate::handle::Object;
use crate::prelude::*;

impl Hip {
    /// Refuses a current device that has no images.
    fn need_images(&self) -> Result<()> {
        Ok(self.current_device().image_limits().map(drop)?)
    }
}

/// Destroys all that an idle device has.
pub(crate) fn reset(device: &Device) {
    reference::forget_bindings(device);
    object::destroy_all(device);
    Mipmap::table().remove_where(|mipmap| mipmap.device() == device);
    Array::table().remove_where(|array| array.image.device() == device);
}

fn invalid(cause: impl std::fmt::Display) -> HipError {
    rocclr::Error::invalid(cause).into()
}

fn not_supported(cause: impl std::fmt::Display) -> HipError {
    rocclr::Error::new(rocclr::ErrorKind::NotSupported, cause).into()
}
