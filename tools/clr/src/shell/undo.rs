//! What `clr env` has done to a shell. The shell keeps the record, in a variable.

use std::collections::BTreeMap;
use std::env::{self, VarError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub const RECORD_VARIABLE: &str = "CLR_ENV";

/// By variable.
pub type Record = BTreeMap<String, Done>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Done {
    Replaced {
        old: Option<String>,
        new: Option<String>,
    },
    /// Entries of a list, joined by colons.
    Prepended(String),
}

pub fn inherited() -> Result<Option<Record>> {
    let Some(text) = current(RECORD_VARIABLE)? else { return Ok(None) };
    serde_json::from_str(&text)
        .with_context(|| format!("{RECORD_VARIABLE} is not as `clr env` set it: unset it"))
}

pub fn current(variable: &str) -> Result<Option<String>> {
    match env::var(variable) {
        Err(VarError::NotPresent) => Ok(None),
        value => value.map(Some).with_context(|| format!("cannot read {variable}")),
    }
}

impl Done {
    /// The variable's value without our change, and with whatever the user has done to it since.
    pub fn undone(&self, current: Option<String>) -> Option<String> {
        match self {
            Self::Replaced { old, new } if *new == current => old.clone(),
            Self::Replaced { .. } => current,
            Self::Prepended(front) => {
                let mut entries: Vec<_> = current.as_ref()?.split(':').collect();
                for ours in front.split(':') {
                    if let Some(index) = entries.iter().position(|entry| *entry == ours) {
                        entries.remove(index);
                    }
                }
                (!entries.is_empty()).then(|| entries.join(":"))
            }
        }
    }
}
