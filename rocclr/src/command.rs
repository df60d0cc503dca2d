//! What can be asked of a stream. A command only borrows: it is encoded before `submit` returns.

use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use crate::{Device, Fill, Kernel, MemoryCopy, Point, Result};

pub enum Command<'a> {
    Launch(&'a Launch<'a>),
    Copy(&'a MemoryCopy),
    Fill(&'a Fill),
    /// Holds later work until the point is reached.
    Wait(Point),
    /// Runs on a runtime thread after earlier work, and holds later work until it returns.
    Host(HostFunction),
    /// Work that submits itself, and that a graph can repeat.
    Task(Arc<dyn crate::graph::Task>),
}

/// Is told whether the work before it succeeded.
pub type HostFunction = Box<dyn FnOnce(Result<()>) + Send>;

pub struct Launch<'a> {
    pub kernel: KernelRef<'a>,
    pub geometry: Geometry,
    pub arguments: Arguments<'a>,
    /// May start before earlier kernels of its stream have finished.
    pub unordered: bool,
    /// Its groups may wait for one another.
    pub cooperative: bool,
}

impl<'a> Launch<'a> {
    #[inline]
    pub fn new(kernel: KernelRef<'a>, geometry: Geometry, arguments: Arguments<'a>) -> Self {
        Self { kernel, geometry, arguments, unordered: false, cooperative: false }
    }
}

#[derive(Clone, Copy)]
pub enum KernelRef<'a> {
    Loaded(&'a Arc<Kernel>),
    /// A kernel that the API knows by `key`, such as a handle. A stream calls `resolve` the first time that it meets
    /// the key, and again only after the kernel's module has been unloaded.
    Keyed {
        key: usize,
        resolve: fn(usize, &'static Device) -> Result<Arc<Kernel>>,
    },
}

impl KernelRef<'_> {
    #[inline]
    pub(crate) fn key(self) -> usize {
        match self {
            // The top bit keeps these apart from the API's keys, which are addresses and handles.
            Self::Loaded(kernel) => Arc::as_ptr(kernel) as usize | 1 << (usize::BITS - 1),
            Self::Keyed { key, .. } => key,
        }
    }

    pub fn resolve(self, device: &'static Device) -> Result<Arc<Kernel>> {
        match self {
            Self::Loaded(kernel) => Ok(kernel.clone()),
            Self::Keyed { key, resolve } => resolve(key, device),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub dimensions: u8,
    /// In work-items; 1 in unused dimensions.
    pub grid: [u32; 3],
    pub group: [u32; 3],
    /// OpenCL's global offset.
    pub offset: [u64; 3],
    pub dynamic_lds: u32,
}

impl Geometry {
    #[inline]
    pub fn new(grid: [u32; 3], group: [u32; 3]) -> Self {
        Self { dimensions: 3, grid, group, offset: [0; 3], dynamic_lds: 0 }
    }

    /// The whole groups along an axis, and the work-items left over.
    #[inline(always)]
    pub fn divide(&self, axis: usize) -> (u32, u32) {
        // Most axes are unused, and dividing is slow.
        match (self.grid[axis], self.group[axis]) {
            (items, 0 | 1) => (items, 0),
            (items, group) => (items / group, items % group),
        }
    }

    #[inline]
    pub fn whole_groups(&self) -> [u32; 3] {
        [self.divide(0).0, self.divide(1).0, self.divide(2).0]
    }

    #[inline]
    pub fn remainder(&self) -> [u32; 3] {
        [self.divide(0).1, self.divide(1).1, self.divide(2).1]
    }
}

/// Where the values of a kernel's explicit arguments are.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    start: *const u8,
    packed: bool,
    _values: PhantomData<&'a [u8]>,
}

impl Arguments<'_> {
    pub const NONE: Self = Self { start: ptr::null(), packed: true, _values: PhantomData };

    /// # Safety
    /// `list` must be null, or hold a pointer to the value of each of the kernel's arguments.
    #[inline]
    pub unsafe fn listed(list: *const *const u8) -> Self {
        Self { start: list.cast(), packed: false, _values: PhantomData }
    }

    /// # Safety
    /// `buffer` must be null, or hold each of the kernel's arguments at the offset that its metadata gives.
    #[inline]
    pub unsafe fn packed(buffer: *const u8) -> Self {
        Self { start: buffer, packed: true, _values: PhantomData }
    }

    #[inline]
    pub fn is_absent(self) -> bool {
        self.start.is_null()
    }

    /// # Safety
    /// The arguments must be present, and `index` and `offset` must be those of one argument.
    #[inline]
    pub unsafe fn source(self, index: usize, offset: u32) -> *const u8 {
        // SAFETY: the constructors' contracts.
        unsafe {
            match self.packed {
                true => self.start.add(offset as usize),
                false => self.start.cast::<*const u8>().add(index).read(),
            }
        }
    }
}
