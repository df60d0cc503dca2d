//! Managed variables. For each, a code object has a pointer under the variable's name, which the runtime must set,
//! and the initial value under that name and `.managed`.

use std::sync::Arc;

use code_object::CodeObject;

use super::Module;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::Allocation;

impl Module {
    /// Makes the module's code find the managed variable `name` at `address`. The module need not have it.
    pub fn bind_managed_variable(&self, name: &str, address: usize) -> Result<()> {
        match self.variable(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            // SAFETY: `address` outlives the copy.
            pointer => unsafe { self.copy(&*pointer?, &raw const address as usize, size_of::<usize>()) },
        }
    }

    /// Gives each managed variable memory of the module's own, which [`variable`](Self::variable) then finds.
    pub fn allocate_managed_variables(&self) -> Result<()> {
        for symbol in CodeObject::parse(self.elf())?.dynamic_symbols()? {
            let Some(name) = symbol.name.strip_suffix(".managed") else { continue };
            let initial = self.variable(symbol.name)?;
            // No more can have been asked for than the initial value has.
            let alignment = 1 << symbol.address.trailing_zeros().min(16);
            let memory = self.device().allocate_managed_variable(initial.size, alignment)?;
            let bound = self.initialise(name, &memory, &initial);
            self.replace_variable(name, memory);
            bound?;
        }
        Ok(())
    }

    /// Gives it the managed variables that `owner`, the same code on another device, has allocated.
    pub fn share_managed_variables(&self, owner: &Self) -> Result<()> {
        for symbol in CodeObject::parse(self.elf())?.dynamic_symbols()? {
            let Some(name) = symbol.name.strip_suffix(".managed") else { continue };
            let memory = owner.variable(name)?;
            self.bind_managed_variable(name, memory.address)?;
            self.replace_variable(name, memory);
        }
        Ok(())
    }

    fn initialise(&self, name: &str, memory: &Arc<Allocation>, initial: &Allocation) -> Result<()> {
        if initial.size != 0 {
            // SAFETY: the source is a whole allocation.
            unsafe { self.copy(memory, initial.address, initial.size) }?;
        }
        self.bind_managed_variable(name, memory.address)
    }

    /// # Safety
    /// `from` must be readable for `size` bytes, by the CPU or by the module's GPU.
    unsafe fn copy(&self, to: &Allocation, from: usize, size: usize) -> Result<()> {
        if size > to.size {
            let cause = format_args!("a managed variable has {} bytes where {size} are needed", to.size);
            return Err(Error::new(ErrorKind::BadImage, cause));
        }
        let runtime = self.device().runtime();
        // SAFETY: the allocation has room, and the caller vouches for the source.
        unsafe { runtime.hsa.copy_now(to.address, from, size) }?;
        runtime.note_outside_writes();
        Ok(())
    }
}
