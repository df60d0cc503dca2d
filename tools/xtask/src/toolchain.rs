//! Which ROCm compiles the programs.

use std::env;

use anyhow::{Result, bail};

/// Set to `7`, it chooses [`Toolchain::Rocm7`]. Tests inherit it.
pub const TOOLCHAIN_VARIABLE: &str = "CLR_ROCM";

#[derive(Clone, Copy, PartialEq)]
pub enum Toolchain {
    /// The installed ROCm, or else the one in Debian's testing suite.
    Any,
    Rocm7,
}

impl Toolchain {
    pub fn from_environment() -> Result<Self> {
        match env::var_os(TOOLCHAIN_VARIABLE) {
            None => Ok(Self::Any),
            Some(value) if value == "7" => Ok(Self::Rocm7),
            Some(value) => bail!("{TOOLCHAIN_VARIABLE} must be 7 or unset, not {value:?}"),
        }
    }

    pub fn oldest_version(self) -> (u32, u32) {
        match self {
            Self::Any => (6, 2),
            Self::Rocm7 => (7, 2),
        }
    }
}
