//! The clients: where each comes from, what is run, and how many cases must pass.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::backend_ops;
use crate::tally::Format;

pub struct Client {
    pub name: &'static str,
    /// From Debian.
    pub packages: &'static str,
    /// Fetches what else is needed into a directory that is kept, and lists the suites.
    pub prepare: fn(&Path) -> Result<Vec<Suite>>,
}

const LLAMA: &str = "llama.cpp-tests llama.cpp-tools libggml0-backend-hip";

#[rustfmt::skip]
pub const CLIENTS: &[Client] = &[
    Client { name: "tinygrad", packages: "python3-pip python3-setuptools python3-pytest python3-numpy", prepare: tinygrad },
    Client { name: "rocprim", packages: "librocprim-tests", prepare: rocprim },
    Client { name: "llama-ops", packages: LLAMA, prepare: backend_ops::small },
    Client { name: "llama-ops-all", packages: LLAMA, prepare: backend_ops::every_operation },
    Client { name: "llama-model", packages: "llama.cpp-tools libggml0-backend-hip python3-gguf python3-torch python3-transformers python3-sentencepiece", prepare: llama_model },
    Client { name: "rocfft", packages: "librocfft0-tests", prepare: rocfft },
    Client { name: "rocblas", packages: "librocblas4-tests", prepare: rocblas },
];

pub struct Suite {
    pub name: String,
    pub command: Vec<OsString>,
    pub variables: Vec<(&'static str, OsString)>,
    pub format: Format,
    pub passes: u32,
    pub runs_kernels: bool,
}

impl Suite {
    pub fn new(name: &str, format: Format, passes: u32, command: &[&str]) -> Self {
        let command = command.iter().map(OsString::from).collect();
        Self { name: name.to_owned(), command, variables: Vec::new(), format, passes, runs_kernels: true }
    }

    fn with_argument(mut self, argument: impl Into<OsString>) -> Self {
        self.command.push(argument.into());
        self
    }

    fn with_variable(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }
}

fn tinygrad(directory: &Path) -> Result<Vec<Suite>> {
    const VERSION: &str = "0.14.0";
    let source = directory.join(format!("tinygrad-{VERSION}"));
    // Only the source archive has the tests.
    once(directory, VERSION, || {
        let download = ["download", "--no-deps", "--no-binary=:all:", "--no-build-isolation"];
        run(Command::new("pip").args(download).arg(format!("tinygrad=={VERSION}")).current_dir(directory))?;
        run(Command::new("tar").arg("-xf").arg(format!("tinygrad-{VERSION}.tar.gz")).current_dir(directory))
            .map(drop)
    })?;
    let suite = Suite::new("test_tiny", Format::Pytest, 19, &["python3", "-m", "pytest", "-v"])
        .with_argument(source.join("test/test_tiny.py"))
        .with_variable("PYTHONPATH", source)
        // For AMD's runtime: `clr run` replaces it with ours.
        .with_variable("HIP_PATH", "/usr/lib/x86_64-linux-gnu/libamdhip64.so")
        .with_variable("DEV", "HIP");
    Ok(vec![suite])
}

fn rocprim(_: &Path) -> Result<Vec<Suite>> {
    let programs = [
        ("test_basic", 2),
        ("test_hip_api", 1),
        ("test_hip_async_copy", 3),
        ("test_hipgraph_basic", 3),
        ("test_intrinsics", 37),
        ("test_warp_scan", 441),
        ("test_warp_reduce", 343),
        ("test_block_reduce", 360),
        ("test_texture_cache_iterator", 7),
    ];
    let suite = |(name, passes)| {
        Suite::new(name, Format::GoogleTest, passes, &[&format!("/usr/libexec/rocm/librocprim-tests/{name}")])
    };
    Ok(programs.map(suite).into())
}

fn llama_model(directory: &Path) -> Result<Vec<Suite>> {
    const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
    once(directory, "model", || {
        let mut convert = Command::new("python3");
        convert.arg("/usr/share/doc/llama.cpp-tools/scripts/convert_hf_to_gguf.py");
        convert.env("PYTHONPATH", "/usr/share/llama.cpp/llama.cpp-tools").current_dir(directory);
        let download =
            ["download", MODEL, "--local-dir", "model", "--include", "*.json", "--include", "*.safetensors"];
        run(Command::new("hf").args(download).current_dir(directory))?;
        run(convert.args(["model", "--outtype", "f16", "--outfile", "f16.gguf"]))?;
        run(Command::new("llama-quantize").args(["f16.gguf", "q8.gguf", "Q8_0"]).current_dir(directory))
            .map(drop)
    })?;
    let model = directory.join("q8.gguf");
    let arguments =
        ["-p", "The capital of France is", "-n", "8", "--temp", "0", "-no-cnv", "--no-warmup", "-c", "256"];
    let on_cpu = run(Command::new("llama-completion").args(arguments).args(["-ngl", "0", "-m"]).arg(&model))?;
    ensure!(on_cpu.contains("Paris"), "llama.cpp's CPU back end printed {on_cpu:?}");
    // Naming the device stops it from falling back to the CPU.
    let command =
        [&["llama-completion"], &arguments[..], &["-ngl", "99", "--device", "ROCm0", "-m"]].concat();
    Ok(vec![
        Suite::new("completion", Format::Text(on_cpu.trim().to_owned()), 1, &command).with_argument(model),
    ])
}

fn rocfft(_: &Path) -> Result<Vec<Suite>> {
    // Otherwise the cases are chosen at random, failures count as skips, and a cache could stand in for hipRTC.
    let suite = |name, passes, filter| {
        let program = "/usr/libexec/rocm/librocfft0-tests/rocfft-test";
        Suite::new(
            name,
            Format::GoogleTest,
            passes,
            &[program, "--seed", "1", "--skip_runtime_fails", "false", filter],
        )
        .with_variable("ROCFFT_RTC_CACHE_PATH", "kernels.db")
    };
    Ok(vec![
        suite("length_64", 30, "--gtest_filter=pow2_1D/accuracy_test.*_len_64_*"),
        suite("unit", 29, "--gtest_filter=rocfft_UnitTest.*"),
    ])
}

fn rocblas(_: &Path) -> Result<Vec<Suite>> {
    let filter = "--gtest_filter=_/axpy.*quick*f32_r*:_/dot.*quick*f32_r*:_/gemv.*quick_gemv_small_f32_r*:\
                  _/gemm.*quick_gemm_small_f32_r_NN*";
    Ok(vec![Suite::new(
        "small",
        Format::GoogleTest,
        758,
        &["/usr/libexec/rocm/librocblas4-tests/rocblas-test", filter],
    )])
}

/// Does `work` unless it has been completed before.
fn once(directory: &Path, name: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let mark = directory.join(format!("{name}.done"));
    if !mark.exists() {
        eprintln!("==> Downloading into {}", directory.display());
        work()?;
        fs::write(mark, "")?;
    }
    Ok(())
}

pub fn run(command: &mut Command) -> Result<String> {
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
