//! Managed variables. For each, a code object has a pointer under the variable's name, which the runtime must set,
//! and the initial value under that name and `.managed`.

use std::sync::Arc;

use code_object::CodeObject;

use super::Module;
use crate::memory::Allocation;
use crate::{Command, Error, ErrorKind, Extent, MemoryCopy, Place, Result};

impl Module {
    /// Makes the module's code find the managed variable `name` at `address`. The module need not have it.
    pub fn bind_managed_variable(&self, name: &str, address: usize) -> Result<()> {
        match self.variable(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            // SAFETY: `address` outlives the copy.
            pointer => unsafe {
                self.copy(pointer?.address, &raw const address as usize, size_of::<usize>())
            },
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

    fn initialise(&self, name: &str, memory: &Arc<Allocation>, initial: &Allocation) -> Result<()> {
        if initial.size != 0 {
            // SAFETY: both ends are allocations.
            unsafe { self.copy(memory.address, initial.address, initial.size) }?;
        }
        self.bind_managed_variable(name, memory.address)
    }

    /// # Safety
    /// As for [`MemoryCopy::new`].
    unsafe fn copy(&self, to: usize, from: usize, size: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        let copy = unsafe { MemoryCopy::new(Place::linear(to), Place::linear(from), Extent::linear(size)) };
        let copy =
            copy.map_err(|error| Error::new(ErrorKind::BadImage, error).about("a managed variable"))?;
        let stream = self.device().utility_stream()?;
        stream.submit(Command::Copy(&copy)).and_then(|()| stream.synchronize())
    }
}
