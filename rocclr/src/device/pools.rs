//! The memory pools that a GPU uses.

use std::fmt::Display;

use platform_pal::hsa::{self, Agent, Block, Grain, Pool, if_known};

use crate::error::{Error, ErrorKind, Result};

/// Where a machine lacks a kind of pool, the nearest kind stands in.
pub struct Pools {
    pub coarse: Pool,
    /// What the size of its allocations and mappings is a multiple of.
    pub granule: usize,
    pub fine: Option<Pool>,
    pub uncached: Option<Pool>,
    pub group: Pool,
    pub host_fine: Pool,
    pub host_coarse: Pool,
    pub kernarg: Pool,
}

impl Pools {
    pub(super) fn find(gpu: Agent, cpus: &[Agent]) -> Result<Self> {
        let missing = |what| Error::new(ErrorKind::NotSupported, format_args!("it has no pool of {what}"));
        let own = graded(gpu)?;
        let mut group = None;
        for &(pool, _) in &own {
            group = group.or(pool.is_group()?.then_some(pool));
        }
        let mut nodes = Vec::new();
        for cpu in cpus {
            let pools = graded(*cpu)?;
            // A NUMA node may have no memory.
            if let Some(fine) = of_grain(&pools, Grain::Fine) {
                let distance = if_known(fine.link_from(gpu))?.map_or(u32::MAX, |link| link.numa_distance);
                nodes.push((distance, fine, pools));
            }
        }
        let nearest = nodes.into_iter().min_by_key(|(distance, ..)| *distance);
        let (_, host_fine, host) = nearest.ok_or_else(|| missing("host memory"))?;
        let host_coarse = of_grain(&host, Grain::Coarse).unwrap_or(host_fine);
        let coarse = of_grain(&own, Grain::Coarse).unwrap_or(host_coarse);
        Ok(Self {
            coarse,
            granule: coarse.granule()?,
            fine: of_grain(&own, Grain::Fine),
            uncached: of_grain(&own, Grain::Uncached),
            group: group.ok_or_else(|| missing("local memory"))?,
            host_fine,
            host_coarse,
            kernarg: of_grain(&host, Grain::Kernarg).unwrap_or(host_fine),
        })
    }

    pub fn device(&self, grain: Grain) -> Pool {
        match grain {
            Grain::Coarse => None,
            Grain::Fine | Grain::Kernarg => self.fine,
            Grain::Uncached => self.uncached.or(self.fine),
        }
        .unwrap_or(self.coarse)
    }

    pub fn host(&self, grain: Grain) -> Pool {
        match grain {
            Grain::Coarse => self.host_coarse,
            Grain::Fine => self.host_fine,
            Grain::Uncached | Grain::Kernarg => self.kernarg,
        }
    }
}

fn graded(agent: Agent) -> Result<Vec<(Pool, Option<Grain>)>> {
    agent.pools()?.into_iter().map(|pool| Ok((pool, pool.grain()?))).collect()
}

fn of_grain(pools: &[(Pool, Option<Grain>)], grain: Grain) -> Option<Pool> {
    pools.iter().find(|(_, found)| *found == Some(grain)).map(|&(pool, _)| pool)
}

/// Runs one of a pool's allocating calls for `size` bytes.
pub(crate) fn allocate_from(size: usize, allocate: impl FnOnce() -> hsa::Result<Block>) -> Result<Block> {
    // HSA rounds the size up without checking for overflow.
    if size > isize::MAX as usize {
        return Err(no_memory(size, &"no pool is that large"));
    }
    allocate().map_err(|error| no_memory(size, &error))
}

pub(crate) fn no_memory(size: usize, cause: &dyn Display) -> Error {
    Error::new(ErrorKind::OutOfMemory, format_args!("cannot allocate {size} bytes: {cause}"))
}
