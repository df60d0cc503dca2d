//! Tables that turn an index and a generation into an object, so that a stale handle is seen for what it is
//! without reading freed memory. A look-up takes no lock but the object's own.

use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use crate::error::{Error, ErrorKind, Result};
use crate::sync::{LeafMutex, Mutex, MutexGuard};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id {
    pub index: u32,
    pub generation: u32,
}

impl Id {
    pub const INDEX_BITS: u32 = 26;
    pub const GENERATION_BITS: u32 = 26;

    pub(crate) fn generation_after(generation: u32) -> u32 {
        (generation + 1) % (1 << Self::GENERATION_BITS)
    }
}

/// Slots that never move and are never freed. The first segment has 64, and each later one as many as all before it.
pub(crate) struct Slots<T>([OnceLock<Box<[T]>>; SEGMENTS]);

const FIRST_SEGMENT_BITS: u32 = 6;
const SEGMENTS: usize = (Id::INDEX_BITS - FIRST_SEGMENT_BITS) as usize + 1;

impl<T: Default> Slots<T> {
    pub const fn new() -> Self {
        Self([const { OnceLock::new() }; SEGMENTS])
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> Option<&T> {
        // Most programs have few objects of a kind, and these loads need not wait for the arithmetic below.
        if index < 1 << FIRST_SEGMENT_BITS {
            return self.0[0].get()?.get(index as usize);
        }
        let (segment, start) = Self::segment_of(index);
        self.0.get(segment)?.get()?.get((index - start) as usize)
    }

    #[inline]
    pub fn get_or_grow(&self, index: u32) -> Result<&T> {
        self.get(index).map_or_else(|| self.grow(index), Ok)
    }

    #[cold]
    fn grow(&self, index: u32) -> Result<&T> {
        let (segment, start) = Self::segment_of(index);
        let slots =
            self.0.get(segment).ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "too many live handles"))?;
        let length = start.max(1 << FIRST_SEGMENT_BITS);
        Ok(&slots.get_or_init(|| (0..length).map(|_| T::default()).collect())[(index - start) as usize])
    }

    /// The segment that holds `index`, and the index of its first slot.
    #[inline]
    fn segment_of(index: u32) -> (usize, u32) {
        match index.checked_ilog2() {
            Some(bits) if bits >= FIRST_SEGMENT_BITS => ((bits - FIRST_SEGMENT_BITS) as usize + 1, 1 << bits),
            _ => (0, 0),
        }
    }
}

struct Slot<T> {
    generation: u32,
    object: Option<T>,
}

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self { generation: 0, object: None }
    }
}

struct Vacancies {
    freed: Vec<u32>,
    never_used: u32,
}

pub struct Table<T> {
    slots: Slots<Mutex<Slot<T>>>,
    vacancies: LeafMutex<Vacancies>,
}

/// A live object, locked.
pub struct Guard<'a, T>(MutexGuard<'a, Slot<T>>);

impl<T> Table<T> {
    #[allow(clippy::new_without_default, reason = "tables are statics")]
    pub const fn new() -> Self {
        Self { slots: Slots::new(), vacancies: Mutex::new(Vacancies { freed: Vec::new(), never_used: 0 }) }
    }

    #[inline]
    pub fn insert(&self, object: T) -> Result<Id> {
        let index = {
            let mut vacancies = self.vacancies.lock();
            vacancies.freed.pop().unwrap_or_else(|| {
                vacancies.never_used += 1;
                vacancies.never_used - 1
            })
        };
        // Only the look-up of a stale handle can hold a vacant slot, and that lets go at once.
        let mut slot = self.slots.get_or_grow(index)?.lock_as_leaf();
        slot.object = Some(object);
        Ok(Id { index, generation: slot.generation })
    }

    #[inline(always)]
    pub fn lock(&self, id: Id) -> Option<Guard<'_, T>> {
        let slot = self.slots.get(id.index)?.lock();
        (slot.generation == id.generation && slot.object.is_some()).then_some(Guard(slot))
    }

    #[inline]
    pub fn remove(&self, id: Id) -> Option<T> {
        let Guard(mut slot) = self.lock(id)?;
        slot.generation = Id::generation_after(slot.generation);
        let object = slot.object.take();
        drop(slot);
        self.vacancies.lock().freed.push(id.index);
        object
    }

    /// Removes every object that `doomed` picks.
    pub fn remove_where(&self, doomed: impl Fn(&T) -> bool) -> Vec<T> {
        let used = self.vacancies.lock().never_used;
        let picked = |index| {
            let slot = self.slots.get(index)?.lock();
            slot.object.as_ref().is_some_and(&doomed).then_some(Id { index, generation: slot.generation })
        };
        (0..used).filter_map(picked).filter_map(|id| self.remove(id)).collect()
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.object.as_ref().expect("a guard is made only for a full slot")
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.object.as_mut().expect("a guard is made only for a full slot")
    }
}
