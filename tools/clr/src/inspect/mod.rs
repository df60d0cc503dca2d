//! `clr inspect`: the device code in a program, library, bundle or code object.

mod images;
mod report;
mod scan;

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use code_object::Target;

use crate::{hardware, target};
use images::Images;
use report::Report;
use scan::Scan;

#[derive(clap::Args)]
pub struct Inspect {
    /// A program, library, object file, offload bundle, kpack archive or code object
    file: PathBuf,
    /// List the kernels for this target [default: the one that this machine runs]
    #[arg(long, value_name = "GFX")]
    target: Option<Target>,
    /// List only the kernels whose names contain this text
    #[arg(long, value_name = "TEXT")]
    kernel: Option<String>,
    /// Write the code objects, all or those for --target, into this directory
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    extract: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn perform(self, out: &mut impl Write) -> Result<()> {
        let report = self.examine().with_context(|| self.file.display().to_string())?;
        if self.json { crate::json::write(out, &report) } else { report.write(out) }
    }

    fn examine(&self) -> Result<Report> {
        // Asked first, since opening a named pipe would wait for a writer.
        ensure!(fs::metadata(&self.file)?.is_file(), "not a regular file");
        // SAFETY: the bytes are only parsed. As with any tool that maps its input, truncating the file
        // meanwhile ends the process.
        let bytes = unsafe { memmap2::Mmap::map(&File::open(&self.file)?) }?;
        let images = Images::find(&self.file, &bytes)?;

        let mut devices = Vec::new();
        for gpu in hardware::amd_gpus().unwrap_or_default() {
            devices.push((gpu.name, gpu.target.parse()?));
        }
        let chip = target::chip_for_images((0..images.count()).map_while(|index| images.get(index).ok()));
        devices.push(("the software GPU".to_owned(), chip.target()));
        let scan = Scan {
            devices: &devices,
            wanted: self.target.as_ref(),
            name_filter: self.kernel.as_deref().unwrap_or_default(),
            extract: self
                .extract
                .as_deref()
                .map(|directory| (directory, self.file.file_name().unwrap_or_default())),
        };
        scan.report(self.file.display().to_string(), &images)
    }
}
