//! Memory that is cached as the program asks, on machines whose pools differ. It is never more cached than that: a program
//! that polls such memory would read stale values, or hang.

use platform_pal::hsa::{Block, Grain, Physical, Pool};
use platform_pal::pages::PAGE;

use crate::device::{Device, allocate_from, no_memory};
use crate::error::{Error, ErrorKind, Result};

impl Device {
    /// One try at device memory, with no attempt to make room.
    pub(super) fn block_if_room(&self, size: usize, grain: Grain) -> Result<Block> {
        let pools = &self.pools;
        let block = match (grain, pools.fine, pools.uncached) {
            (Grain::Coarse, ..) => allocate_from(size, || pools.coarse.allocate(size))?,
            (Grain::Uncached, _, Some(pool)) | (Grain::Fine | Grain::Kernarg, Some(pool), _) => {
                allocate_from(size, || pool.allocate(size))?
            }
            // gfx1200 and gfx1201 have no such pool. ROCr before 7.0 ignores the flag, so we ask what we got.
            (Grain::Uncached, ..) => {
                let block = allocate_from(size, || pools.device(grain).allocate_uncached(size))?;
                let info = self.runtime().hsa.pointer_info(block.address());
                if info.is_none_or(|info| info.grain != Grain::Uncached) {
                    let cause =
                        format_args!("this ROCr has no uncached memory for {self:?}; that needs ROCm 7");
                    return Err(Error::new(ErrorKind::NotSupported, cause));
                }
                block
            }
            // ROCr hides the fine-grained pool of a card on PCIe, and gives the same memory for a flag.
            (Grain::Fine | Grain::Kernarg, ..) => allocate_from(size, || pools.coarse.allocate_fine(size))?,
        };
        self.open_to_owner(block)
    }

    /// An APU with no memory of its own has to be given access to the host's.
    pub(super) fn open_to_owner(&self, block: Block) -> Result<Block> {
        if self.pools.coarse.owner() != self.agent() {
            block.allow(&[self.agent()])?;
        }
        Ok(block)
    }

    /// One try at coarse-grained memory with no address.
    pub(crate) fn physical_memory_if_room(&self, size: usize) -> Result<Physical> {
        Physical::new(self.pools.coarse, size).map_err(|error| no_memory(size, &error))
    }

    pub(super) fn uncached_physical_memory_if_room(&self, size: usize) -> Result<Physical> {
        let physical = match self.pools.uncached {
            Some(pool) => Physical::new(pool, size),
            None => {
                // Nothing tells how memory with no address is cached, so an allocation stands in.
                self.block_if_room(PAGE, Grain::Uncached)?;
                Physical::uncached(self.pools.coarse, size)
            }
        };
        physical.map_err(|error| no_memory(size, &error))
    }

    /// The pool of the nearest CPU that has memory of this grain.
    pub(super) fn host_pool(&self, grain: Grain) -> Result<Pool> {
        // The extended-scope pool is uncached only for a GPU that has one itself. The kernarg pool is for any.
        if grain == Grain::Uncached && self.pools.uncached.is_some() {
            for pool in self.host_agent().pools()? {
                if pool.grain()? == Some(Grain::Uncached) {
                    return Ok(pool);
                }
            }
        }
        Ok(self.pools.host(grain))
    }
}
