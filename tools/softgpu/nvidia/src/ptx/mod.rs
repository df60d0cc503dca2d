//! Writes a [`Program`] as one PTX kernel.
//!
//! A wave is a warp. In a wave of 64, each thread holds two lanes, so most functions here take a `half`: 0 for the lane
//! with the thread's own number, and 1 for the lane 32 above it.

mod arithmetic;
mod atomic;
mod exponential;
mod float16;
mod function;
mod lds_runs;
mod memory;
mod place;
mod product;
mod section;
mod support;
mod text;
mod unroll;
mod wave;

use std::collections::{HashMap, HashSet};
use std::mem::offset_of;

use softgpu_ir::Width::{B64, Bool};

use self::function::{Emitter, Linkage};
use self::text::{Label, Text, define, emit, parameter};
use self::wave::WARP;
use crate::assumptions::Assumptions;
use crate::bounds::{Bounds, MAX_ALIGNMENT};
use crate::graph::Graph;
use crate::lanes::lane_tables;
use crate::parameters::{Parameters, Stop};
use crate::program::Program;
use crate::target::Target;

pub const ENTRY: &str = "kernel";

/// What a kernel needs at its launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// The size of a CUDA block.
    pub threads: u32,
    /// How much of [`Parameters::kernargs`] it declares.
    pub kernarg_bytes: usize,
    /// Whether it reads [`Parameters::device_kernargs`].
    pub device_kernargs: bool,
    /// Whether it may wait for an answer from the host.
    pub host: bool,
    /// Shared memory behind the LDS, where accesses beyond it are sent.
    pub lds_padding: u32,
    scratch: bool,
}

pub struct Kernel {
    pub ptx: String,
    pub needs: Needs,
}

pub fn write(program: &Program, assumptions: &Assumptions, target: Target) -> Kernel {
    let lanes = program.pieces[0].code.function.wave_size.lanes();
    let waves = program.shape.size.iter().map(|&size| u32::from(size)).product::<u32>().div_ceil(lanes);
    let mut text = Text::default();
    let mut linkage = Linkage::default();
    let mut needs = Needs { threads: waves * WARP, ..Needs::default() };
    let mut entries = Vec::new();
    for piece in &program.pieces {
        let function = &piece.code.function;
        let entry = text.label();
        text.place_label(entry);
        entries.push(entry);
        let graph = &Graph::new(function);
        let mut emitter = Emitter {
            text: &mut text,
            needs: &mut needs,
            linkage: &mut linkage,
            target,
            shape: program.shape,
            assumptions,
            piece,
            function,
            graph,
            loop_depths: graph.loop_depths(),
            within_lds: HashSet::new(),
            bounds: Bounds::new(function, waves, &assumptions.alignments),
            lane_tables: if lanes > WARP { lane_tables(function) } else { HashMap::new() },
            halves: (lanes / WARP) as usize,
            section_half: None,
            registers: vec![None; function.nodes.len()],
            loads: HashMap::new(),
            is_converged: true,
            conditions: Vec::new(),
            unordered: [false; 2],
        };
        if piece.resumes.is_none() && program.shape.has_partial_groups {
            emitter.drop_absent_waves();
        }
        emitter.blocks();
    }
    dispatch_jumps(&mut text, program, &linkage, &entries);
    let scratch_bytes = assumptions.scratch_stride() * (lanes / WARP);
    Kernel { ptx: module(&text.finish(), &needs, target, scratch_bytes), needs }
}

/// Puts the declarations around a kernel's body.
fn module(body: &str, needs: &Needs, target: Target, scratch_bytes: u32) -> String {
    let support = if needs.host { support::ask_host_function() } else { String::new() };
    let threads = needs.threads;
    let parameter_bytes = offset_of!(Parameters, kernargs) + needs.kernarg_bytes;
    let scratch = if needs.scratch {
        format!(
            "\t.local .align {MAX_ALIGNMENT} .b8 scratch[{scratch_bytes}];\n\tmov.u32 %scratch, scratch;\n"
        )
    } else {
        String::new()
    };
    // The oldest version and target that have all that is used; the driver compiles for the card it finds.
    let (version, architecture) = if target.is_ampere_or_later { ("7.0", "sm_80") } else { ("6.4", "sm_70") };
    format!(
        "\
.version {version}
.target {architecture}
.address_size 64
.extern .shared .align {MAX_ALIGNMENT} .b8 lds[];
{support}.visible .entry {ENTRY}(.param .align 16 .b8 parameters[{parameter_bytes}])
.reqntid {threads}, 1, 1
{{
	.reg .b32 %thread, %own_bit, %lds, %scratch, %naps;
	.reg .b64 %target;
	mov.u32 %thread, %tid.x;
	mov.u32 %own_bit, %lanemask_eq;
	mov.u32 %lds, lds;
	mov.u32 %naps, 0;
{scratch}{body}}}
"
    )
}

/// Sends a wave that has jumped to `%target` on to the piece that was lifted from there.
fn dispatch_jumps(text: &mut Text, program: &Program, linkage: &Linkage, entries: &[Label]) {
    for &(mode, dispatcher) in &linkage.dispatchers {
        text.place_label(dispatcher);
        let image = parameter!(text, B64, image);
        let within_image = define!(text, B64, "sub.s64", "%target, {image}");
        for (piece, entry) in program.pieces.iter().zip(entries) {
            let Some((offset, lifted_for)) = piece.resumes else { continue };
            if lifted_for != mode {
                continue;
            }
            let is_there = match piece.foreign_image {
                Some(address) => define!(text, Bool, "setp.eq.b64", "%target, {:#x}", address + offset),
                None => define!(text, Bool, "setp.eq.b64", "{within_image}, {offset:#x}"),
            };
            emit!(text, "@{is_there} bra.uni {entry}");
        }
        support::stop(text, Stop::UntranslatedTarget, 0, 0);
    }
}
