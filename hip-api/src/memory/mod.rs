//! Memory: allocating it, asking about it, copying and filling it.

mod allocate;
mod copy;
mod description;
mod fill;
mod pitched;
mod query;

pub use allocate::*;
pub use copy::*;
pub(crate) use description::*;
pub use fill::*;
pub use pitched::*;
pub use query::*;

use crate::prelude::*;

/// Whether a call returns before its work is done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Completion {
    Queued,
    Awaited,
}

impl Hip {
    /// The allocation that holds `address`.
    pub(crate) fn allocation(&self, address: Address) -> Result<std::sync::Arc<rocclr::memory::Allocation>> {
        Ok(self.runtime.memory.find(address).ok_or(hipErrorInvalidValue)?)
    }
}
