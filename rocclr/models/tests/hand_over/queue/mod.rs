//! The queue layer's own files, around stand-ins for those that call HSA or start threads.

#[path = "../../../../src/queue/active.rs"]
mod active;
#[path = "../../../../src/queue/attached.rs"]
mod attached;
#[path = "../../../../src/queue/backlog.rs"]
mod backlog;
#[path = "../../../../src/queue/cooperative_ring.rs"]
mod cooperative_ring;
#[path = "../../../../src/queue/encoder.rs"]
mod encoder;
#[path = "../../../../src/queue/fence.rs"]
mod fence;
#[path = "../../../../src/queue/followers.rs"]
mod followers;
#[path = "../../../../src/queue/point.rs"]
mod point;
#[path = "../../../../src/queue/position.rs"]
mod position;
#[path = "../../../../src/queue/progress.rs"]
mod progress;
#[path = "../../../../src/queue/ring_pool.rs"]
mod ring_pool;
#[path = "../../../../src/queue/step.rs"]
mod step;
#[path = "../../../../src/queue/timeline.rs"]
mod timeline;
#[path = "../../../../src/queue/wake.rs"]
mod wake;

mod ring;
mod watcher;

use std::sync::OnceLock;

pub use point::Point;
pub use timeline::{Timeline, TimelineOptions};
pub use watcher::Watcher;

use crate::device::Device;
use crate::sync::{FreeList, LeafMutex};

#[derive(Default)]
pub struct Queues {
    ring_pools: [ring_pool::RingPool; 1],
    cooperative: OnceLock<cooperative_ring::CooperativeRing>,
    active: [active::ActiveList; 3],
    slots: LeafMutex<Vec<&'static timeline::Slot>>,
    closed_slots: FreeList<&'static timeline::Slot>,
}

impl Queues {
    fn of(device: &Device) -> &Self {
        &device.queues
    }
}

mod workers {
    pub type Job = Box<dyn FnOnce() + Send>;
}

mod health {
    use crate::device::Device;

    pub fn check(_: &Device) {}

    pub fn lose_dependent(_: &Device, _: &Device) {}
}

/// No kernel of the models has arguments.
mod arena {
    use crate::device::Device;
    use crate::error::Result;
    use crate::hsa::Block;

    #[derive(Default)]
    pub struct Arena(());

    impl Arena {
        pub fn allocate(&mut self, _: usize, _: usize) -> Option<*mut u8> {
            None
        }

        pub fn sentinel(&self) -> *mut u8 {
            std::ptr::null_mut()
        }

        pub fn renew(&mut self, _: &Device, _: usize) -> Result<Option<Block>> {
            Ok(None)
        }

        pub fn recycle(&mut self, _: &Device, _: Block) {}
    }
}
