//! Patterns that the direct compiler has special code for, and that random kernels seldom have.

use softgpu_cpu::standalone::{Gpu, Launch, Module};
use softgpu_cpu::{Executor, Settings, Specialise};
use softgpu_engine::FaultKind;

use crate::{KERNELS, in_each_executor, launch};

fn random_words(count: usize) -> impl Iterator<Item = u32> {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    std::iter::successors(Some(count as u64), next).skip(1).map(|state| (state >> 32) as u32).take(count)
}

/// The numbers are small integers, so every sum is exact.
fn multiplies<Number: From<i16> + Copy + PartialEq + std::fmt::Debug>(
    module: &Module,
    kernel: &str,
    spread: usize,
) {
    const DEPTH: usize = 12;
    let [a, b] = [512, 256]
        .map(|width| random_words(DEPTH * width).map(|word| (word % 64) as i16 - 32).collect::<Vec<_>>());
    let numbers = [&a, &b].map(|factor| factor.iter().map(|&it| Number::from(it)).collect::<Vec<_>>());
    let mut out = [Number::from(0); 64 * 32];
    let start = Launch::new(1, 64)
        .pointer(out.as_mut_ptr())
        .pointer(numbers[0].as_ptr())
        .pointer(numbers[1].as_ptr());
    launch(module, kernel, &start.argument(&(DEPTH as u32).to_le_bytes())).unwrap();
    for (index, actual) in out.into_iter().enumerate() {
        let thread = index / 32;
        let row = thread / spread * 8 + index / 4 % 8;
        let column = thread * 4 + index % 4;
        let expected: i16 = (0..DEPTH).map(|step| a[step * 512 + row] * b[step * 256 + column]).sum();
        assert_eq!(actual, expected.into(), "{kernel}: sum {index}");
    }
}

#[test]
fn register_blocked_products_are_right() {
    let gpu = Gpu::new(Executor::Jit);
    let module = gpu.load(&KERNELS).unwrap();
    multiplies::<f32>(&module, "multiply_shared_rows", 16);
    multiplies::<f32>(&module, "multiply_own_rows", 1);
    multiplies::<f64>(&module, "multiply_doubles", 16);
}

#[test]
fn a_store_that_is_consecutive_in_some_waves_writes_only_its_own_words() {
    in_each_executor(|_, module| {
        for (width, pitch) in [(100u32, 103u32), (64, 64), (5, 6)] {
            let mut expected = vec![0; 1024];
            (0..640).for_each(|item| expected[(item / width * pitch + item % width) as usize] = item + 1);
            let mut words = vec![0; 1024];
            let start = Launch::new(10, 64).pointer(words.as_mut_ptr());
            launch(module, "fill_rows", &start.argument(&width.to_le_bytes()).argument(&pitch.to_le_bytes()))
                .unwrap();
            assert_eq!(words, expected);
        }
    });
}

#[test]
fn a_load_that_all_groups_share_sees_the_stores_of_its_own_wave() {
    in_each_executor(|_, module| {
        let mut weights: Vec<u32> = (0..64).collect();
        let mut out = vec![0u32; 40 * 64];
        let weights = weights.as_mut_ptr();
        let start = Launch::new(40, 64).pointer(out.as_mut_ptr()).pointer(weights);
        launch(module, "weigh", &start.pointer(weights.wrapping_add(32))).unwrap();
        assert!(out.into_iter().eq((0..40 * 64).map(|item| item % 32 * (item / 64 + 1) + 7)));
    });
}

#[test]
fn a_load_that_all_groups_share_still_faults() {
    in_each_executor(|_, module| {
        let mut out = vec![0u32; 40 * 64];
        let start = Launch::new(40, 64).pointer(out.as_mut_ptr()).pointer(std::ptr::null::<u32>());
        let fault = launch(module, "weigh", &start.pointer(out.as_mut_ptr())).unwrap_err();
        assert_eq!(fault.kind, FaultKind::Memory { address: 0, write: false });
    });
}

/// The kernel takes its output, `input`, and a count that is short of 64 for each group.
fn agrees_with_the_interpreter(kernel: &str, group_size: u16, input: &[u32]) {
    const GROUPS: u32 = 64;
    let run = |module: &Module| {
        let mut out = vec![0u32; GROUPS as usize * 64 * 24];
        let start = Launch::new(GROUPS, group_size).pointer(out.as_mut_ptr()).pointer(input.as_ptr());
        launch(module, kernel, &start.argument(&(GROUPS * 64 - 45).to_le_bytes())).unwrap();
        out
    };
    let expected = run(&Gpu::new(Executor::Interpreter).load(&KERNELS).unwrap());
    assert!(expected.iter().any(|&word| word != 0));
    for specialise in [Specialise::Never, Specialise::Always] {
        let gpu = Gpu::new(Settings { specialise, ..Executor::Jit.into() });
        assert!(run(&gpu.load(&KERNELS).unwrap()) == expected, "{kernel}, {specialise:?}");
    }
}

const INPUT_WORDS: usize = 1 << 15;

#[test]
fn arithmetic_on_halves_agrees_with_the_interpreter() {
    agrees_with_the_interpreter("mix_halves", 64, &random_words(INPUT_WORDS).collect::<Vec<_>>());
}

#[test]
fn words_that_pass_through_the_lds_agree_with_the_interpreter() {
    // Signed zeros and NaNs are where a short cut would show.
    let special = |word: u32| [0, 1 << 31, word | 0x7f80_0000, word, word][word as usize % 5];
    agrees_with_the_interpreter("hand_on", 128, &random_words(INPUT_WORDS).map(special).collect::<Vec<_>>());
}

#[test]
fn shuffles_among_some_lanes_agree_with_the_interpreter() {
    agrees_with_the_interpreter("swap_among_few", 64, &random_words(INPUT_WORDS).collect::<Vec<_>>());
}

#[test]
fn waves_at_the_edge_of_an_array_agree_with_the_interpreter() {
    agrees_with_the_interpreter("blur", 64, &random_words(INPUT_WORDS).collect::<Vec<_>>());
}

#[test]
fn runs_of_matrix_instructions_agree_with_the_interpreter() {
    // Few of the halves are NaNs, or all sums would be.
    let mostly_finite = |word: u32| if word.is_multiple_of(37) { word } else { word & 0xbfff_bfff };
    let input: Vec<_> = random_words(INPUT_WORDS).map(mostly_finite).collect();
    agrees_with_the_interpreter("multiply_on", 64, &input);
}
