//! Counted objects behind handles.
//!
//! The loader reads the dispatch table through a handle, so objects live in slots that are reused but never freed.
//! A handle is checked by its address alone: one that is null, stale, of another kind or another vendor's is refused
//! without being read. As OpenCL says, the caller must hold a reference for the length of a call, so a look-up counts
//! none.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{hint, ptr};

use opencl_sys::*;
use rocclr::sync::Mutex;

use super::dispatch::{DISPATCH, Dispatch};
use crate::error::Result;

pub trait Kind: Sized + Send + Sync + 'static {
    /// The error for a handle that is not one of these.
    const INVALID: cl_int;

    fn pool() -> &'static Pool<Self>;

    /// Disposes of an object after its last reference, given the handle that it had.
    fn end(self, _handle: Outgoing<Self>) {}
}

/// The program's references are counted in the high half, and the library's own in the low.
const PROGRAMS: u64 = 1 << 32;
const OURS: u64 = 1;

#[repr(C)]
pub struct Object<T> {
    dispatch: &'static Dispatch,
    references: AtomicU64,
    /// Counts the objects that have ended in this slot.
    generation: AtomicU64,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: the value is written and taken only while there is no reference, and is shared in between.
unsafe impl<T: Send + Sync> Sync for Object<T> {}

pub struct Pool<T: 'static> {
    /// Each is four times as long as the one before.
    segments: [OnceLock<Box<[Object<T>]>>; 10],
    vacant: Mutex<Vacant<T>>,
}

struct Vacant<T: 'static> {
    /// Oldest first.
    released: VecDeque<&'static Object<T>>,
    never_used: &'static [Object<T>],
}

impl<T: Kind> Pool<T> {
    const FIRST_SEGMENT: usize = 256;
    /// A stale handle stays invalid until so many later objects have been released. More would miss the CPU's caches.
    const RESTING: usize = 128;

    pub const fn new() -> Self {
        let vacant = Vacant { released: VecDeque::new(), never_used: &[] };
        Self { segments: [const { OnceLock::new() }; _], vacant: Mutex::new(vacant) }
    }

    #[inline(always)]
    fn find(&'static self, address: usize) -> Option<&'static Object<T>> {
        for segment in &self.segments {
            let segment = segment.get()?;
            let offset = address.wrapping_sub(segment.as_ptr() as usize);
            if offset < size_of_val(&**segment) {
                // Not by index, so that the object's loads need not wait for a division.
                return offset.is_multiple_of(size_of::<Object<T>>()).then(|| {
                    // SAFETY: a slot of the segment starts at that offset.
                    unsafe { &*segment.as_ptr().with_addr(address) }
                });
            }
        }
        None
    }

    #[inline(always)]
    fn take(&'static self) -> Option<&'static Object<T>> {
        let mut vacant = self.vacant.lock();
        if vacant.released.len() > Self::RESTING {
            return vacant.released.pop_front();
        }
        if vacant.never_used.is_empty() {
            vacant.never_used = self.grow()?;
        }
        vacant.never_used.split_off_first()
    }

    #[cold]
    fn grow(&'static self) -> Option<&'static [Object<T>]> {
        let number = self.segments.iter().position(|segment| segment.get().is_none())?;
        let slot = |_| Object {
            dispatch: &DISPATCH,
            references: AtomicU64::new(0),
            generation: AtomicU64::new(0),
            value: UnsafeCell::new(MaybeUninit::uninit()),
        };
        Some(
            self.segments[number]
                .get_or_init(|| (0..Self::FIRST_SEGMENT << (2 * number)).map(slot).collect()),
        )
    }
}

impl<T: Kind> Object<T> {
    pub fn handle(&self) -> Outgoing<T> {
        Outgoing(ptr::from_ref(self) as usize, PhantomData)
    }

    /// Gives the program a reference.
    pub fn export(&self) -> Outgoing<T> {
        self.references.fetch_add(PROGRAMS, Ordering::Relaxed);
        self.handle()
    }

    #[inline]
    pub fn share(&self) -> Shared<T> {
        self.references.fetch_add(OURS, Ordering::Relaxed);
        Shared(self.slot())
    }

    #[inline]
    pub fn downgrade(&self) -> Weak<T> {
        Weak { slot: self.slot(), generation: self.generation.load(Ordering::Relaxed) }
    }

    /// The program's references. An object that only others keep alive reports one.
    pub fn reference_count(&self) -> cl_uint {
        (self.references.load(Ordering::Relaxed) / PROGRAMS).max(1) as cl_uint
    }

    #[inline]
    fn slot(&self) -> &'static Self {
        // SAFETY: slots are never freed.
        unsafe { &*ptr::from_ref(self) }
    }

    fn end(&'static self) {
        self.generation.store(self.generation.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        // SAFETY: the last reference has just gone, and the slot is not yet vacant.
        let value = unsafe { (*self.value.get()).assume_init_read() };
        T::pool().vacant.lock().released.push_back(self);
        value.end(self.handle());
    }
}

impl<T> Deref for Object<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: outside this file an `Object` is reached only through a reference, ours or the program's.
        unsafe { (*self.value.get()).assume_init_ref() }
    }
}

impl<T> PartialEq for Object<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

/// One of the library's own references.
pub struct Shared<T: Kind>(&'static Object<T>);

impl<T: Kind> Shared<T> {
    #[inline]
    pub fn new(value: T) -> Result<Self> {
        place(value, OURS).map(Self)
    }
}

#[inline(always)]
fn place<T: Kind>(value: T, references: u64) -> Result<&'static Object<T>> {
    let slot = T::pool().take().ok_or(CL_OUT_OF_HOST_MEMORY)?;
    // SAFETY: nothing else refers to a slot that was vacant.
    unsafe { (*slot.value.get()).write(value) };
    slot.references.store(references, Ordering::Release);
    Ok(slot)
}

impl<T: Kind> Deref for Shared<T> {
    type Target = Object<T>;

    #[inline]
    fn deref(&self) -> &Object<T> {
        self.0
    }
}

impl<T: Kind> Clone for Shared<T> {
    fn clone(&self) -> Self {
        self.share()
    }
}

impl<T: Kind> PartialEq for Shared<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T: Kind> Drop for Shared<T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.references.fetch_sub(OURS, Ordering::AcqRel) == OURS {
            self.0.end();
        }
    }
}

/// Names an object without keeping it, as a kernel argument does.
pub struct Weak<T: Kind> {
    slot: &'static Object<T>,
    generation: u64,
}

impl<T: Kind> Weak<T> {
    /// `None` if the object has ended.
    ///
    /// # Safety
    /// If it has not, somebody must keep it for as long as the result is used.
    #[inline]
    pub unsafe fn get(&self) -> Option<&Object<T>> {
        (self.slot.generation.load(Ordering::Relaxed) == self.generation).then_some(self.slot)
    }
}

impl<T: Kind> Clone for Weak<T> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

/// A `cl_mem`, `cl_event` or the like on its way to the program. It cannot be looked up.
#[repr(transparent)]
pub struct Outgoing<T>(usize, PhantomData<fn() -> T>);

impl<T: Kind> Outgoing<T> {
    pub const NULL: Self = Self(0, PhantomData);

    /// Makes an object, and gives the program its only reference.
    #[inline(always)]
    pub fn new(value: T) -> Result<Self> {
        Ok(place(value, PROGRAMS)?.handle())
    }

    pub fn address(self) -> usize {
        self.0
    }
}

impl<T> Clone for Outgoing<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Outgoing<T> {}

/// One that the program has passed to the present call, not yet checked. It cannot be copied or sent to another
/// thread, so what it lends outlives neither the call nor a release through it.
#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<*const T>);

impl<T: Kind> Handle<T> {
    pub const NULL: Self = Self(0, PhantomData);

    /// # Safety
    /// The program must have passed the address to the present call, as a handle.
    pub unsafe fn at(address: usize) -> Self {
        Self(address, PhantomData)
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn get(&self) -> Result<&Object<T>> {
        self.get_or(T::INVALID)
    }

    #[inline(always)]
    pub fn get_or(&self, code: cl_int) -> Result<&Object<T>> {
        match T::pool().find(self.0) {
            Some(slot) if slot.references.load(Ordering::Acquire) != 0 => Ok(slot),
            _ => {
                hint::cold_path();
                Err(code.into())
            }
        }
    }

    #[inline]
    pub fn retain(self) -> Result<()> {
        self.get().map(|object| _ = object.export())
    }

    #[inline]
    pub fn release(self) -> Result<()> {
        let slot = self.get()?.slot();
        let give_up = |references: u64| references.checked_sub(PROGRAMS);
        let before = slot.references.fetch_update(Ordering::AcqRel, Ordering::Relaxed, give_up);
        if before.map_err(|_| T::INVALID)? == PROGRAMS {
            slot.end();
        }
        Ok(())
    }
}
