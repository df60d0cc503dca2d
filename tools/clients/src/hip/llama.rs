//! llama.cpp generating text with a real model.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::setup::{once, run};
use crate::suite::Suite;
use crate::tally::Format;

pub fn model(directory: &Path) -> Result<Vec<Suite>> {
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
    let on_cpu =
        run(Command::new("llama-completion").args(arguments).args(["--device", "none", "-m"]).arg(&model))?;
    ensure!(on_cpu.contains("Paris"), "llama.cpp's CPU back end printed {on_cpu:?}");
    // Naming the device stops it from falling back to the CPU.
    let command =
        [&["llama-completion"], &arguments[..], &["-ngl", "99", "--device", "ROCm0", "-m"]].concat();
    Ok(vec![
        Suite::new("completion", Format::Text(on_cpu.trim().to_owned()), 1, &command).with_argument(model),
    ])
}
