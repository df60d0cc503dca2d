//! Builds code objects with the stock compiler, and runs their kernels.

use std::process::Command;

use softgpu_cpu::Executor;
use softgpu_cpu::standalone::{Gpu, Launch};

/// Compiles and links `source` as a file called `name`. The result is `a.out` in the directory.
pub fn clang(name: &str, source: &str, flags: &str) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(name), source).unwrap();
    let mut command = Command::new("clang");
    let output = command.current_dir(&directory).arg(name).args(flags.split_whitespace()).output();
    let output = output.expect("clang should be on the path");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    directory
}

pub fn code_object(processor: &str, name: &str, source: &str, flags: &str) -> Vec<u8> {
    let flags = format!("--target=amdgcn-amd-amdhsa -mcpu={processor} {flags}");
    std::fs::read(clang(name, source, &flags).path().join("a.out")).unwrap()
}

/// One processor of each family.
pub fn processors() -> impl Iterator<Item = &'static str> {
    softgpu_isa::FAMILIES.into_iter().map(|family| family.processors[0])
}

/// Runs a kernel whose arguments are `input` and `output`.
pub fn run<I, O>(elf: &[u8], kernel: &str, shape: Launch, input: &[I], output: &mut [O]) {
    run_in(Executor::Interpreter, elf, kernel, shape, input, output);
}

pub fn run_in<I, O>(
    executor: Executor,
    elf: &[u8],
    kernel: &str,
    shape: Launch,
    input: &[I],
    output: &mut [O],
) {
    let gpu = Gpu::new(executor);
    let launch = shape.pointer(input.as_ptr()).pointer(output.as_mut_ptr());
    // SAFETY: the tests' kernels stay within their two arrays.
    unsafe { gpu.load(elf).unwrap().launch(kernel, &launch) }.unwrap_or_else(|fault| panic!("{fault}"));
}

/// Bits that are often an edge case as an integer or as a float of some width.
pub fn interesting_word(random: &mut fastrand::Rng) -> u32 {
    const HALVES: [u32; 14] =
        [0, 0, 1, 0x80, 0xff, 0x3c00, 0x3f80, 0x3ff0, 0x7c00, 0x7f80, 0x7ff0, 0x7fff, 0x8000, 0xffff];
    match random.u8(..8) {
        0 => random.u32(..70),
        1 => random.i32(-70..0) as u32,
        2 | 3 => HALVES[random.usize(..HALVES.len())] << 16 | HALVES[random.usize(..HALVES.len())],
        4 | 5 => (random.f32() * 200.0 - 100.0).to_bits(),
        _ => random.u32(..),
    }
}
