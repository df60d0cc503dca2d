//! The OpenCL clients.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::hip::python::tinygrad_on;
use crate::setup::{once, run};
use crate::suite::Suite;
use crate::tally::Format;

/// These pass neither on PoCL nor on AMD's ICD. In turn: piglit warns of queries that it does not know; the ICD loader
/// answers for a null platform; Debian's piglit runs in another directory; LLVM's calling convention has changed.
const PIGLIT_LEFT_OUT: &str =
    "-x clgetdeviceinfo -x addressforplatform -x include-directories -x call-clobbers-amdgcn";

/// The whole `cl` profile, in parts.
pub fn piglit(_: &Path) -> Result<Vec<Suite>> {
    let parts = [
        ("api", 0, "-t ^api -t ^custom -t ^interop"),
        ("build", 0, "-t ^program -x ^program@execute"),
        ("execute", 0, "-t ^program@execute -x @builtin@ -x @store@ -x @vload@ -x @vstore@"),
        ("memory", 0, "-t execute@store@ -t execute@vload@ -t execute@vstore@"),
        ("builtin", 0, "-t execute@builtin@"),
    ];
    let suite = |(name, passes, filter)| {
        let script =
            format!("piglit run cl -1 {filter} {PIGLIT_LEFT_OUT} results && piglit summary console results");
        Suite {
            runs_kernels: name != "build",
            ..Suite::new(name, Format::Piglit, passes, &["sh", "-c", &script])
        }
    };
    Ok(parts.map(suite).into())
}

pub fn pyopencl(directory: &Path) -> Result<Vec<Suite>> {
    let version =
        run(Command::new("python3").args(["-c", "import pyopencl; print(pyopencl.VERSION_TEXT, end='')"]))?;
    // Only the source archive has the tests.
    once(directory, &version, || {
        let download = ["download", "--no-deps", "--no-binary=pyopencl", &format!("pyopencl=={version}")];
        run(Command::new("pip").args(download).current_dir(directory))?;
        let (archive, tests) = (format!("pyopencl-{version}.tar.gz"), format!("pyopencl-{version}/test"));
        run(Command::new("tar").args(["-xf", &archive, &tests]).current_dir(directory)).map(drop)
    })?;
    let files = [
        ("wrapper", 0),
        ("enqueue_copy", 0),
        ("arrays_in_structs", 0),
        ("clrandom", 0),
        ("clmath", 0),
        ("array", 0),
        ("algorithm", 0),
    ];
    let suite = |(name, passes)| {
        Suite::new(name, Format::Pytest, passes, &["python3", "-m", "pytest", "-v"])
            .with_argument(directory.join(format!("pyopencl-{version}/test/test_{name}.py")))
            .with_variable("PYOPENCL_TEST", "AMD")
    };
    Ok(files.map(suite).into())
}

pub fn clblast(_: &Path) -> Result<Vec<Suite>> {
    let routines =
        [("xaxpy", 180), ("xdot", 108), ("xnrm2", 60), ("xger", 324), ("xgemv", 1296), ("xgemm", 0)];
    let suite =
        |(name, passes)| Suite::new(name, Format::ClBlast, passes, &[&format!("clblast_test_{name}"), "-q"]);
    Ok(routines.map(suite).into())
}

pub fn tinygrad(directory: &Path) -> Result<Vec<Suite>> {
    Ok(vec![tinygrad_on("CL", 21, directory)?])
}
