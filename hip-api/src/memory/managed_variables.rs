//! The `__managed__` variables that programs register, for `__hipRegisterManagedVar`.

use std::ffi::CStr;
use std::sync::Arc;

use rocclr::memory::{AddressMap, Allocation, MemoryKind};
use rocclr::sync::{Mutex, rank};
use rocclr::{Module, Runtime};

use crate::prelude::*;

/// Those of one fat binary, by name. All devices share them.
#[derive(Default)]
pub(crate) struct ManagedVariables(Mutex<Vec<(String, Arc<Allocation>)>, { rank::MODULE }>);

impl ManagedVariables {
    /// Returns the variable's address.
    pub fn add(&self, name: &CStr, initial: &[u8], alignment: usize) -> Result<Address> {
        let memory = Hip::get()?.current_device().allocate_managed_variable(initial.len(), alignment)?;
        let address = memory.address;
        // SAFETY: the memory is new, is on the host, and is large enough.
        unsafe { std::ptr::copy_nonoverlapping(initial.as_ptr(), address as *mut u8, initial.len()) };
        self.0.lock().push((name.to_string_lossy().into(), memory));
        Ok(address)
    }

    pub fn bind(&self, module: &Module) -> rocclr::Result<()> {
        let variables = self.0.lock().clone();
        variables.iter().try_for_each(|(name, memory)| module.bind_managed_variable(name, memory.address))
    }

    /// For when their code is unregistered. The pages stay, since destructors that run later may still use them.
    pub fn release(&self) {
        for (_, memory) in self.0.lock().drain(..) {
            Runtime::running().iter().for_each(|runtime| _ = AddressMap::of(runtime).remove(&memory));
            std::mem::forget(memory);
        }
    }
}

/// Host code names a managed variable by the address of its memory.
pub(crate) fn managed_variable(address: Address) -> Result<Arc<Allocation>> {
    let is_it = |found: &Arc<Allocation>| {
        found.kind == MemoryKind::Managed && found.is_global && found.address == address
    };
    Ok(AddressMap::of(Runtime::get()?).find(address).filter(is_it).ok_or(hipErrorInvalidSymbol)?)
}
