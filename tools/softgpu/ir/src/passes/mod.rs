//! Whole-function passes, run after lifting. Local simplification happens in the builder.

mod compact;
mod nans;

pub use compact::compact;
pub use nans::canonicalize_nans;
