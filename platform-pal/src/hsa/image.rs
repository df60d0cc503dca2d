//! Descriptors of images and samplers. A handle is the address of the words that the hardware reads.

use hsa_sys::*;

use super::{Agent, Result, call};

/// What a GPU can do with a format. A format that it cannot read is unsupported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capability {
    pub read: bool,
    pub write: bool,
    /// Both in one kernel.
    pub read_write: bool,
}

impl Agent {
    /// ROCr indexes a table with the format, unchecked, so it must be one that the header names.
    pub fn image_capability(
        self,
        geometry: hsa_ext_image_geometry_t,
        format: hsa_ext_image_format_t,
    ) -> Result<Capability> {
        let mut mask = 0;
        // SAFETY: both pointers are to live values.
        unsafe { call!(self.hsa, hsa_ext_image_get_capability(self.raw, geometry, &format, &mut mask)) }?;
        Ok(Capability {
            read: mask & HSA_EXT_IMAGE_CAPABILITY_READ_ONLY != 0,
            write: mask & HSA_EXT_IMAGE_CAPABILITY_WRITE_ONLY != 0,
            read_write: mask & HSA_EXT_IMAGE_CAPABILITY_READ_WRITE != 0,
        })
    }

    /// The size and alignment of an image in the GPU's own layout.
    pub fn tiled_image_layout(self, image: &hsa_ext_image_descriptor_t) -> Result<hsa_ext_image_data_info_t> {
        let (mut layout, access) = (hsa_ext_image_data_info_t::default(), self.image_access(image)?);
        // SAFETY: both pointers are to live values.
        unsafe { call!(self.hsa, hsa_ext_image_data_get_info(self.raw, image, access, &mut layout)) }?;
        Ok(layout)
    }

    fn image_access(self, image: &hsa_ext_image_descriptor_t) -> Result<hsa_access_permission_t> {
        let writable = self.image_capability(image.geometry, image.format)?.write;
        Ok(if writable { HSA_ACCESS_PERMISSION_RW } else { HSA_ACCESS_PERMISSION_RO })
    }
}

/// Describes texels that it does not own.
#[derive(Debug)]
pub struct ImageDescriptor {
    agent: Agent,
    raw: hsa_ext_image_t,
}

impl ImageDescriptor {
    /// The image is stored as rows if it has a `row_pitch`, and otherwise in the GPU's own layout.
    pub fn new(
        agent: Agent,
        image: &hsa_ext_image_descriptor_t,
        data: usize,
        row_pitch: Option<usize>,
    ) -> Result<Self> {
        let (mut raw, access) = (hsa_ext_image_t { handle: 0 }, agent.image_access(image)?);
        // SAFETY: the pointers are to live values, and the data is not touched.
        unsafe {
            match row_pitch {
                None => call!(agent.hsa, hsa_ext_image_create(agent.raw, image, data as _, access, &mut raw)),
                Some(pitch) => call!(
                    agent.hsa,
                    hsa_ext_image_create_with_layout(
                        agent.raw,
                        image,
                        data as _,
                        access,
                        HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR,
                        pitch,
                        0,
                        &mut raw
                    )
                ),
            }
        }?;
        Ok(Self { agent, raw })
    }

    pub fn handle(&self) -> usize {
        self.raw.handle as usize
    }

    /// The hardware's eight words, and four for the device library.
    pub fn words(&self) -> [u32; 12] {
        // SAFETY: the handle is the address of these words, which the CPU may read.
        unsafe { (self.handle() as *const [u32; 12]).read() }
    }
}

impl Drop for ImageDescriptor {
    fn drop(&mut self) {
        // SAFETY: we own the handle, and whoever hands it to the GPU keeps it until that work completes.
        unsafe { (self.agent.hsa.api.hsa_ext_image_destroy)(self.agent.raw, self.raw) };
    }
}

#[derive(Debug)]
pub struct SamplerDescriptor {
    agent: Agent,
    raw: hsa_ext_sampler_t,
}

impl SamplerDescriptor {
    /// Addressing modes that differ between the axes need ROCr 6.4.
    pub fn new(agent: Agent, sampler: &hsa_ext_sampler_descriptor_v2_t) -> Result<Self> {
        let hsa_ext_sampler_descriptor_v2_t { coordinate_mode, filter_mode, address_modes } = *sampler;
        let alike =
            hsa_ext_sampler_descriptor_t { coordinate_mode, filter_mode, address_mode: address_modes[0] };
        let mut raw = hsa_ext_sampler_t { handle: 0 };
        // SAFETY: the pointers are to live values.
        unsafe {
            match address_modes == [alike.address_mode; 3] {
                true => call!(agent.hsa, hsa_ext_sampler_create(agent.raw, &alike, &mut raw)),
                false => call!(agent.hsa, hsa_ext_sampler_create_v2(agent.raw, sampler, &mut raw)),
            }
        }?;
        Ok(Self { agent, raw })
    }

    pub fn handle(&self) -> usize {
        self.raw.handle as usize
    }

    pub fn words(&self) -> [u32; 8] {
        // SAFETY: the handle is the address of these words, which the CPU may read.
        unsafe { (self.handle() as *const [u32; 8]).read() }
    }
}

impl Drop for SamplerDescriptor {
    fn drop(&mut self) {
        // SAFETY: we own the handle, and whoever hands it to the GPU keeps it until that work completes.
        unsafe { (self.agent.hsa.api.hsa_ext_sampler_destroy)(self.agent.raw, self.raw) };
    }
}
