//! Why device code cannot be read.

use std::fmt::Display;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not device code: it is not an offload bundle, a compressed bundle or an ELF file")]
    UnknownFormat,
    #[error("truncated device code: {what} reaches byte {needed}, past the end")]
    Truncated { what: &'static str, needed: usize },
    #[error("damaged {what}: {cause}")]
    Damaged { what: &'static str, cause: String },
    #[error("{what} is {value}, past the limit of {limit}")]
    PastLimit { what: &'static str, value: u64, limit: u64 },
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("`{0}` is not a target id such as gfx1100 or gfx90a:sramecc+:xnack-")]
    BadTarget(String),
    #[error("no code for {device}: it holds {}", list(held))]
    NoCodeForDevice { device: String, held: Vec<String> },
}

fn list(held: &[String]) -> String {
    if held.is_empty() { "no device code".to_owned() } else { held.join(", ") }
}

impl Error {
    pub(crate) fn damaged(what: &'static str, cause: impl Display) -> Self {
        Self::Damaged { what, cause: cause.to_string() }
    }
}

/// Blames another library's parse error on a part of the input.
pub(crate) trait Blame<T> {
    fn blame(self, what: &'static str) -> Result<T>;
}

impl<T, E: Display> Blame<T> for std::result::Result<T, E> {
    fn blame(self, what: &'static str) -> Result<T> {
        self.map_err(|cause| Error::damaged(what, cause))
    }
}
