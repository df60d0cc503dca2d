//! Managed memory: host pages that the driver migrates or, where it cannot, pinned ones that stay put.

use std::sync::Arc;

use platform_pal::hsa::{Advice, Agent, SvmRange};
use platform_pal::pages::Pages;

use super::{Allocation, Backing, Grain, MemoryKind};
use crate::stream::Fence;
use crate::{Device, Error, ErrorKind, Result, Runtime, Stream};

impl Backing for Pages {}

const PAGE: usize = 4096;

impl Device {
    /// Allocates memory that the CPU and every GPU know by one address. `size` is not 0.
    pub fn allocate_managed(&'static self, size: usize, alignment: usize) -> Result<Arc<Allocation>> {
        let (runtime, alignment) = (Runtime::get()?, alignment.max(PAGE));
        let padded = size.saturating_add(alignment - PAGE);
        let allocation = if runtime.hsa.has_svm() {
            let pages = Pages::new(padded).map_err(|error| {
                Error::new(ErrorKind::OutOfMemory, format_args!("cannot map {size} bytes: {error}"))
            })?;
            let address = pages.address().next_multiple_of(alignment);
            let range = SvmRange { hsa: runtime.hsa, address, size };
            runtime.agents().into_iter().try_for_each(|agent| range.advise(Advice::Accessible(agent)))?;
            Allocation::new(MemoryKind::Managed, self, address, size, pages)
        } else {
            let block = self.host_block(padded, Grain::Fine)?;
            Allocation::new(
                MemoryKind::Managed,
                self,
                block.address().next_multiple_of(alignment),
                size,
                block,
            )
        };
        Allocation { grain: Grain::Fine, ..allocation }.publish()
    }
}

impl Stream {
    /// Migrates pages to `to`, in stream order.
    pub fn prefetch(self, range: SvmRange, to: Agent) -> Result<()> {
        let start = move |after: Option<&Fence>, done: &Fence| {
            // SAFETY: the timeline keeps both signals.
            Ok(unsafe { range.prefetch(to, after.map(Fence::signal), done.signal()) }?)
        };
        self.encode(|encoder| encoder.external(start)).map(drop)
    }
}
