//! The seeded kernels that hold the JIT to the interpreter, on the card.

use softgpu_cases::{Case, Features};
use softgpu_cpu::Executor;
use softgpu_cpu::standalone::{Gpu, Launch};
use softgpu_engine::DispatchPacket;

use crate::Result;
use crate::rig::{Home, Rig};

/// Returns the number of cases that failed.
pub fn check_cases(rig: &mut Rig, count: u64) -> Result<usize> {
    let interpreter = Gpu::new(Executor::Interpreter);
    let mut failures = 0;
    for seed in 0..count {
        let mut case = Case::new(seed, Features::ALL);
        let mut expected = vec![0u8; case.output_size];
        let mut seen = vec![0u8; case.output_size];
        let launch = Launch::new(case.groups, case.group_size)
            .pointer(case.input.as_ptr())
            .pointer(expected.as_mut_ptr());
        // SAFETY: a case keeps to its two buffers.
        unsafe { interpreter.run(&case.function, case.lds, case.scratch, &launch) }?;
        let packet = DispatchPacket {
            workgroup_size: launch.group,
            grid_size: launch.grid,
            group_segment_size: case.lds,
            private_segment_size: case.scratch,
            ..Default::default()
        };
        rig.run(case.function, &packet, &mut [&mut case.input, &mut seen], Home::Device)
            .map_err(|error| format!("seed {seed}: {error}"))?;
        if let Some(offset) = expected.iter().zip(&seen).position(|(expected, seen)| expected != seen) {
            println!("seed {seed} differs at byte {offset}");
            failures += 1;
        }
    }
    println!("{} of {count} seeded kernels agree with the interpreter", count as usize - failures);
    Ok(failures)
}
