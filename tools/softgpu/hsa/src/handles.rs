//! Handles of the things that never change: agents and pools. Each is a tag and an index, never a pointer.

use hsa_sys::*;
use softgpu_device::{Agent, Pool, Result, Signal};

use crate::runtime::Runtime;

const AGENT: u64 = 0x4147_0000;
const POOL: u64 = 0x504f_0000;

pub fn agent_handle(agent: Agent) -> hsa_agent_t {
    hsa_agent_t { handle: AGENT + u64::from(agent.node()) * 0x100 }
}

pub fn pool_handle(pool: Pool) -> hsa_amd_memory_pool_t {
    hsa_amd_memory_pool_t { handle: POOL + u64::from(pool.owner.node()) * 0x100 + pool.grain as u64 * 0x10 }
}

impl Runtime {
    pub fn agent(&self, handle: hsa_agent_t) -> Result<Agent> {
        self.agents().find(|&agent| agent_handle(agent) == handle).ok_or(HSA_STATUS_ERROR_INVALID_AGENT)
    }

    pub fn gpu(&self, handle: hsa_agent_t) -> Result<usize> {
        self.agent(handle)?.gpu().ok_or(HSA_STATUS_ERROR_INVALID_AGENT)
    }

    pub fn agent_list(&self, handles: &[hsa_agent_t]) -> Result<Vec<Agent>> {
        handles.iter().map(|&handle| self.agent(handle)).collect()
    }

    pub fn pool(&self, handle: hsa_amd_memory_pool_t) -> Result<Pool> {
        let mut pools = self.agents().flat_map(|agent| self.pools(agent));
        pools.find(|&pool| pool_handle(pool) == handle).ok_or(HSA_STATUS_ERROR_INVALID_MEMORY_POOL)
    }

    /// A region is a pool under the core specification's name.
    pub fn region(&self, region: hsa_region_t) -> Result<Pool> {
        self.pool(hsa_amd_memory_pool_t { handle: region.handle })
            .map_err(|_| HSA_STATUS_ERROR_INVALID_REGION)
    }

    pub fn signal_list(&self, handles: &[hsa_signal_t]) -> Result<Vec<&'static Signal>> {
        handles.iter().map(|signal| self.signal(signal.handle)).collect()
    }
}
