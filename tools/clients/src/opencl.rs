//! The OpenCL clients.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::python::{self, pytest};
use crate::setup::{program, run};
use crate::suite::Suite;
use crate::tally::Format;

/// These fail for causes outside the runtime, and with AMD's driver too.
const PIGLIT_LEFT_OUT: [&str; 6] = [
    // piglit warns of the queries that it does not know.
    "clgetdeviceinfo",
    // piglit warns if arguments have names although the build did not ask for them.
    "clgetkernelarginfo",
    // The ICD loader answers for a null platform.
    "addressforplatform",
    // Debian's piglit runs in another directory than the test expects.
    "include-directories",
    // LLVM's calling convention has changed.
    "call-clobbers-amdgcn",
    // The compiler drops a `vstorea_half3` to a private array that has room for three halves and not for four.
    "vstorea_half-.*-private",
];

/// The whole `cl` profile, in parts.
pub fn piglit(_: &Path) -> Result<Vec<Suite>> {
    let parts = [
        ("api", 83, "-t ^api -t ^custom -t ^interop"),
        ("build", 41, "-t ^program -x ^program@execute"),
        ("execute", 1285, "-t ^program@execute -x @builtin@ -x @store@ -x @vload@ -x @vstore@"),
        ("memory", 1120, "-t execute@store@ -t execute@vload@ -t execute@vstore@"),
        ("builtin", 1639, "-t execute@builtin@"),
    ];
    let suite = |(name, passes, filter)| {
        let left_out = PIGLIT_LEFT_OUT.join("|");
        let script =
            format!("piglit run cl -1 {filter} -x '{left_out}' results && piglit summary console results");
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
    let source = python::source_of("pyopencl", &version, &[], directory)?;
    let files = [
        ("wrapper", 44),
        ("enqueue_copy", 2),
        ("arrays_in_structs", 1),
        ("clrandom", 14),
        ("clmath", 25),
        ("array", 158),
        ("algorithm", 55),
    ];
    let suite = |(name, passes)| {
        pytest(name, passes, source.join(format!("test/test_{name}.py")))
            .with_variable("PYOPENCL_TEST", "AMD")
            // The tests compare with NumPy, whose AVX-512 arctangent is less exact than they allow for.
            .with_variable("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_ICL AVX512_SPR")
    };
    Ok(files.map(suite).into())
}

pub fn clblast(_: &Path) -> Result<Vec<Suite>> {
    let routines =
        [("xaxpy", 180), ("xdot", 108), ("xnrm2", 60), ("xger", 324), ("xgemv", 1296), ("xgemm", 3468)];
    let suite =
        |(name, passes)| Suite::new(name, Format::ClBlast, passes, &[&format!("clblast_test_{name}"), "-q"]);
    Ok(routines.map(suite).into())
}

pub fn tinygrad(directory: &Path) -> Result<Vec<Suite>> {
    Ok(vec![python::tinygrad("CL", 21, directory)?])
}

/// Recovers a word of four letters from its MD5. hashcat's self-test and its checks of the driver stay on.
pub fn hashcat(_: &Path) -> Result<Vec<Suite>> {
    let script = "XDG_DATA_HOME=$PWD hashcat --backend-ignore-hip --potfile-disable --hwmon-disable -O -m 0 -a 3 \
                  $(printf clrs | md5sum | cut -c-32) '?l?l?l?l'";
    Ok(vec![Suite::new("md5", Format::Text(":clrs\n".into()), 1, &["sh", "-c", script])])
}

/// One of our programs, which compares a client's OpenCL code with its CPU code.
fn against_cpu(file: &str, passes: u32) -> Suite {
    pytest("cpu", passes, program(file))
}

pub fn darktable(_: &Path) -> Result<Vec<Suite>> {
    Ok(vec![against_cpu("test_darktable.py", 1)])
}

pub fn ffmpeg(_: &Path) -> Result<Vec<Suite>> {
    Ok(vec![against_cpu("test_ffmpeg.py", 9)])
}

pub fn opencv(_: &Path) -> Result<Vec<Suite>> {
    // Otherwise it falls back to the CPU when a kernel fails.
    let suite = against_cpu("test_opencv.py", 10).with_variable("OPENCV_OPENCL_RAISE_ERROR", "1");
    Ok(vec![suite.with_variable("OPENCV_OPENCL_CACHE_ENABLE", "0")])
}
