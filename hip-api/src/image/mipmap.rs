//! Mipmapped arrays. HSA describes one level at a time, so each level is an array of its own.

use rocclr::Device;
use rocclr::graph::CaptureMode;

use super::array::{Array, ArrayHandle, Layout, wait_for_users};
use super::invalid;
use crate::handle::{Handle, object};
use crate::prelude::*;

/// Never empty. Each level has the handle that it was last given out under.
pub struct Mipmap(Vec<(Array, ArrayHandle)>);

object!(Mipmap, MipmappedArray, hipErrorInvalidHandle);
pub type MipmapHandle = Handle<Mipmap>;

impl Mipmap {
    pub(super) fn device(&self) -> &'static Device {
        self.0[0].0.image.device()
    }

    /// For a mipmap that a structure names, where a bad one is just a bad value.
    pub(super) fn levels_of(mipmap: hipMipmappedArray_t) -> Result<Vec<Array>> {
        let mipmap = MipmapHandle::from_bits(mipmap as usize).lock();
        Ok(mipmap
            .recode(hipErrorInvalidHandle, hipErrorInvalidValue)?
            .0
            .iter()
            .map(|level| level.0.clone())
            .collect())
    }
}

fn create(hip: &Hip, out: Out<MipmapHandle>, layout: Layout, levels: c_uint) -> Result<()> {
    out.required()?;
    CaptureMode::check_unsafe_call()?;
    let hipExtent { width, height, depth } = layout.extent;
    let longest = width.max(height).max(if layout.is_layered() { 0 } else { depth });
    let most = usize::BITS - longest.leading_zeros();
    if levels > most {
        return Err(invalid(format_args!("a side of {longest} elements has {most} levels, not {levels}")));
    }
    let level = |level: c_uint| {
        let halved = |size: usize| (size >> level).max(size.min(1));
        let depth = if layout.is_layered() { depth } else { halved(depth) };
        let layout =
            Layout { extent: hipExtent { width: halved(width), height: halved(height), depth }, ..layout };
        Ok((layout.allocate(hip.current_device())?, Handle::NULL))
    };
    out.set(Handle::new(Mipmap((0..levels.max(1)).map(level).collect::<Result<_>>()?))?)
}

#[entry]
pub fn hipMallocMipmappedArray(
    hip: &Hip,
    out: Out<MipmapHandle>,
    format: In<hipChannelFormatDesc>,
    extent: hipExtent,
    levels: c_uint,
    flags: c_uint,
) -> Result<()> {
    create(hip, out, Layout::from_runtime(&format, extent, flags)?, levels)
}

#[entry]
pub fn hipMipmappedArrayCreate(
    hip: &Hip,
    out: Out<MipmapHandle>,
    array: In<HIP_ARRAY3D_DESCRIPTOR>,
    levels: c_uint,
) -> Result<()> {
    create(hip, out, Layout::from_driver(array.get()?)?, levels)
}

fn free(mipmap: MipmapHandle) -> Result<()> {
    CaptureMode::check_unsafe_call()?;
    ensure(!mipmap.is_null(), hipErrorInvalidValue)?;
    let Mipmap(levels) = mipmap.remove().recode(hipErrorInvalidHandle, hipErrorContextIsDestroyed)?;
    // The program may have freed a level's handle itself.
    levels.iter().for_each(|(_, handle)| _ = handle.remove());
    wait_for_users(&levels[0].0.image)
}

#[entry]
pub fn hipFreeMipmappedArray(mipmap: MipmapHandle) -> Result<()> {
    free(mipmap)
}

#[entry]
pub fn hipMipmappedArrayDestroy(mipmap: MipmapHandle) -> Result<()> {
    free(mipmap)
}

fn level(out: Out<ArrayHandle>, mipmap: MipmapHandle, level: c_uint) -> Result<()> {
    out.required()?;
    let mut mipmap = mipmap.lock()?;
    let (array, handle) = mipmap.0.get_mut(level as usize).ok_or(hipErrorInvalidValue)?;
    if handle.lock().is_err() {
        *handle = Handle::new(array.clone())?;
    }
    out.set(*handle)
}

#[entry]
pub fn hipGetMipmappedArrayLevel(out: Out<ArrayHandle>, mipmap: MipmapHandle, index: c_uint) -> Result<()> {
    level(out, mipmap, index)
}

#[entry]
pub fn hipMipmappedArrayGetLevel(out: Out<ArrayHandle>, mipmap: MipmapHandle, index: c_uint) -> Result<()> {
    level(out, mipmap, index)
}
