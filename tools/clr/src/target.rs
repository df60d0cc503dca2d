//! Chooses the chip that the software GPU poses as, from the code that a program holds.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::path::PathBuf;

use code_object::{Fit, Image, Target};
use memmap2::Mmap;
use softgpu_device::{CHIPS, Chip};

/// Whatever keeps this from reading the program is for the loader and the runtime to report.
pub fn chip_for_program(program: &OsStr) -> &'static Chip {
    let Some(bytes) = map(program) else { return Chip::DEFAULT };
    let Ok(Some(section)) = code_object::fat_binary_section(&bytes) else { return Chip::DEFAULT };
    let images = code_object::images(section).map_while(Result::ok);
    chip_for_images(images.filter_map(|image| Image::parse(image).ok()))
}

/// The default chip if there is code for it, or if there is none for any. Only the first image with device code is
/// read, since a build gives all its source files the same targets.
pub fn chip_for_images<'a>(images: impl Iterator<Item = Image<'a>>) -> &'static Chip {
    let mut targets = images.map(|image| targets_of(&image));
    let targets = targets.find(|targets| !targets.is_empty()).unwrap_or_default();
    let runs = |chip: &&Chip| {
        let device = chip.target();
        targets.iter().any(|target| matches!(target.fit(&device), Some(Fit::Exact | Fit::Generic)))
    };
    CHIPS.iter().find(runs).unwrap_or(Chip::DEFAULT)
}

fn targets_of(image: &Image) -> Vec<Target> {
    image.entries().filter_map(|(entry, _)| entry.target.clone()).collect()
}

fn map(program: &OsStr) -> Option<Mmap> {
    let file = File::open(locate(program)?).ok()?;
    // SAFETY: the file is about to be executed, so whoever changes it now breaks the program as well.
    unsafe { Mmap::map(&file) }.ok()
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
