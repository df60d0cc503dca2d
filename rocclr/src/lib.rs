//! The core of the runtime: devices, streams, memory and programs, over HSA.
//!
//! It knows no HIP or OpenCL type or error code. An API layer checks the rules that are its own; the core checks
//! whatever would harm the hardware or the process, such as a copy past an allocation or a group that a kernel was
//! not compiled for.

pub mod activity;
mod command;
pub mod compiler;
mod device;
mod error;
pub mod graph;
pub mod handles;
pub mod image;
pub mod log;
pub mod memory;
pub mod occupancy;
pub mod program;
mod runtime;
pub mod services;
pub mod settings;
pub mod stream;
pub mod sync;
pub mod trace;
pub mod transfer;
pub mod workers;

pub use command::{Arguments, Command, Geometry, HostFunction, KernelRef, Launch};
pub use device::{Device, DeviceInfo, ImageLimits, PciAddress};
pub use error::{Error, ErrorKind, Result};
pub use program::{Kernel, Module};
pub use runtime::Runtime;
pub use stream::{Mark, Point, Span, Stream};
pub use transfer::{Extent, Fill, MemoryCopy, Place, Side};
