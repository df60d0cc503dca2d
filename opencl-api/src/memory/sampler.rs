//! Sampler objects.

use rocclr::image::{Addressing, Sampling};

use crate::context::Context;
use crate::prelude::*;

pub struct Sampler {
    pub context: Shared<Context>,
    normalized: cl_bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
    properties: Vec<u64>,
    /// For each of the context's devices that has images.
    descriptors: Vec<Option<rocclr::image::Sampler>>,
}

impl Kind for Sampler {
    const INVALID: cl_int = CL_INVALID_SAMPLER;

    fn pool() -> &'static Pool<Self> {
        static POOL: Pool<Sampler> = Pool::new();
        &POOL
    }

    fn end(self, _: Outgoing<Self>) {
        self.context.retire(self.descriptors);
    }
}

impl Sampler {
    fn create(
        context: &Object<Context>,
        modes: [cl_uint; 3],
        properties: Vec<u64>,
    ) -> Result<Outgoing<Self>> {
        ensure(context.devices.iter().any(|device| device.has_images()), CL_INVALID_OPERATION)?;
        let [normalized, addressing, filter] = modes;
        let outside = match (addressing, normalized) {
            (CL_ADDRESS_NONE, _) => Addressing::Undefined,
            (CL_ADDRESS_CLAMP_TO_EDGE, _) => Addressing::Edge,
            (CL_ADDRESS_CLAMP, _) => Addressing::Border,
            (CL_ADDRESS_REPEAT, _) => Addressing::Repeat,
            (CL_ADDRESS_MIRRORED_REPEAT, _) => Addressing::Mirror,
            _ => return Err(CL_INVALID_VALUE.into()),
        };
        ensure(
            normalized <= CL_TRUE && matches!(filter, CL_FILTER_NEAREST | CL_FILTER_LINEAR),
            CL_INVALID_VALUE,
        )?;
        let sampling = Sampling {
            normalized: normalized == CL_TRUE,
            linear: filter == CL_FILTER_LINEAR,
            addressing: [outside; 3],
        };
        let descriptors = context.devices.iter().map(|device| {
            device.has_images().then(|| rocclr::image::Sampler::new(device.gpu, sampling)).transpose()
        });
        let descriptors = descriptors.collect::<rocclr::Result<_>>()?;
        Outgoing::new(Self {
            context: context.share(),
            normalized,
            addressing,
            filter,
            properties,
            descriptors,
        })
    }

    /// The kernel argument for the device at this place in the context.
    pub fn argument(&self, position: usize) -> Result<usize> {
        Ok(self.descriptors[position].as_ref().ok_or(CL_INVALID_OPERATION)?.handle())
    }
}

pub fn clCreateSampler(
    context: Handle<Context>,
    normalized: cl_bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
) -> Result<Outgoing<Sampler>> {
    Sampler::create(context.get()?, [normalized, addressing, filter], Vec::new())
}

pub fn clCreateSamplerWithProperties(
    context: Handle<Context>,
    properties: Properties,
) -> Result<Outgoing<Sampler>> {
    const NAMES: [cl_sampler_info; 3] =
        [CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE];
    let context = context.get()?;
    let properties = properties.read(CL_INVALID_VALUE)?;
    let mut modes = [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST];
    for &[name, value] in properties.as_chunks().0 {
        let position = NAMES.iter().position(|&known| name == known.into()).ok_or(CL_INVALID_VALUE)?;
        modes[position] = value.try_into().map_err(|_| CL_INVALID_VALUE)?;
    }
    Sampler::create(context, modes, properties)
}

pub fn clGetSamplerInfo(sampler: Handle<Sampler>, name: cl_sampler_info) -> Result<Info> {
    let sampler = sampler.get()?;
    Ok(match name {
        CL_SAMPLER_REFERENCE_COUNT => sampler.reference_count().into(),
        CL_SAMPLER_CONTEXT => sampler.context.handle().into(),
        CL_SAMPLER_NORMALIZED_COORDS => sampler.normalized.into(),
        CL_SAMPLER_ADDRESSING_MODE => sampler.addressing.into(),
        CL_SAMPLER_FILTER_MODE => sampler.filter.into(),
        CL_SAMPLER_PROPERTIES => Info::list(sampler.properties.iter().copied()),
        _ => return Err(CL_INVALID_VALUE.into()),
    })
}
