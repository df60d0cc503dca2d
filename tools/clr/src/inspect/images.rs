//! Finds the images in a file, or in the kpack archives that it refers to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use code_object::kpack::{self, Reference};
use code_object::{Error, Image};
use rocclr::program::kpack::{OpenArchive, archives_present};

pub const ELF_MAGIC: &[u8] = b"\x7fELF";
const UNKNOWN_FORMAT: &str = "not an ELF file or an offload bundle";

pub enum Images<'a> {
    InFile(Vec<&'a [u8]>),
    /// Each key is an image, whose code objects may be spread over the archives.
    Archived {
        archives: Vec<Arc<OpenArchive>>,
        keys: Vec<String>,
    },
}

impl<'a> Images<'a> {
    /// A host file holds an image for each source file. Anything else is one image, or several end to end.
    pub fn find(path: &Path, file: &'a [u8]) -> Result<Self> {
        const AMDGPU_MACHINE: &[u8] = &224u16.to_le_bytes();
        ensure!(!file.is_empty(), "the file is empty");
        ensure!(file.len() >= ELF_MAGIC.len(), UNKNOWN_FORMAT);
        if file.starts_with(kpack::MAGIC) {
            return Self::archived(&[path.to_owned()], |_| true);
        }
        if file.starts_with(ELF_MAGIC) && file.get(18..20) == Some(AMDGPU_MACHINE) {
            return Ok(Self::InFile(vec![file]));
        }
        let mut section = file;
        if file.starts_with(ELF_MAGIC) {
            if let Some(reference) = code_object::host_section(file, kpack::SECTION)? {
                let reference = Reference::parse(reference)?;
                let paths = archives_present(&reference, &path.canonicalize()?.with_file_name(""));
                ensure!(
                    !paths.is_empty(),
                    "its code is in kpack archives, and none is at {:?}",
                    reference.paths
                );
                return Self::archived(&paths, |key| reference.owns(key));
            }
            section = code_object::fat_binary_section(file)?
                .context("no device code: it has no .hip_fatbin section")?;
        }
        match code_object::images(section).collect::<Result<Vec<_>, _>>() {
            Ok(images) if !images.is_empty() => Ok(Self::InFile(images)),
            Ok(_) | Err(Error::UnknownFormat) if section.len() == file.len() => bail!(UNKNOWN_FORMAT),
            Ok(_) => bail!("no device code: its .hip_fatbin section is empty"),
            Err(error) => Err(error.into()),
        }
    }

    fn archived(paths: &[PathBuf], is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let archives = paths.iter().map(|path| OpenArchive::at(path)).collect::<Result<Vec<_>, _>>()?;
        let keys = archives.iter().flat_map(|archive| archive.table.keys()).filter(|key| is_wanted(key));
        let keys: BTreeSet<_> = keys.map(str::to_owned).collect();
        ensure!(!keys.is_empty(), "no device code for it in {paths:?}");
        Ok(Self::Archived { archives, keys: keys.into_iter().collect() })
    }

    pub fn count(&self) -> usize {
        match self {
            Self::InFile(images) => images.len(),
            Self::Archived { keys, .. } => keys.len(),
        }
    }

    pub fn get(&self, index: usize) -> Result<Image<'a>> {
        match self {
            Self::InFile(images) => Ok(Image::parse(images[index])?),
            Self::Archived { archives, keys } => {
                let mut parts = Vec::new();
                for archive in archives {
                    for (target, item) in archive.table.items(&keys[index]) {
                        parts.push((target.to_owned(), archive.extract(item)?));
                    }
                }
                Ok(Image::from_parts(parts))
            }
        }
    }
}
