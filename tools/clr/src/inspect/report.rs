//! What `clr inspect` prints. The field names are those of its JSON.

use std::io::Write;

use anyhow::Result;
use code_object::{Kernel, Target};
use rocclr::occupancy::Limits;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub file: String,
    pub images: usize,
    pub targets: Vec<TargetRow>,
    pub devices: Vec<DeviceRow>,
    pub kernels: Vec<KernelRow>,
    pub extracted: Vec<String>,
}

#[derive(Serialize)]
pub struct TargetRow {
    pub target: String,
    pub code_objects: usize,
    pub bytes: usize,
}

#[derive(Serialize)]
pub struct DeviceRow {
    pub name: String,
    pub target: String,
    pub runs: bool,
    pub images_without_code: usize,
}

#[derive(Serialize)]
pub struct KernelRow {
    name: String,
    symbol: String,
    target: String,
    wavefront_size: u32,
    vgprs: u32,
    agprs: u32,
    sgprs: u32,
    spilled_registers: u32,
    lds_bytes: u32,
    scratch_bytes: u32,
    dynamic_stack: bool,
    max_workgroup_size: u32,
    /// None for a processor whose limits we do not know.
    waves_per_simd: Option<u32>,
}

impl KernelRow {
    pub fn new(name: String, target: &Target, kernel: Kernel) -> Self {
        Self {
            name,
            target: target.to_string(),
            wavefront_size: kernel.wavefront_size,
            vgprs: kernel.vgpr_count,
            agprs: kernel.agpr_count,
            sgprs: kernel.sgpr_count,
            spilled_registers: kernel.vgpr_spill_count.saturating_add(kernel.sgpr_spill_count),
            lds_bytes: kernel.group_segment_fixed_size,
            scratch_bytes: kernel.private_segment_fixed_size,
            dynamic_stack: kernel.uses_dynamic_stack,
            max_workgroup_size: kernel.max_flat_workgroup_size,
            waves_per_simd: Limits::of(target).map(|limits| limits.waves_per_simd(&kernel)),
            symbol: kernel.name,
        }
    }
}

impl Report {
    pub fn write(&self, out: &mut impl Write) -> Result<()> {
        writeln!(out, "{:24} {:>12} {:>12}", "Target", "Code objects", "Bytes")?;
        for TargetRow { target, code_objects, bytes } in &self.targets {
            writeln!(out, "{:24} {code_objects:12} {bytes:12}", printable(target))?;
        }
        writeln!(out)?;
        for DeviceRow { name, target, images_without_code: lacking, .. } in &self.devices {
            let remedy = format!("compile with --offload-arch={target}");
            match *lacking {
                0 => writeln!(out, "Runs on {name} ({target}).")?,
                all if all == self.images => writeln!(out, "Does not run on {name}: {remedy}.")?,
                _ => writeln!(
                    out,
                    "Runs in part on {name}: {lacking} of {} images lack code; {remedy}.",
                    self.images
                )?,
            }
        }
        if !self.extracted.is_empty() {
            writeln!(out)?;
            return Ok(self.extracted.iter().try_for_each(|path| writeln!(out, "Wrote {path}"))?);
        }

        let mut kernels: Vec<_> = self.kernels.iter().collect();
        kernels.sort_by_key(|kernel| &kernel.target);
        for kernels in kernels.chunk_by(|a, b| a.target == b.target) {
            writeln!(out, "\nKernels for {}: {}", kernels[0].target, kernels.len())?;
            writeln!(out, "Wave VGPRs SGPRs Spills    LDS Scratch Waves/SIMD  Name")?;
            for kernel in kernels {
                let KernelRow { wavefront_size, vgprs, sgprs, spilled_registers, lds_bytes, .. } = kernel;
                let scratch =
                    format!("{}{}", kernel.scratch_bytes, if kernel.dynamic_stack { "+" } else { "" });
                let waves = kernel.waves_per_simd.map_or("?".to_owned(), |waves| waves.to_string());
                write!(out, "{wavefront_size:4} {vgprs:5} {sgprs:5} {spilled_registers:6} {lds_bytes:6} ")?;
                writeln!(out, "{scratch:>7} {waves:>10}  {}", printable(&kernel.name))?;
            }
        }
        if kernels.is_empty() {
            writeln!(out, "\nNo kernel to list.")?;
        }
        Ok(())
    }
}

/// Names come from the file, and must not drive the terminal.
fn printable(name: &str) -> String {
    name.replace(char::is_control, "\u{fffd}")
}
