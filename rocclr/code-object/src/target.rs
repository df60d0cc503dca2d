//! Target ids, and whether code for one runs on another.

use std::fmt;
use std::str::FromStr;

use crate::processor::Processor;
use crate::{Error, Result};

const TRIPLE: &str = "amdgcn-amd-amdhsa";

/// A target id: a processor and its two optional features, as in `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub processor: String,
    pub sramecc: Feature,
    pub xnack: Feature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    /// Not named: the code runs either way, or the processor has no such feature.
    Any,
    Off,
    On,
}

/// How code suits a device, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Exact,
    /// Compiled for the device's family, such as `gfx11-generic`.
    Generic,
    /// Compiled for another chip whose code is valid on the device, such as gfx1030 on gfx1031.
    Sibling,
}

impl Target {
    /// The name that HSA and comgr use, as in `amdgcn-amd-amdhsa--gfx1100`.
    pub fn isa_name(&self) -> String {
        format!("{TRIPLE}--{self}")
    }

    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// The generic target that covers this processor, with the same features.
    pub fn generic(&self) -> Option<Self> {
        let generic = Processor::named(&self.processor)?.generic?;
        Some(Self { processor: generic.to_owned(), ..*self })
    }

    /// Whether code compiled for this target runs on `device`.
    pub fn fit(&self, device: &Self) -> Option<Fit> {
        let allows = |code, device| code == Feature::Any || code == device;
        if !allows(self.sramecc, device.sramecc) || !allows(self.xnack, device.xnack) {
            return None;
        }
        if self.processor == device.processor {
            return Some(Fit::Exact);
        }
        let chip = Processor::named(&device.processor)?;
        if chip.generic == Some(&self.processor) {
            return Some(Fit::Generic);
        }
        chip.siblings.contains(&self.processor.as_str()).then_some(Fit::Sibling)
    }

    /// Code for fewer of them is more specific.
    pub fn unnamed_features(&self) -> usize {
        usize::from(self.sramecc == Feature::Any) + usize::from(self.xnack == Feature::Any)
    }

    /// `None` for a processor newer than our table.
    pub(crate) fn from_elf_flags(flags: u32) -> Option<Self> {
        let feature = |shift: u32| {
            [Feature::Any, Feature::Any, Feature::Off, Feature::On][(flags >> shift & 3) as usize]
        };
        let processor = Processor::with_machine(flags as u8)?.name.to_owned();
        Some(Self { processor, sramecc: feature(10), xnack: feature(8) })
    }
}

impl FromStr for Target {
    type Err = Error;

    /// Takes a target id, with or without the triple before it.
    fn from_str(text: &str) -> Result<Self> {
        let bad = || Error::BadTarget(text.to_owned());
        // Old bundlers left out the triple's empty fourth part, and so one of the two dashes.
        let id = text.strip_prefix(TRIPLE).map_or(text, |rest| rest.trim_start_matches('-'));
        let mut parts = id.split(':');
        let processor = parts.next().unwrap_or_default();
        let model = processor.strip_prefix("gfx").ok_or_else(bad)?;
        let is_plain = |c: char| c.is_ascii_digit() || c.is_ascii_lowercase() || c == '-';
        if !model.starts_with(|c: char| c.is_ascii_digit()) || !model.chars().all(is_plain) {
            return Err(bad());
        }
        let mut target = Self { processor: processor.to_owned(), sramecc: Feature::Any, xnack: Feature::Any };
        for part in parts {
            let (feature, setting) = match part {
                "sramecc+" => (&mut target.sramecc, Feature::On),
                "sramecc-" => (&mut target.sramecc, Feature::Off),
                "xnack+" => (&mut target.xnack, Feature::On),
                "xnack-" => (&mut target.xnack, Feature::Off),
                _ => return Err(bad()),
            };
            if std::mem::replace(feature, setting) != Feature::Any {
                return Err(bad());
            }
        }
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.processor)?;
        for (name, feature) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            match feature {
                Feature::Any => {}
                Feature::Off => write!(out, ":{name}-")?,
                Feature::On => write!(out, ":{name}+")?,
            }
        }
        Ok(())
    }
}
