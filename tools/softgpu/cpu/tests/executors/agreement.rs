//! The JIT gives the interpreter's results, bit for bit.

use softgpu_cases::{Case, Features};
use softgpu_cpu::standalone::{Gpu, Launch};
use softgpu_cpu::{Executor, Settings, Specialise, Vectors};
use softgpu_ir::{Fence, Function, Input, Op, Space, Unary, Value};

/// `SOFTGPU_TEST_SEEDS=FIRST..END` runs other cases.
fn seeds(default: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let Ok(given) = std::env::var("SOFTGPU_TEST_SEEDS") else { return default };
    let (first, end) = given.split_once("..").expect("FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

pub fn output(gpu: &Gpu, case: &Case) -> Vec<u64> {
    let mut output = vec![0; case.output_size / 8];
    let launch =
        Launch::new(case.groups, case.group_size).pointer(case.input.as_ptr()).pointer(output.as_mut_ptr());
    // SAFETY: a case keeps to its two buffers.
    unsafe { gpu.run(&case.function, case.lds, case.scratch, &launch) }.unwrap();
    output
}

/// Waves that use scratch are never joined, so this reads the lanes' numbers instead.
fn remove_scratch(function: &mut Function) {
    let lane = function.body_values().find(|&value| function[value].op == Op::Input(Input::LaneId)).unwrap();
    let is_in_scratch = |op: Op| op.access().is_some_and(|access| access.space == Space::Scratch);
    // A part comes after its load.
    for value in (0..function.nodes.len() as u32).rev().map(Value) {
        function[value].op = match function[value].op {
            Op::Part(load, _) if is_in_scratch(function[load].op) => Op::Unary(Unary::Not, lane),
            op if is_in_scratch(op) => Op::Fence(Fence::AcquireGroup),
            op => op,
        };
        function[value].ty = function.result_type(function[value].op).unwrap_or(function[value].ty);
    }
}

fn agrees(executor: Executor, vectors: Vectors, default: std::ops::Range<u64>) {
    agrees_on(&Gpu::new(Settings { vectors, ..executor.into() }), executor, default, |_| {});
}

/// Some of the cases must also have their waves joined.
fn agrees_when_specialised(executor: Executor, default: std::ops::Range<u64>) {
    let gpu = Gpu::new(Settings { specialise: Specialise::Always, ..executor.into() });
    agrees_on(&gpu, executor, default.clone(), remove_scratch);
    assert_eq!(gpu.statistic("jit_specialisations"), Some(seeds(default).count() as u64));
    assert!(gpu.statistic("jit_joins") > Some(0));
}

fn agrees_on(gpu: &Gpu, executor: Executor, default: std::ops::Range<u64>, change: fn(&mut Function)) {
    let reference = Gpu::new(Settings { vectors: Vectors::Sse2, ..Executor::Interpreter.into() });
    for seed in seeds(default.clone()) {
        let mut case = Case::new(seed, Features::ALL);
        change(&mut case.function);
        softgpu_ir::verify(&case.function).unwrap();
        let expected = output(&reference, &case);
        let actual = output(gpu, &case);
        assert!(expected.iter().any(|&word| word != 0));
        let difference = expected.iter().zip(&actual).position(|(expected, actual)| expected != actual);
        assert_eq!(difference, None, "seed {seed}");
    }
    let counter = if executor == Executor::Interpreter { "interpreter" } else { "jit" };
    assert_eq!(gpu.statistic(counter), Some(seeds(default).count() as u64));
}

#[test]
fn the_direct_compilers_code_agrees_with_the_interpreter() {
    agrees(Executor::Jit, Vectors::Avx2, 0..400);
}

#[test]
fn specialised_code_agrees_with_the_interpreter() {
    // In case 1827, two gathers share what the guard remembers, and one replaces that while the other reads it.
    agrees_when_specialised(Executor::Jit, 1600..1900);
}

#[test]
fn llvms_specialised_code_agrees_with_the_interpreter() {
    agrees_when_specialised(Executor::Llvm, 200..204);
}

#[test]
fn llvms_code_agrees_with_the_interpreter() {
    agrees(Executor::Llvm, Vectors::Avx512, 0..16);
}

#[test]
fn llvms_avx2_code_agrees_with_the_interpreter() {
    agrees(Executor::Llvm, Vectors::Avx2, 100..108);
    // Case 1663 shifts 64 bits by a constant whose highest bit is set.
    agrees(Executor::Llvm, Vectors::Avx2, 1660..1668);
}

#[test]
fn the_interpreter_gives_the_same_on_all_vectors() {
    agrees(Executor::Interpreter, Vectors::Avx2, 0..200);
    agrees(Executor::Interpreter, Vectors::Avx512, 0..200);
}
