//! What HSA reports when a GPU stops.

use std::ffi::c_void;

use hsa_sys::*;

use super::{Agent, Hsa, Result, call};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// A queue met a bad packet, an illegal instruction or a trap. Its signals will never fire.
    #[error("{description}")]
    Queue { status: hsa_status_t, description: String },
    #[error("memory access fault at address {address:#x}: {}", reason(*reasons))]
    Memory { address: u64, reasons: u32 },
    #[error("the GPU was reset")]
    Reset,
}

fn reason(mask: u32) -> &'static str {
    let reasons = [
        (HSA_AMD_MEMORY_FAULT_READ_ONLY, "write to a read-only page"),
        (HSA_AMD_MEMORY_FAULT_NX, "the page is not executable"),
        (HSA_AMD_MEMORY_FAULT_DRAMECC | HSA_AMD_MEMORY_FAULT_SRAMECC, "ECC failure"),
        (HSA_AMD_MEMORY_FAULT_HANG, "the GPU hung"),
        (HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT | HSA_AMD_MEMORY_FAULT_HOST_ONLY, "not mapped to this GPU"),
    ];
    reasons.into_iter().find(|(bits, _)| mask & bits != 0).map_or("cause unknown", |(_, text)| text)
}

type OnFault = Box<dyn Fn(Agent, Fault) + Send + Sync>;

struct Listener {
    hsa: &'static Hsa,
    on_fault: OnFault,
}

impl Hsa {
    /// Routes page faults and resets to `on_fault`. With no handler, ROCr aborts the process.
    pub fn handle_faults(&'static self, on_fault: OnFault) -> Result<()> {
        let listener = Box::into_raw(Box::new(Listener { hsa: self, on_fault }));
        // SAFETY: the listener is never freed.
        unsafe { call!(self, hsa_amd_register_system_event_handler(Some(handle), listener.cast())) }
    }
}

unsafe extern "C" fn handle(event: *const hsa_amd_event_t, listener: *mut c_void) -> hsa_status_t {
    // SAFETY: this is the pointer that we registered.
    let Listener { hsa, on_fault } = unsafe { &*listener.cast::<Listener>() };
    // SAFETY: HSA passes a valid event, whose type says which member is set.
    let (agent, fault) = unsafe {
        let details = (*event).__bindgen_anon_1;
        match (*event).event_type {
            HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
                let fault = details.memory_fault;
                (
                    fault.agent,
                    Fault::Memory { address: fault.virtual_address, reasons: fault.fault_reason_mask },
                )
            }
            HSA_AMD_GPU_HW_EXCEPTION_EVENT => (details.hw_exception.agent, Fault::Reset),
            _ => return HSA_STATUS_ERROR,
        }
    };
    let handled = crate::ffi::guard(|| on_fault(Agent { hsa, raw: agent }, fault));
    handled.map_or(HSA_STATUS_ERROR, |()| HSA_STATUS_SUCCESS)
}
