//! Kernels that are compiled again for their arguments.

use std::ptr;

use softgpu_cpu::standalone::{Gpu, Launch, Module};
use softgpu_cpu::{Executor, Settings, Specialise};
use softgpu_engine::Fault;

use crate::{KERNELS, launch};

const ROWS: u32 = 16;

/// The rows hold 0, 1, 2 and so on.
fn sum_rows(module: &Module, count: u32, stride: u32, has_bias: bool) -> Result<(), Fault> {
    let rows: Vec<_> = (0..ROWS * count * stride + 1).collect();
    let bias = [7u32; ROWS as usize];
    let mut sums = [u32::MAX; ROWS as usize];
    let start = Launch::new(ROWS, 128)
        .pointer(sums.as_mut_ptr())
        .pointer(rows.as_ptr())
        .pointer(if has_bias { bias.as_ptr() } else { ptr::null() })
        .argument(&count.to_le_bytes())
        .argument(&stride.to_le_bytes());
    launch(module, "sum_rows", &start)?;
    let sum =
        |row| (0..count).map(|column| (row * count + column) * stride).sum::<u32>() + 7 * u32::from(has_bias);
    assert!(sums.into_iter().eq((0..ROWS).map(sum)), "{count} words, {stride} apart");
    Ok(())
}

fn counts(gpu: &Gpu) -> [u64; 2] {
    ["jit_specialisations", "jit_joins"].map(|name| gpu.statistic(name).unwrap())
}

fn always(executor: Executor) -> Gpu {
    Gpu::new(Settings { specialise: Specialise::Always, ..executor.into() })
}

#[test]
fn each_set_of_scalars_gets_its_own_code_whatever_the_pointers_are() {
    let gpu = always(Executor::Jit);
    let module = gpu.load(&KERNELS).unwrap();
    for _ in 0..2 {
        for (count, stride, has_bias) in
            [(0, 1, false), (40, 1, false), (40, 1, true), (40, 0, true), (300, 3, false)]
        {
            sum_rows(&module, count, stride, has_bias).unwrap();
        }
        assert_eq!(counts(&gpu), [5, 5]);
    }
}

#[test]
fn an_argument_that_keeps_changing_is_left_variable() {
    let gpu = always(Executor::Jit);
    let module = gpu.load(&KERNELS).unwrap();
    for count in 0..200 {
        sum_rows(&module, count, 2, false).unwrap();
    }
    assert!(counts(&gpu)[0] < 40);
}

#[test]
fn a_kernel_is_specialised_only_once_it_is_hot() {
    let gpu = Gpu::new(Executor::Auto);
    let module = gpu.load(&KERNELS).unwrap();
    sum_rows(&module, 100, 1, true).unwrap();
    assert_eq!(counts(&gpu), [0, 0]);
    while counts(&gpu) == [0, 0] {
        sum_rows(&module, 100, 1, true).unwrap();
    }
    assert_eq!(counts(&gpu), [1, 1]);
}

#[test]
fn a_fault_in_joined_waves_names_what_the_interpreter_does() {
    let [expected, direct, llvm] = [Executor::Interpreter, Executor::Jit, Executor::Llvm].map(|executor| {
        let gpu = always(executor);
        let mut sum = 0u32;
        // The words lie 1 MiB apart, and only those of the first two waves can be read.
        let size = 128 << 20;
        // SAFETY: this maps new memory, and closes its second half.
        let rows = unsafe {
            let rows = libc::mmap(
                ptr::null_mut(),
                size,
                libc::PROT_NONE,
                libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
                -1,
                0,
            );
            assert_eq!(libc::mprotect(rows, size / 2, libc::PROT_READ), 0);
            rows
        };
        let start = Launch::new(1, 128)
            .pointer(&raw mut sum)
            .pointer(rows)
            .pointer(ptr::null::<u32>())
            .argument(&65u32.to_le_bytes())
            .argument(&(1u32 << 18).to_le_bytes());
        let fault = launch(&gpu.load(&KERNELS).unwrap(), "sum_rows", &start).unwrap_err();
        assert_eq!(counts(&gpu)[1], u64::from(executor != Executor::Interpreter));
        (fault.offset, fault.detail)
    });
    assert_eq!(expected.1, "wave 2 of block (0, 0, 0)");
    assert_eq!([&direct, &llvm], [&expected; 2]);
}
