//! Shared virtual memory: the process's own pages, which the driver maps to GPUs and migrates.

use hsa_sys::*;

use super::signal::dependencies;
use super::{Agent, Grain, Hsa, Result, Signal, call};

#[derive(Clone, Copy, Debug)]
pub enum Advice {
    ReadMostly(bool),
    Prefer(Option<Agent>),
    /// The agent may touch the pages, which may then migrate to it.
    Accessible(Agent),
    /// The agent may touch the pages wherever they are.
    AccessibleInPlace(Agent),
    Coarse(bool),
}

/// The whole pages that a range touches.
#[derive(Clone, Copy, Debug)]
pub struct SvmRange {
    pub hsa: &'static Hsa,
    pub address: usize,
    pub size: usize,
}

impl SvmRange {
    pub fn advise(self, advice: Advice) -> Result<()> {
        let (attribute, value) = match advice {
            Advice::ReadMostly(on) => (HSA_AMD_SVM_ATTRIB_READ_MOSTLY, on.into()),
            Advice::Prefer(agent) => {
                (HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION, agent.map_or(0, |agent| agent.raw.handle))
            }
            Advice::Accessible(agent) => (HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, agent.raw.handle),
            Advice::AccessibleInPlace(agent) => {
                (HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE, agent.raw.handle)
            }
            Advice::Coarse(true) => {
                (HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED.into())
            }
            Advice::Coarse(false) => {
                (HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, HSA_AMD_SVM_GLOBAL_FLAG_FINE_GRAINED.into())
            }
        };
        let mut pair = hsa_amd_svm_attribute_pair_t { attribute: attribute.into(), value };
        // SAFETY: the list has one entry, and the driver checks the range.
        unsafe { call!(self.hsa, hsa_amd_svm_attributes_set(self.address as _, self.size, &mut pair, 1)) }
    }

    pub fn is_read_mostly(self) -> Result<bool> {
        Ok(self.query(HSA_AMD_SVM_ATTRIB_READ_MOSTLY, 0)?.value != 0)
    }

    /// `None` unless all the pages agree, as in the other queries.
    pub fn preferred(self) -> Result<Option<Agent>> {
        self.location(HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION)
    }

    pub fn last_prefetch(self) -> Result<Option<Agent>> {
        self.location(HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION)
    }

    pub fn grain(self) -> Result<Option<Grain>> {
        Ok(match self.query(HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, 0)?.value as u32 {
            HSA_AMD_SVM_GLOBAL_FLAG_FINE_GRAINED => Some(Grain::Fine),
            HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED => Some(Grain::Coarse),
            _ => None,
        })
    }

    pub fn is_accessible_in_place(self, agent: Agent) -> Result<bool> {
        // This answer comes back in place of the question.
        let answer = self.query(HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, agent.raw.handle)?.attribute;
        Ok(answer == HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE.into())
    }

    /// Starts once `after` is 0, and then takes `done` from 1 to 0.
    ///
    /// # Safety
    /// The signals must live until it completes.
    pub unsafe fn prefetch(self, to: Agent, after: Option<&Signal>, done: &Signal) -> Result<()> {
        let (count, list) = dependencies(after);
        // SAFETY: the list has `count` signals, and the caller keeps them.
        unsafe {
            call!(
                self.hsa,
                hsa_amd_svm_prefetch_async(self.address as _, self.size, to.raw, count, list, done.raw)
            )
        }
    }

    fn location(self, attribute: hsa_amd_svm_attribute_t) -> Result<Option<Agent>> {
        let handle = self.query(attribute, 0)?.value;
        Ok((handle != 0).then_some(Agent { hsa: self.hsa, raw: hsa_agent_t { handle } }))
    }

    fn query(self, attribute: hsa_amd_svm_attribute_t, value: u64) -> Result<hsa_amd_svm_attribute_pair_t> {
        let mut pair = hsa_amd_svm_attribute_pair_t { attribute: attribute.into(), value };
        // Without SVM no range has any attribute, and ROCr may abort if it is asked for one.
        if !self.hsa.has_svm() {
            return Ok(pair);
        }
        // SAFETY: the list has one entry, and the driver checks the range.
        unsafe { call!(self.hsa, hsa_amd_svm_attributes_get(self.address as _, self.size, &mut pair, 1)) }?;
        Ok(pair)
    }
}
