mod agreement;
mod faults;
mod idioms;
mod promotion;
mod scheduling;
mod specialisation;

use std::process::{Command, Output};
use std::sync::LazyLock;

use softgpu_cpu::standalone::{Gpu, Launch, Module};
use softgpu_cpu::{Executor, Settings, Specialise};
use softgpu_engine::Fault;

static KERNELS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let compiled = Command::new("clang")
        .args(["-x", "hip", "--offload-arch=gfx1100", "--cuda-device-only", "--no-gpu-bundle-output"])
        .args(["-nogpuinc", "-nogpulib", "-O2", "-o", "-"])
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/executors/kernels.hip"))
        .output()
        .expect("these tests need clang");
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
    compiled.stdout
});

fn launch(module: &Module, kernel: &str, launch: &Launch) -> Result<(), Fault> {
    // SAFETY: each test passes buffers that are large enough, or addresses where nothing is mapped.
    unsafe { module.launch(kernel, launch) }
}

/// Runs a test once in each executor, and checks that no other ran.
fn in_each_executor(test: impl Fn(&Gpu, &Module)) {
    let specialised = Settings { specialise: Specialise::Always, ..Executor::Jit.into() };
    for settings in [Executor::Interpreter.into(), Executor::Jit.into(), specialised, Executor::Llvm.into()] {
        let other = if settings.executor == Executor::Interpreter { "jit" } else { "interpreter" };
        let gpu = Gpu::new(settings);
        test(&gpu, &gpu.load(&KERNELS).unwrap());
        assert_eq!(gpu.statistic(other), Some(0));
    }
}

/// Runs the calling test again in a process of its own, and returns how that went. Returns `None` there.
fn in_a_child(environment: &[(&str, &str)]) -> Option<Output> {
    const MARK: &str = "SOFTGPU_TEST_CHILD";
    std::env::var_os(MARK).is_none().then(|| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
        command.env(MARK, "1").envs(environment.iter().copied()).output().unwrap()
    })
}

fn passes_in_a_child(environment: &[(&str, &str)], test: impl FnOnce()) {
    let Some(child) = in_a_child(environment) else { return test() };
    assert!(String::from_utf8_lossy(&child.stdout).contains("1 passed"), "{child:?}");
}
