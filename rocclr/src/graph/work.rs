//! What a node does: a command that owns all it needs.

use std::any::Any;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Graph, GraphMemory};
use crate::device::Device;
use crate::error::Result;
use crate::program::{Arguments, Geometry, Kernel, KernelRef, Launch, cooperative};
use crate::stream::{Stream, Task};
use crate::transfer::{Fill, MemoryCopy, ParkedCopy, ParkedFill};

/// An object that a graph only keeps alive.
pub type Retained = Arc<dyn Any + Send + Sync>;

#[derive(Clone)]
pub enum Operation {
    Empty,
    Kernel(Arc<KernelLaunch>),
    Copy(Arc<ParkedCopy>),
    Fill(Arc<ParkedFill>),
    Allocate(Arc<GraphMemory>),
    Free(Arc<GraphMemory>),
    Task(Arc<dyn Task>),
    Child(Arc<Graph>),
}

#[derive(Clone)]
pub struct Work {
    pub operation: Operation,
    /// The API's own description, kept for its queries.
    pub note: Option<Retained>,
}

impl From<Operation> for Work {
    #[inline]
    fn from(operation: Operation) -> Self {
        Self { operation, note: None }
    }
}

impl Work {
    pub fn note<T: Any>(&self) -> Option<&T> {
        self.note.as_ref()?.downcast_ref()
    }

    pub fn task<T: Task>(&self) -> Option<&T> {
        let Operation::Task(task) = &self.operation else { return None };
        (&**task as &dyn Any).downcast_ref()
    }
}

impl From<MemoryCopy> for Operation {
    fn from(copy: MemoryCopy) -> Self {
        Self::Copy(Arc::new(ParkedCopy::new(copy)))
    }
}

impl From<&Fill> for Operation {
    fn from(fill: &Fill) -> Self {
        Self::Fill(Arc::new(ParkedFill::new(fill)))
    }
}

impl Operation {
    /// The graph memory that it allocates (true) or frees.
    #[inline]
    pub fn memory(&self) -> Option<(&Arc<GraphMemory>, bool)> {
        match self {
            Self::Allocate(memory) => Some((memory, true)),
            Self::Free(memory) => Some((memory, false)),
            _ => None,
        }
    }

    /// Where it runs. `None` if any device will do.
    pub fn device(&self) -> Option<&'static Device> {
        match self {
            Self::Kernel(launch) => Some(launch.kernel.device()),
            Self::Copy(copy) => copy.home(),
            Self::Fill(fill) => fill.residence.device(),
            Self::Task(task) => task.device(),
            Self::Empty | Self::Child(_) | Self::Allocate(_) | Self::Free(_) => None,
        }
    }
}

/// A checked launch, with the values of its arguments.
#[derive(Clone)]
pub struct KernelLaunch {
    pub kernel: Arc<Kernel>,
    /// What the API knows the kernel by.
    pub key: usize,
    pub geometry: Geometry,
    pub cooperative: bool,
    values: SmallVec<[u8; 64]>,
}

impl KernelLaunch {
    /// `kernel` is what the launch's reference resolves to.
    #[inline(always)]
    pub fn new(launch: &Launch, kernel: Arc<Kernel>) -> Result<Self> {
        match launch.cooperative {
            true => _ = cooperative::check(&kernel, &launch.geometry, launch.arguments)?,
            false => kernel.check(&launch.geometry, launch.arguments)?,
        }
        let mut values: SmallVec<_> = smallvec![0; kernel.explicit_bytes()];
        // SAFETY: the values have that room, and `check` saw that the arguments are present.
        unsafe { kernel.pack(launch.arguments, values.as_mut_ptr()) };
        Ok(Self {
            kernel,
            key: launch.kernel.key(),
            geometry: launch.geometry,
            cooperative: launch.cooperative,
            values,
        })
    }

    /// Each argument, at the offset that the kernel's metadata gives.
    pub fn values(&self) -> &[u8] {
        &self.values
    }

    pub(super) fn arguments(&self) -> Arguments<'_> {
        // SAFETY: `new` packed every argument.
        unsafe { Arguments::packed(self.values.as_ptr()) }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.kernel, &other.kernel)
            && self.geometry == other.geometry
            && self.cooperative == other.cooperative
            && self.values == other.values
    }

    pub(super) fn submit(&self, stream: Stream) -> Result<()> {
        let launch = Launch::new(KernelRef::Loaded(&self.kernel), self.geometry, self.arguments());
        stream.launch(&Launch { cooperative: self.cooperative, ..launch })
    }
}
