//! What a timeline's work is made of, once it has been encoded.

use std::sync::Arc;

use platform_pal::hsa::Packet;

use super::cooperative_ring::CooperativeLaunch;
use super::fence::Fence;
use super::point::Point;
use super::ring::RingArguments;
use crate::error::Result;

/// Is told whether the work before it succeeded.
pub type HostFunction = Box<dyn FnOnce(Result<()>) + Send>;

/// Begins work that waits for the first fence, if there is one, and then fires the second.
pub type Start = Box<dyn FnOnce(Option<&Fence>, &Fence) -> Result<()> + Send>;

/// Hardware other than a timeline's ring. Each is shared, and runs its work in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    /// HSA picks a copy engine by the two ends: the indices of GPUs, or `None` for the host.
    Copy {
        to: Option<usize>,
        from: Option<usize>,
    },
    /// The driver's moving of managed pages.
    Migration,
    Cooperative,
}

/// A `number` is that of one of the timeline's fences.
pub enum Step {
    Packet(Packet),
    /// A launch whose arguments are not complete until its ring is known.
    Dispatch(Packet, RingArguments),
    /// The packet before this carried the fence, and released at system scope.
    Signalled {
        number: u64,
    },
    /// Fires the fence after all earlier steps.
    Mark {
        number: u64,
        is_timed: bool,
        releases: bool,
    },
    /// Later steps come after another timeline's point, whose fence this is.
    Wait(Point, Arc<Fence>),
    /// The four below come after a fence that covers every earlier packet.
    External {
        number: u64,
        engine: Engine,
        start: Start,
    },
    Cooperative {
        number: u64,
        launch: CooperativeLaunch,
    },
    Host(HostFunction),
    /// Holds later steps until the condition is found true. It takes no lock above a leaf, and never waits.
    Until(Box<dyn FnMut() -> bool + Send>),
}
