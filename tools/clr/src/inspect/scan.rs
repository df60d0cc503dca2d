//! Reads the images of a file on all cores. Only the listed target's metadata is touched, which is what
//! keeps a library of a gigabyte quick.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use code_object::{CodeObject, Image, KernelKind, Target};
use rayon::prelude::*;
use softgpu_device::source::readable;

use super::images::{ELF_MAGIC, Images};
use super::report::{DeviceRow, KernelRow, Report, TargetRow};

pub struct Scan<'a> {
    /// This machine's, each with its name, best first.
    pub devices: &'a [(String, Target)],
    pub wanted: Option<&'a Target>,
    pub name_filter: &'a str,
    /// The directory, and how the files' names begin.
    pub extract: Option<(&'a Path, &'a OsStr)>,
}

/// What one image adds to the report.
struct Findings {
    /// Each entry's label and size.
    entries: Vec<(String, usize)>,
    /// For each device, whether the image has code for it.
    runs: Vec<bool>,
    kernels: Vec<KernelRow>,
    extracted: Vec<String>,
}

impl Scan<'_> {
    pub fn report(&self, file: String, images: &Images) -> Result<Report> {
        if let Some((directory, _)) = self.extract {
            fs::create_dir_all(directory)
                .with_context(|| format!("cannot create {}", directory.display()))?;
        }
        let read = |index| self.read_image(index, &images.get(index)?);
        let findings: Vec<_> = (0..images.count()).into_par_iter().map(read).collect::<Result<_>>()?;

        let mut targets = BTreeMap::new();
        for (label, size) in findings.iter().flat_map(|found| &found.entries) {
            let row = targets.entry(label).or_insert(TargetRow {
                target: label.clone(),
                code_objects: 0,
                bytes: 0,
            });
            row.code_objects += 1;
            row.bytes += size;
        }
        ensure!(!targets.is_empty(), "no device code: its bundles hold only host code");
        if let Some(wanted) = self.wanted {
            let held: Vec<_> = targets.keys().map(|label| label.as_str()).collect();
            let found = held.iter().any(|label| label.parse().is_ok_and(|target| is_wanted(&target, wanted)));
            ensure!(found, "no code for {wanted}; it holds {}", held.join(", "));
        }
        let devices = self.devices.iter().enumerate().map(|(index, (name, target))| {
            let lacking = findings.iter().filter(|found| !found.runs[index]).count();
            DeviceRow {
                name: name.clone(),
                target: target.to_string(),
                runs: lacking == 0,
                images_without_code: lacking,
            }
        });
        let targets = targets.into_values().collect();
        let devices = devices.collect();
        let extracted = findings.iter().flat_map(|found| found.extracted.clone()).collect();
        let kernels = findings.into_iter().flat_map(|found| found.kernels).collect();
        Ok(Report { file, images: images.count(), targets, devices, kernels, extracted })
    }

    fn read_image(&self, index: usize, image: &Image) -> Result<Findings> {
        let entries: Vec<_> = image.entries().collect();
        let best_for = |device: &Target| {
            let fits = entries
                .iter()
                .filter_map(|(entry, _)| Some((entry.target.as_ref()?.fit(device)?, entry.label())));
            fits.min().map(|(_, label)| label)
        };
        let best: Vec<_> = self.devices.iter().map(|(_, device)| best_for(device)).collect();
        let default =
            best.iter().flatten().next().cloned().or(entries.first().map(|(entry, _)| entry.label()));

        let mut kernels = Vec::new();
        let mut extracted = Vec::new();
        for (entry, code) in &entries {
            let label = entry.label();
            let named = self
                .wanted
                .map(|wanted| entry.target.as_ref().is_some_and(|target| is_wanted(target, wanted)));
            // Bitcode and SPIR-V have no registers yet.
            if named.unwrap_or(default.as_ref() == Some(&label)) && code.starts_with(ELF_MAGIC) {
                self.list_kernels(code, &mut kernels)
                    .with_context(|| format!("image {index} for {label}"))?;
            }
            if let Some((directory, stem)) = self.extract.filter(|_| named != Some(false)) {
                // The label comes from the file, and must not steer the path.
                let label = label.replace(|c: char| !c.is_ascii_alphanumeric() && !"+-".contains(c), "_");
                let extension = if code.starts_with(ELF_MAGIC) { "hsaco" } else { "bin" };
                let mut name = stem.to_owned();
                name.push(format!(".{index}.{label}.{extension}"));
                let path = directory.join(name);
                let written = File::create(&path).and_then(|mut file| file.write_all(code));
                written.with_context(|| format!("cannot write {}", path.display()))?;
                extracted.push(path.display().to_string());
            }
        }
        let entries = entries.iter().map(|(entry, code)| (entry.label(), code.len())).collect();
        Ok(Findings { entries, runs: best.iter().map(Option::is_some).collect(), kernels, extracted })
    }

    fn list_kernels(&self, code: &[u8], rows: &mut Vec<KernelRow>) -> Result<()> {
        let object = CodeObject::parse(code)?;
        for kernel in
            object.metadata()?.kernels.into_iter().filter(|kernel| kernel.kind == KernelKind::Normal)
        {
            let name = readable(&kernel.name);
            if name.contains(self.name_filter) || kernel.name.contains(self.name_filter) {
                rows.push(KernelRow::new(name, object.target(), kernel));
            }
        }
        Ok(())
    }
}

/// `--target gfx90a` takes in `gfx90a:xnack+` and `gfx90a:xnack-`.
fn is_wanted(target: &Target, wanted: &Target) -> bool {
    target.processor == wanted.processor && wanted.fit(target).is_some()
}
