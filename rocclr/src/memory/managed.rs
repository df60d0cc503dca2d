//! Managed memory: host pages that the driver migrates or, where it cannot, pinned ones that stay put.

use std::sync::Arc;

use platform_pal::hsa::{Advice, SvmRange};
use platform_pal::pages::{PAGE, Pages};

use super::{Allocation, Backing, Grain, MemoryKind};
use crate::device::no_memory;
use crate::{Device, Error, Extent, Place, Result, Runtime};

impl Backing for Pages {}

impl Device {
    /// Allocates memory that the CPU and every GPU know by one address. `size` is not 0.
    pub fn allocate_managed(&'static self, size: usize) -> Result<Arc<Allocation>> {
        self.managed(size, PAGE)?.publish()
    }

    /// Managed memory for a global variable, which goes with its code.
    pub fn allocate_managed_variable(
        &'static self,
        size: usize,
        alignment: usize,
    ) -> Result<Arc<Allocation>> {
        Allocation { is_global: true, ..self.managed(size.max(1), alignment.max(PAGE))? }.publish()
    }

    pub(super) fn managed(&'static self, size: usize, alignment: usize) -> Result<Allocation> {
        let runtime = Runtime::get()?;
        let padded = size.saturating_add(alignment - PAGE);
        let allocation = if runtime.hsa.has_svm() {
            let pages = Pages::new(padded).map_err(|error| no_memory(size, &error))?;
            let address = pages.address().next_multiple_of(alignment);
            let range = SvmRange { hsa: runtime.hsa, address, size };
            for agent in runtime.agents() {
                range.advise(Advice::Accessible(agent)).map_err(|error| no_memory(size, &error))?;
            }
            Allocation::new(MemoryKind::Managed, self, address, size, pages)
        } else {
            let block = self.host_block(padded, Grain::Fine)?;
            let address = block.address().next_multiple_of(alignment);
            Allocation::new(MemoryKind::Managed, self, address, size, block)
        };
        Ok(Allocation { grain: Grain::Fine, ..allocation })
    }
}

/// The program's own pages, which it keeps.
struct Borrowed;

impl Backing for Borrowed {}

impl Allocation {
    /// An unlisted allocation that stands for a box of pageable memory, on a machine whose GPUs reach all of that.
    #[cold]
    pub(crate) fn pageable(place: Place, extent: Extent) -> Result<Arc<Self>> {
        let runtime = Runtime::get()?;
        let address = place.address;
        let size = place.span(extent).filter(|_| runtime.hsa.has_pageable_access());
        let size = size
            .ok_or_else(|| Error::invalid(format_args!("{address:#x} is not memory that a GPU can reach")))?;
        let allocation = Self::new(MemoryKind::Managed, runtime.devices()[0], address, size, Borrowed);
        Ok(Arc::new(Self { grain: Grain::Fine, ..allocation }))
    }
}
