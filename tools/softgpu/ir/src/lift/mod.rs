//! From machine code to IR. Each instruction's meaning is written here, once.
//!
//! `flow` finds the blocks, `ssa` walks them and joins their register states, and the other modules
//! each give one family of instructions its meaning.

mod alu;
mod atomic;
mod buffer;
mod compare;
mod division;
mod float;
mod flow;
mod format;
mod image;
mod integer;
mod join;
mod lanes;
mod math;
mod memory;
mod mode;
mod packed;
mod registers;
mod scalar;
mod shared;
mod ssa;
mod start;
mod system;
mod targets;

use softgpu_isa::{Fields, Instruction};

use crate::build::{Builder, Val};
use crate::*;
use registers::{RegisterSet, State};

/// Lifts the code that a wave can reach from `entry`.
pub fn lift(code: Code, entry: Entry, options: Options) -> Result<Function, LiftError> {
    if !code.processor.starts_with("gfx11") {
        return Err(LiftError::Processor { processor: code.processor.to_owned() });
    }
    let image = code.bytes;
    let start = start::Start::new(image, entry)?;
    let flow = flow::discover(image, start.offset, start.mode)?;
    let (function, mut nan_blind) = ssa::build(&flow, &start, options)?;
    let mut function = passes::compact(&function, &mut nan_blind);
    if !options.native_floats {
        passes::canonicalize_nans(&mut function, &nan_blind);
        function = passes::compact(&function, &mut Vec::new());
    }
    Ok(function)
}

/// The error says why the instruction is not supported.
type Lifted<T = ()> = Result<T, &'static str>;

const NOT_FOR_COMPUTE: &str = "it serves graphics, debuggers or the operating system";
const NO_PARTIAL_RESIDENCY: &str = "there are no partly resident resources";

struct Lifter<'b> {
    ir: &'b Builder,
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
    carries: integer::Carries<'b>,
    divisions: division::Divisions<'b>,
}

impl<'b> Lifter<'b> {
    /// Does everything but transfer control. `end` is the offset of the next instruction.
    fn instruction(&mut self, instruction: &Instruction, end: u64) -> Lifted {
        let opcode = instruction.opcode;
        match &instruction.fields {
            Fields::Scalar(fields) => self.scalar(opcode, fields, end),
            Fields::Control(immediate) => self.control(opcode, *immediate),
            Fields::ScalarMemory(fields) => self.scalar_memory(opcode, fields),
            Fields::Vector(fields) => self.vector(opcode, fields),
            Fields::Packed(fields) => self.packed(opcode, fields),
            Fields::Dual(first, other, second) => self.dual([(opcode, first), (other, second)]),
            Fields::Shared(fields) => self.shared(opcode, fields),
            Fields::Flat(fields) => self.flat(opcode, fields),
            Fields::Buffer(fields) => self.buffer(opcode, fields),
            Fields::Image(fields) => self.image(opcode, fields),
        }
    }

    fn lane(&self) -> Val<'b> {
        self.ir.input(Input::LaneId)
    }

    fn code_address(&self, offset: u64) -> Val<'b> {
        self.ir.input(Input::ImageBase) + offset
    }
}
