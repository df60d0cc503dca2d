//! Gives a program AMD's OpenCL driver and no other, for `--runtime amd`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;

use crate::environment::Environment;
use crate::layout::{OPENCL_ENTRY, cached};
use crate::registration::SYSTEM_VENDORS;

/// The loader module ends a program that asks for this, with the cause. Most programs never use OpenCL.
const MISSING_DRIVER: &str = "libclr-missing-amdocl64.so";

pub fn select(environment: &mut Environment) -> Result<()> {
    let library = installed().unwrap_or_else(|| MISSING_DRIVER.into());
    let name = format!("amd-icd-{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(&library));
    let vendors = cached(&name, |vendors| fs::write(vendors.join("amd.icd"), format!("{library}\n")))?;
    environment.set("OCL_ICD_VENDORS", vendors);
    environment.remove("OCL_ICD_FILENAMES");
    Ok(())
}

/// The library of the first of AMD's entries among those that OpenCL's loader would read.
fn installed() -> Option<String> {
    let chosen = env::var_os("OCL_ICD_VENDORS").filter(|value| !value.is_empty()).map(PathBuf::from);
    let system = Path::new(SYSTEM_VENDORS);
    // The variable may also name one entry, by a path or within the system's directory.
    let places =
        chosen.into_iter().flat_map(|chosen| [chosen.clone(), system.join(chosen)]).chain([system.into()]);
    let mut entries = places.flat_map(|place| match fs::read_dir(&place) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![place],
    });
    entries.find_map(|entry| {
        let library = fs::read_to_string(&entry).ok()?.trim().to_owned();
        let is_there = !library.contains('/') || Path::new(&library).exists();
        // clr-rs's driver has the same name as AMD's.
        (library.contains("libamdocl") && is_there && !entry.ends_with(OPENCL_ENTRY)).then_some(library)
    })
}
