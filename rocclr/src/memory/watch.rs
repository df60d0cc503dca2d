//! Tells a memory checker what HSA cannot: which memory is the program's, and when a pool gives it out or takes it
//! back. `CLR_MEMORY_WATCHER` names the checker's library, and `docs/checking.md` describes the call.

use std::sync::{Arc, LazyLock};

use platform_pal::library::{backtrace, foreign_function};

use super::{AddressMap, Allocation, MemoryKind};
use crate::log::{self, Level};
use crate::queue::Timeline;
use crate::{Result, Runtime};

pub const WATCHER_VARIABLE: &str = "CLR_MEMORY_WATCHER";

#[derive(Clone, Copy)]
pub(crate) enum Event {
    DeviceMemory = 1,
    HostMemory,
    MappedMemory,
    Freed,
    /// A kernel object of the runtime's own.
    OwnKernel,
    /// A word that streams wait on or write, to order themselves.
    Flag,
}

const QUEUED: u32 = 0x100;
const REACHED: u32 = 0x200;

type Watcher =
    unsafe extern "C" fn(event: u32, address: usize, size: usize, stack: *const usize, depth: usize);

static WATCHER: LazyLock<Option<Watcher>> = LazyLock::new(|| {
    let library = std::env::var_os(WATCHER_VARIABLE).filter(|name| !name.is_empty())?;
    let function = foreign_function(&library, c"clr_memory_event");
    if function.is_none() {
        log::write(Level::Notice, format_args!("{WATCHER_VARIABLE}: {library:?} has no clr_memory_event"));
    }
    // SAFETY: the function has its documented type.
    function.map(|address| unsafe { std::mem::transmute::<usize, Watcher>(address) })
});

pub(crate) fn is_on() -> bool {
    WATCHER.is_some()
}

fn call(watcher: Watcher, event: u32, address: usize, size: usize, stack: &[usize]) {
    // SAFETY: the stack has this many entries.
    unsafe { watcher(event, address, size, stack.as_ptr(), stack.len()) }
}

#[inline]
pub(crate) fn tell(event: Event, address: usize, size: usize) {
    if let Some(watcher) = *WATCHER {
        call(watcher, event as u32, address, size, &backtrace());
    }
}

/// For what takes effect only when `stream` gets here.
#[inline]
pub(super) fn tell_in_order(stream: Timeline, event: Event, address: usize, size: usize) -> Result<()> {
    let Some(watcher) = *WATCHER else { return Ok(()) };
    let stack = backtrace();
    call(watcher, event as u32 | QUEUED, address, size, &stack);
    stream.host_function(Box::new(move |_| call(watcher, event as u32 | REACHED, address, size, &stack)))
}

/// Memory that has left the address map, and the calls that took it out.
pub struct Withdrawn(Arc<Allocation>, Vec<usize>);

impl Withdrawn {
    pub(super) fn new(allocation: Arc<Allocation>) -> Self {
        let Some(watcher) = *WATCHER else { return Self(allocation, Vec::new()) };
        // The program may exit before the memory is released, and has not leaked it then.
        let stack = backtrace();
        call(watcher, Event::Freed as u32 | QUEUED, allocation.device_address, allocation.size, &stack);
        Self(allocation, stack)
    }
}

impl Drop for Withdrawn {
    fn drop(&mut self) {
        let Self(allocation, stack) = self;
        // The program's own memory may have been registered again meanwhile.
        if let Some(watcher) = *WATCHER
            && Runtime::running()
                .is_some_and(|runtime| AddressMap::of(runtime).find_listed(allocation.address).is_none())
        {
            call(watcher, Event::Freed as u32 | REACHED, allocation.device_address, allocation.size, stack);
        }
    }
}

impl Allocation {
    pub(super) fn tell_watcher(&self, is_live: bool) {
        let event = match self.kind {
            // Code objects and the device heap lay these out themselves.
            MemoryKind::Variable => return,
            // Its owner tells of each block.
            _ if self.is_carved => return,
            _ if !is_live => Event::Freed,
            MemoryKind::Device => Event::DeviceMemory,
            MemoryKind::Pinned | MemoryKind::Managed if !self.is_global => Event::HostMemory,
            _ => Event::MappedMemory,
        };
        tell(event, self.device_address, self.size);
    }
}
