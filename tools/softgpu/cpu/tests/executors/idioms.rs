//! Patterns that the direct compiler has special code for, and that random kernels seldom have.

use softgpu_cpu::Executor;
use softgpu_cpu::standalone::{Gpu, Launch, Module};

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
fn arithmetic_on_halves_agrees_with_the_interpreter() {
    const GROUPS: usize = 256;
    let halves: Vec<_> = random_words(GROUPS * 256).map(|word| word as u16).collect();
    let [expected, actual] = [Executor::Interpreter, Executor::Jit].map(|executor| {
        let mut out = vec![0u16; GROUPS * 64];
        let start = Launch::new(GROUPS as u32, 64).pointer(out.as_mut_ptr()).pointer(halves.as_ptr());
        launch(&Gpu::new(executor).load(&KERNELS).unwrap(), "mix_halves", &start).unwrap();
        out
    });
    assert!(expected == actual);
}
