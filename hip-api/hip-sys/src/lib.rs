//! The types and constants of HIP 7's C interface, under their C names.
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

mod newer;
#[allow(clippy::all, clippy::undocumented_unsafe_blocks, unsafe_op_in_unsafe_fn, unnecessary_transmutes)]
mod types;

pub use newer::*;
pub use types::*;
