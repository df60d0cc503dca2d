//! The C side: handles, pointers from the caller, and the dispatch table.

mod dispatch;
pub mod exports;
mod info;
mod object;
mod pointer;
mod shim;

pub use dispatch::extension_function;
pub use info::{Info, version};
pub use object::{Handle, Kind, Object, Outgoing, Pool, Shared, Weak};
pub use pointer::{In, Out, Properties, Text, UserData, items, list};
