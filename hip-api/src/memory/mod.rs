//! Memory: allocating it, asking about it, copying and filling it.

mod allocate;
mod attributes;
mod batch;
mod copy;
mod description;
mod fill;
mod location;
mod managed;
mod managed_variables;
mod pitched;
mod pool;
mod pool_sharing;
mod query;
mod sharing;
mod value;
mod virtual_memory;

pub use allocate::*;
pub use attributes::*;
pub use batch::*;
pub use copy::*;
pub(crate) use description::*;
pub use fill::*;
pub use location::*;
pub use managed::*;
pub(crate) use managed_variables::*;
pub use pitched::*;
pub use pool::*;
pub use pool_sharing::*;
pub use query::*;
pub use sharing::*;
pub use value::*;
pub use virtual_memory::*;

use crate::prelude::*;

/// Whether a call returns before its work is done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Completion {
    Queued,
    Awaited,
}

impl Completion {
    /// A synchronous call cannot be captured, even one that would not have made the host wait.
    #[inline]
    fn check_capturable(self, stream: rocclr::Stream) -> rocclr::Result<()> {
        if self == Self::Awaited { stream.check_not_capturing() } else { Ok(()) }
    }
}

impl Hip {
    /// The allocation that holds `address`.
    pub(crate) fn allocation(&self, address: Address) -> Result<std::sync::Arc<rocclr::memory::Allocation>> {
        Ok(self.identify(address).ok_or(hipErrorInvalidValue)?)
    }

    /// `None` is pageable memory. Another library's memory is an allocation too.
    #[inline]
    pub(crate) fn identify(&self, address: Address) -> Option<std::sync::Arc<rocclr::memory::Allocation>> {
        rocclr::memory::identify(self.runtime, address)
    }
}
