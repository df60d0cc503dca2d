//! Chooses the chip that the software GPU poses as, from the code that a program holds.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::path::PathBuf;

use code_object::{Fit, Image, Target};
use softgpu_device::{CHIPS, Chip};

/// The default chip if the program has code for it, or if it has none for any.
pub fn chip_for(program: &OsStr) -> &'static Chip {
    let targets = targets_of(program).unwrap_or_default();
    let runs = |chip: &&Chip| {
        let device = chip.target();
        targets.iter().any(|target| matches!(target.fit(&device), Some(Fit::Exact | Fit::Generic)))
    };
    CHIPS.iter().find(runs).unwrap_or(Chip::DEFAULT)
}

/// Those of its first source file with device code, since a build gives all its files the same ones.
/// Whatever keeps this from reading a program is for the loader and the runtime to report.
fn targets_of(program: &OsStr) -> Option<Vec<Target>> {
    let file = File::open(locate(program)?).ok()?;
    // SAFETY: the file is about to be executed, so whoever changes it now breaks the program as well.
    let bytes = unsafe { memmap2::Mmap::map(&file) }.ok()?;
    let section = code_object::fat_binary_section(&bytes).ok()??;
    code_object::images(section).map_while(Result::ok).find_map(|image| {
        let image = Image::parse(image).ok()?;
        let targets: Vec<_> = image.entries().filter_map(|(entry, _)| entry.target.clone()).collect();
        (!targets.is_empty()).then_some(targets)
    })
}

/// The file that `exec` will run.
fn locate(program: &OsStr) -> Option<PathBuf> {
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(PathBuf::from(program)).filter(|path| path.is_file());
    }
    env::split_paths(&env::var_os("PATH")?)
        .map(|directory| directory.join(program))
        .find(|path| path.is_file())
}
