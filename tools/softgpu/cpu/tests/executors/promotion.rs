//! When code is compiled, and when it is not.

use softgpu_cases::{Case, Features};
use softgpu_cpu::standalone::{Gpu, Launch, Module};
use softgpu_cpu::{Executor, Settings, Specialise};
use softgpu_engine::{Fault, FaultKind};

use crate::agreement::output;
use crate::{KERNELS, in_a_child, launch, passes_in_a_child};

fn churn(module: &Module, groups: u32, turns: u32) -> Result<(), Fault> {
    let mut out = vec![0u32; 64 * groups as usize];
    launch(
        module,
        "churn",
        &Launch::new(groups, 64).pointer(out.as_mut_ptr()).argument(&turns.to_le_bytes()),
    )?;
    let step = |state: u32, turn| (state ^ state >> 7).wrapping_mul(2654435761).wrapping_add(turn);
    assert!((0..).zip(out).step_by(61).all(|(item, result)| result == (0..turns).fold(item, step)));
    Ok(())
}

fn counts(gpu: &Gpu) -> [u64; 2] {
    ["jit_compilations", "jit_cache_hits"].map(|name| gpu.statistic(name).unwrap())
}

/// Whether a kernel is specialised depends on the clock, and would add to the counts.
fn unspecialised() -> Settings {
    Settings { specialise: Specialise::Never, ..Executor::Auto.into() }
}

#[test]
fn a_hot_kernel_is_compiled_once_for_all_who_share_the_cache() {
    let cache = tempfile::tempdir().unwrap();
    for expected in [[1, 0], [0, 1]] {
        let gpu = Gpu::new(Settings { cache: Some(cache.path().into()), ..unspecialised() });
        let module = gpu.load(&KERNELS).unwrap();
        churn(&module, 1, 10).unwrap();
        assert_eq!((gpu.statistic("jit_direct_compilations"), counts(&gpu)), (Some(1), [0, 0]));
        while counts(&gpu) == [0, 0] {
            churn(&module, 16, 1000).unwrap();
        }
        // The two compilers' code now takes turns.
        (0..4).for_each(|_| churn(&module, 64, 100).unwrap());
        assert_eq!(counts(&gpu), expected);
    }
}

#[test]
fn a_kernel_without_loops_is_interpreted_until_it_has_run_often() {
    let gpu = Gpu::new(unspecialised());
    let module = gpu.load(&KERNELS).unwrap();
    let copy = gpu.load(&KERNELS).unwrap();
    let mut words = [0u32; 64];
    let words = words.as_mut_ptr();
    let poke = |module| launch(module, "copy", &Launch::new(1, 64).pointer(words).pointer(words)).unwrap();
    poke(&module);
    assert_eq!(["interpreter", "jit"].map(|name| gpu.statistic(name)), [Some(1), Some(0)]);
    (0..1000).for_each(|_| poke(&module));
    let interpreted = gpu.statistic("interpreter");
    // Another copy of the code object has the compiled code from the start.
    poke(&copy);
    assert_eq!(
        ["interpreter", "jit_direct_compilations"].map(|name| gpu.statistic(name)),
        [interpreted, Some(1)]
    );
}

#[test]
fn a_large_callee_is_lifted_only_when_a_wave_reaches_it() {
    let gpu = Gpu::new(unspecialised());
    let module = gpu.load(&KERNELS).unwrap();
    let mut out = [0u32; 32];
    let start = Launch::new(1, 32).pointer(out.as_mut_ptr());
    let run = |calls: u32| launch(&module, "may_call_huge", &start.clone().argument(&calls.to_le_bytes()));
    assert_eq!(run(1).unwrap_err().kind, FaultKind::IllegalInstruction);
    run(0).unwrap();
    assert!(out.into_iter().eq(1..=32));
}

#[test]
fn a_large_function_is_lifted_once_for_each_code_and_size_of_group() {
    let cache = tempfile::tempdir().unwrap();
    let hash = |code: &[u8], factor: u32, size: u16| {
        let gpu = Gpu::new(Settings { cache: Some(cache.path().into()), ..unspecialised() });
        let mut out = vec![0u32; size.into()];
        launch(&gpu.load(code).unwrap(), "long_hash", &Launch::new(1, size).pointer(out.as_mut_ptr()))
            .unwrap();
        let turn = |state: u32, turn| (state ^ state >> 7).wrapping_mul(factor).wrapping_add(turn);
        assert!(out.into_iter().eq((0..size.into()).map(|item| (0..800).fold(item, turn))));
        gpu.statistic("lift_cache_hits").unwrap()
    };
    const FACTOR: u32 = 2654435761;
    assert_eq!([64, 64, 96, 64].map(|size| hash(&KERNELS, FACTOR, size)), [0, 1, 0, 1]);

    let mut other_code = KERNELS.clone();
    for word in other_code.as_chunks_mut().0.iter_mut().filter(|word| **word == FACTOR.to_le_bytes()) {
        *word = (FACTOR + 2).to_le_bytes();
    }
    assert_eq!(hash(&other_code, FACTOR + 2, 64), 0);
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_time() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let gpu = Gpu::new(Settings { cache: Some(file.path().into()), ..Executor::Llvm.into() });
    churn(&gpu.load(&KERNELS).unwrap(), 2, 10).unwrap();
    assert_eq!(counts(&gpu), [1, 0]);
}

#[test]
fn a_process_may_exit_while_llvm_is_at_work() {
    if let Some(child) = in_a_child(&[]) {
        return assert_eq!(child.status.code(), Some(42), "{child:?}");
    }
    let gpu: &Gpu = Box::leak(Box::new(Gpu::new(Executor::Llvm)));
    for seed in 0..12 {
        std::thread::spawn(move || output(gpu, &Case::new(seed, Features::ALL)));
    }
    while counts(gpu) == [0, 0] {
        std::thread::yield_now();
    }
    std::process::exit(42);
}

#[test]
fn without_llvm_kernels_are_still_compiled() {
    passes_in_a_child(&[("SOFTGPU_LLVM", "/nowhere/libLLVM.so")], || {
        let [auto, llvm] = [Executor::Auto, Executor::Llvm].map(Gpu::new);
        let module = auto.load(&KERNELS).unwrap();
        churn(&module, 64, 2000).unwrap();
        let fault = churn(&llvm.load(&KERNELS).unwrap(), 1, 1).unwrap_err();
        assert_eq!(fault.kind, FaultKind::Engine);
        assert!(fault.detail.contains("/nowhere/libLLVM.so"), "{fault}");
        churn(&module, 1, 10).unwrap();
        assert_eq!(auto.statistic("interpreter"), Some(0));
    });
}
