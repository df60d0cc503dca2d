//! From machine code to IR. Each instruction's meaning is written here, once.
//!
//! `flow` finds the blocks, `ssa` walks them and joins their register states, and the other modules
//! each give one kind of instruction its meaning.

mod alu;
mod atomic;
mod buffer;
mod compare;
mod division;
mod early_uses;
mod fences;
mod float;
mod flow;
mod format;
mod global_sync;
mod image;
mod integer;
mod join;
mod lanes;
mod math;
mod matrix;
mod memory;
mod mode;
mod packed;
mod probes;
mod registers;
mod scalar;
mod shared;
mod small_floats;
mod ssa;
mod start;
mod system;
mod targets;
mod transpose;

use softgpu_isa::{Family, Fields, Instruction, Operation, Refusal};

use crate::build::{Builder, Val};
use crate::*;
use registers::{RegisterSet, State};

/// Lifts the code that a wave can reach from `entry`.
pub fn lift(code: Code, entry: Entry, options: Options) -> Result<Function, LiftError> {
    let unknown = || LiftError::Processor { processor: code.processor.to_owned() };
    let family = Family::of(code.processor).ok_or_else(unknown)?;
    let start = start::Start::new(family, code.bytes, entry)?;
    let flow = flow::discover(family, code.bytes, start.offset, start.mode, options.lazily)?;
    let (function, mut nan_blind) = ssa::build(&flow, &start, options)?;
    let mut function = passes::compact(&function, &mut nan_blind);
    if !options.native_floats {
        passes::canonicalize_nans(&mut function, &nan_blind);
        function = function.compacted();
    }
    Ok(function)
}

/// The error says why the instruction is not supported.
type Lifted<T = ()> = Result<T, &'static str>;

const NOT_FOR_COMPUTE: &str = "it serves graphics, debuggers or the operating system";
/// Only a mistake in the instruction table leads here.
const WRONG_ENCODING: &str = "its operation does not suit its encoding";
const NO_PARTIAL_RESIDENCY: &str = "there are no partly resident resources";

fn reason(refusal: Refusal) -> &'static str {
    match refusal {
        Refusal::Graphics => "it serves graphics or ray tracing",
        Refusal::System => "it serves debuggers or the operating system",
        Refusal::Obsolete => "no compiler emits it",
    }
}

struct Lifter<'b> {
    ir: &'b Builder,
    family: &'static Family,
    options: Options,
    wave_size: WaveSize,
    /// How many vector registers the wave may own.
    vector_count: usize,
    state: State<'b>,
    mode: FloatMode,
    /// The registers that the current block has written.
    written: RegisterSet,
    /// The register of lanes that have left the loop, if the current block takes them out of EXEC.
    finished_lanes: Option<u8>,
    /// Whether the latest atomic has to run again.
    retry: Val<'b>,
    waits: fences::Waits,
    carries: integer::Carries<'b>,
    divisions: division::Divisions<'b>,
}

impl<'b> Lifter<'b> {
    /// Does everything but transfer control. `end` is the offset of the next instruction.
    fn instruction(&mut self, instruction: &Instruction, end: u64) -> Lifted {
        let opcode = instruction.opcode;
        self.release_if_awaited(instruction);
        match (opcode.operation, &instruction.fields) {
            (Operation::Refused(refusal), _) => Err(reason(refusal)),
            (Operation::Control(op), fields) => self.control(op, fields),
            (Operation::Cache(op), fields) => self.cache(op, fields),
            (_, Fields::Scalar(fields)) => self.scalar(opcode, fields, end),
            (_, Fields::ScalarMemory(fields)) => self.scalar_memory(opcode, fields),
            (_, Fields::Vector(fields)) => self.vector(opcode, fields),
            (_, Fields::Packed(fields)) => self.packed(opcode, fields),
            (_, Fields::Dual(first, other, second)) => self.dual([(opcode, first), (other, second)]),
            (Operation::Matrix(shape), Fields::Matrix(fields)) => self.cdna_matrix(shape, opcode, fields),
            (Operation::Crossbar(op), Fields::Shared(fields)) => self.crossbar(op, fields),
            (Operation::Memory(op), Fields::Shared(fields)) => self.shared(op, opcode, fields),
            (Operation::Memory(op), Fields::Flat(fields)) => self.flat(op, opcode.data(), fields),
            (Operation::Memory(op), Fields::Buffer(fields)) => self.buffer(op, opcode.data(), fields),
            (Operation::Image(op), Fields::Image(fields)) => self.image(op, opcode.data(), fields),
            _ => Err(WRONG_ENCODING),
        }
    }

    fn lane(&self) -> Val<'b> {
        self.ir.input(Input::LaneId)
    }

    fn code_address(&self, offset: u64) -> Val<'b> {
        self.ir.input(Input::ImageBase) + offset
    }
}
