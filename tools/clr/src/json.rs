//! What `--json` prints.

use std::io::Write;

use anyhow::Result;

pub fn write(out: &mut impl Write, value: &impl serde::Serialize) -> Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    Ok(writeln!(out)?)
}
