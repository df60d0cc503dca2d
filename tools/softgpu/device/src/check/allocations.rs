//! The program's allocations, as its runtime declares them, and its code's variables.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};

use super::Note;
use super::shadow::Shadow;
use super::spool::host_frames;
use crate::memory::{REDZONE, pages_of};
use crate::strict::POISON;
use crate::{Device, Region};

/// How many freed allocations are remembered.
const QUARANTINE: usize = 4096;
/// Poison costs memory. Beyond it, new memory holds zeros.
const POISONED_BYTES: u64 = 16 << 20;

/// Return addresses on the host, innermost first.
pub type Stack = Arc<[u64]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// It starts uninitialised.
    Device,
    /// The host's writes cannot be seen, so it counts as initialised.
    Host,
    /// Somebody else's, made reachable.
    Mapped,
    Variable(String),
}

pub struct Allocation {
    pub range: Range<u64>,
    pub memory: MemoryKind,
    /// The addresses that are mapped for its sake, and so belong to nothing else.
    mapped: Range<u64>,
    /// What lies behind it, unless that is pageable.
    region: Option<Weak<Region>>,
    allocated: Stack,
    freed: Option<Stack>,
    /// It is no longer the map's entry for its addresses.
    pub is_stale: AtomicBool,
    /// The number of the latest run that has written it.
    writer: AtomicU64,
    shadow: OnceLock<Option<Shadow>>,
}

/// What a GPU finds at an address.
#[derive(Clone)]
pub enum Target {
    Allocation(Arc<Allocation>),
    /// Memory that is the runtime's business.
    Foreign(Range<u64>),
    Freed(Arc<Allocation>),
    /// Outside this allocation, but close enough to be an overrun of it.
    Near(Arc<Allocation>),
    /// In an allocation that is not open to this GPU, or not for writing.
    Closed(Arc<Allocation>),
    Nothing,
}

#[derive(Default)]
pub struct Allocations {
    by_address: BTreeMap<u64, Arc<Allocation>>,
    /// Oldest first.
    freed: VecDeque<Arc<Allocation>>,
}

impl std::fmt::Display for MemoryKind {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::Device => "device memory",
            Self::Host => "pinned or managed memory",
            Self::Mapped => "registered or mapped memory",
            Self::Variable(_) => "a variable",
        })
    }
}

impl Allocation {
    /// # Safety
    /// Device memory is filled with poison, so nothing may be using it.
    pub unsafe fn new(device: &Device, range: Range<u64>, memory: MemoryKind, allocated: Stack) -> Self {
        let region = device.region_at(range.start).or_else(|| device.lock_at(range.start));
        let mapped = match &region {
            Some(region) if region.address == range.start => region.page_range(),
            _ => pages_of(range.clone()),
        };
        if memory == MemoryKind::Device && region.is_some() && range.end <= mapped.end {
            // SAFETY: the range lies in a region of this process, and the caller says that it is unused.
            unsafe {
                (range.start as *mut u8)
                    .write_bytes(POISON, (range.end - range.start).min(POISONED_BYTES) as _)
            };
        }
        Self::with(range, memory, mapped, region.as_ref().map(Arc::downgrade), allocated)
    }

    /// Nothing else lies before `end`.
    pub fn variable(name: &str, range: Range<u64>, end: u64, code: &Arc<Region>) -> Self {
        let memory = MemoryKind::Variable(name.into());
        let mapped = range.start..end;
        Self::with(range, memory, mapped, Some(Arc::downgrade(code)), Stack::default())
    }

    fn with(
        range: Range<u64>,
        memory: MemoryKind,
        mapped: Range<u64>,
        region: Option<Weak<Region>>,
        allocated: Stack,
    ) -> Self {
        Self {
            range,
            memory,
            mapped,
            region,
            allocated,
            freed: None,
            is_stale: AtomicBool::new(false),
            writer: AtomicU64::new(0),
            shadow: OnceLock::new(),
        }
    }

    #[inline(always)]
    pub fn is_on_host(&self) -> bool {
        matches!(self.memory, MemoryKind::Host | MemoryKind::Mapped)
    }

    #[inline(always)]
    pub fn is_written_by(&self, run_number: u64) -> bool {
        self.writer.load(Relaxed) == run_number
    }

    #[inline(always)]
    pub fn note_writer(&self, run_number: u64) {
        if !self.is_written_by(run_number) {
            self.writer.store(run_number, Relaxed);
        }
    }

    /// `None` if there is no memory for it.
    #[inline(always)]
    pub fn shadow(&self) -> Option<&Shadow> {
        self.shadow.get_or_init(|| Shadow::new(self.range.clone())).as_ref()
    }

    /// Whether a byte that no kernel or copy has written still holds what it began with. The CPU and other
    /// processes write unseen.
    pub fn looks_untouched(&self, address: u64) -> bool {
        assert!(self.range.contains(&address));
        // SAFETY: the byte lies in the allocation, which the caller has found live. Only a broken runtime would unmap
        // it under running work.
        let byte = unsafe { (address as *const u8).read_volatile() };
        byte == POISON || byte == 0 && address - self.range.start >= POISONED_BYTES
    }

    /// The same for all allocations that one place in the program allocates.
    pub fn origin(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.allocated, self.allocated.is_empty().then_some(self.range.start)).hash(&mut hasher);
        hasher.finish()
    }

    /// Where an address lies, in words.
    pub fn place(&self, address: u64) -> String {
        let offset = address.wrapping_sub(self.range.start) as i64;
        let size = self.range.end - self.range.start;
        format!("at offset {offset} of {size} byte{}", if size == 1 { "" } else { "s" })
    }

    pub fn notes(&self) -> Vec<Note> {
        let memory = &self.memory;
        let start = self.range.start;
        if let MemoryKind::Variable(name) = memory {
            return vec![Note {
                text: "in the variable".into(),
                symbol: Some(name.clone()),
                frames: Vec::new(),
            }];
        }
        let note = |text, stack: &Stack| Note { text, symbol: None, frames: host_frames(stack) };
        let mut notes = vec![note(format!("in {memory} at {start:#x}, allocated"), &self.allocated)];
        if let Some(stack) = &self.freed {
            notes.push(note("and freed".into(), stack));
        }
        notes
    }
}

impl Allocations {
    pub fn insert(&mut self, allocation: Allocation) {
        self.remove_within(allocation.range.clone());
        self.by_address.insert(allocation.range.start, Arc::new(allocation));
    }

    /// The live allocation that holds `address`.
    pub fn holding(&self, address: u64) -> Option<Arc<Allocation>> {
        let (_, allocation) = self.by_address.range(..=address).next_back()?;
        (allocation.freed.is_none() && allocation.range.contains(&address)).then(|| allocation.clone())
    }

    pub fn forget_sites(&self) {
        for allocation in self.by_address.values() {
            if let Some(Some(shadow)) = allocation.shadow.get() {
                shadow.forget_sites();
            }
        }
    }

    /// Forgets the allocations that overlap `range`.
    pub fn remove_within(&mut self, range: Range<u64>) {
        while let Some((&start, allocation)) = self
            .by_address
            .range(..range.end)
            .next_back()
            .filter(|(_, allocation)| allocation.range.end > range.start)
        {
            allocation.is_stale.store(true, Relaxed);
            self.by_address.remove(&start);
        }
    }

    /// Leaves only its description, to explain a later use.
    pub fn free(&mut self, address: u64, stack: Stack) {
        let Some(live) = self.by_address.get_mut(&address).filter(|allocation| allocation.freed.is_none())
        else {
            return;
        };
        let Allocation { range, memory, mapped, region, allocated, .. } = &**live;
        let remains = Allocation::with(
            range.clone(),
            memory.clone(),
            mapped.clone(),
            region.clone(),
            allocated.clone(),
        );
        let remains = Arc::new(Allocation { freed: Some(stack), ..remains });
        live.is_stale.store(true, Relaxed);
        *live = remains.clone();
        self.freed.push_back(remains);
        if self.freed.len() > QUARANTINE
            && let Some(oldest) = self.freed.pop_front().filter(|oldest| !oldest.is_stale.load(Relaxed))
        {
            self.by_address.remove(&oldest.range.start);
        }
    }

    pub fn find(&self, device: &Device, gpu: usize, address: u64, write: bool) -> Target {
        let before = self.by_address.range(..=address).next_back().map(|(_, allocation)| allocation);
        let after =
            self.by_address.range(address.saturating_add(1)..).next().map(|(_, allocation)| allocation);
        let mapping = device.translate(gpu, address, u64::MAX - address, write);
        let region = mapping.as_ref().and_then(|piece| piece.region.as_ref());
        // The addresses of a freed allocation may have gone to the runtime since.
        let owns = |allocation: &&Arc<Allocation>| {
            let is_reused =
                |region| allocation.region.as_ref().map(Weak::as_ptr) != Some(Arc::as_ptr(region));
            allocation.mapped.contains(&address)
                && !(allocation.freed.is_some() && region.is_some_and(is_reused))
        };
        if let Some(allocation) =
            before.filter(owns).filter(|allocation| allocation.range.contains(&address)).cloned()
        {
            return match (&allocation.freed, &mapping) {
                (Some(_), _) => Target::Freed(allocation),
                (None, Some(_)) => Target::Allocation(allocation),
                (None, None) => Target::Closed(allocation),
            };
        }
        let distance = |allocation: &Arc<Allocation>| {
            allocation.range.start.saturating_sub(address) + address.saturating_sub(allocation.range.end)
        };
        let neighbours = || before.into_iter().chain(after);
        match &mapping {
            Some(piece) if !neighbours().any(|allocation| owns(&allocation)) => {
                let start = before
                    .map_or(0, |allocation| allocation.mapped.end)
                    .max(region.map_or(0, |region| region.address));
                let end =
                    after.map_or(u64::MAX, |allocation| allocation.mapped.start).min(address + piece.size);
                let start = if region.is_some() { start.min(address) } else { address };
                Target::Foreign(start..end.max(address + 1))
            }
            _ => neighbours()
                .min_by_key(|allocation| distance(allocation))
                .filter(|allocation| distance(allocation) <= REDZONE)
                .map_or(Target::Nothing, |allocation| Target::Near(allocation.clone())),
        }
    }
}
