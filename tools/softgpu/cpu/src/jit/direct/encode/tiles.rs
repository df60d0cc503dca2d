//! Matrix products. A tile's sums go from the frame to registers, through routines that all tiles share, and back.
//!
//! The routines keep the code small enough for the host's instruction cache. A loop over the tiles would be smaller
//! still, but looking up their slots costs a quarter of the time.

use std::mem::offset_of;

use softgpu_ir::eval;

use super::Encoder;
use crate::jit::direct::frame;
use crate::jit::direct::lower::UNORDERED;
use crate::jit::direct::registers::in_frame;
use crate::jit::direct::x86::{
    Arithmetic, Assembler, Condition, Label, Operand, RAX, RDI, RDX, RSI, Register, op,
};
use crate::product::tiles::{COLUMNS, ROWS, Rows, Tiles, VECTOR_BYTES};
use crate::schedule::Inputs;

/// The most steps along the depth that one routine takes.
const MOST_STEPS: usize = 16;

/// The sums are in the vector registers below this number, row by row.
const SUMS: Register = (ROWS * COLUMNS) as Register;
const FIRST_COLUMN: Register = SUMS;
const ROW: Register = FIRST_COLUMN + COLUMNS as Register;
const TEMPORARY: Register = ROW + 1;

const WORKSPACE: Register = RDX;
const ROWS_POINTER: Register = RSI;
const COLUMNS_POINTER: Register = RDI;

#[derive(Clone, Copy, PartialEq)]
pub enum Routine {
    /// Adds so many steps to the sums. The other fields are those of [`Tiles`].
    Steps {
        count: usize,
        rows: Rows,
        row_distance: usize,
        step_distances: [usize; 2],
    },
    ReplaceNans,
}

impl Routine {
    pub fn write(self, code: &mut Assembler) {
        match self {
            Self::Steps { count, rows, row_distance, step_distances } => {
                for step in 0..count {
                    add_step(code, rows, row_distance, step_distances.map(|distance| step * distance));
                }
            }
            Self::ReplaceNans => replace_nans(code),
        }
        code.ret();
    }
}

fn add_step(code: &mut Assembler, rows: Rows, row_distance: usize, [rows_start, columns_start]: [usize; 2]) {
    for column in 0..COLUMNS {
        let place = Operand::Memory(COLUMNS_POINTER, (columns_start + column * VECTOR_BYTES) as i32);
        code.vex(op::MOVDQU, FIRST_COLUMN + column as Register, 0, place, 0);
    }
    let load = if matches!(rows, Rows::Singles | Rows::Doubles) { op::MOVDQU } else { op::PBROADCASTD };
    let multiply_add = op::FMADD213PS.onto_addend();
    for row in 0..ROWS {
        code.vex(load, ROW, 0, Operand::Memory(ROWS_POINTER, (rows_start + row * row_distance) as i32), 0);
        for column in 0..COLUMNS {
            let sum = (row * COLUMNS + column) as Register;
            let column = Operand::Register(FIRST_COLUMN + column as Register);
            match rows {
                Rows::OnePair => {
                    code.vex(op::PMADDWD, TEMPORARY, ROW, column, 0);
                    code.vex(op::PADDD, sum, sum, Operand::Register(TEMPORARY), 0);
                }
                Rows::Doubles => code.vex(multiply_add.on_doubles(), sum, ROW, column, 0),
                _ => code.vex(multiply_add, sum, ROW, column, 0),
            }
        }
    }
}

fn replace_nans(code: &mut Assembler) {
    const ANY_NAN: Register = SUMS;
    const THE_NAN: Register = SUMS;
    code.vex(op::CMPPS, ANY_NAN, 0, Operand::Register(1), UNORDERED);
    for sum in (2..SUMS).step_by(2) {
        code.vex(op::CMPPS, TEMPORARY, sum, Operand::Register(sum + 1), UNORDERED);
        code.vex(op::POR, ANY_NAN, ANY_NAN, Operand::Register(TEMPORARY), 0);
    }
    code.vex(op::PMOVMSKB, RAX, 0, Operand::Register(ANY_NAN), 0);
    code.arithmetic_with(Arithmetic::Compare, false, Operand::Register(RAX), 0);
    let has_nans = code.label();
    code.jump_if(Condition::NOT_EQUAL, has_nans);
    code.ret();

    code.bind(has_nans);
    code.integer(RAX, eval::NAN_32);
    code.vex(op::MOVQ, THE_NAN, 0, Operand::Register(RAX), 0);
    code.vex(op::PBROADCASTD, THE_NAN, 0, Operand::Register(THE_NAN), 0);
    for sum in 0..SUMS {
        code.vex(op::CMPPS, TEMPORARY, sum, Operand::Register(sum), UNORDERED);
        code.vex(op::BLENDVPS, sum, sum, Operand::Register(THE_NAN), TEMPORARY << 4);
    }
}

impl Encoder<'_> {
    fn call_routine(&mut self, routine: Routine) {
        let label = self.routine_label(routine);
        self.registers.code.call(label);
    }

    fn routine_label(&mut self, routine: Routine) -> Label {
        if let Some(&(_, label)) = self.routines.iter().find(|(known, _)| *known == routine) {
            return label;
        }
        let label = self.registers.code.label();
        self.routines.push((routine, label));
        label
    }

    /// The call's site has the slots of the addends and of the sums, and no register holds anything.
    pub(super) fn accumulate(&mut self, call: u32, products: &[Tiles]) {
        let code = &mut self.registers.code;
        code.load(WORKSPACE, in_frame(frame::INPUTS));
        code.load(WORKSPACE, Operand::Memory(WORKSPACE, offset_of!(Inputs, workspace) as i32));
        let site = &mut self.sites[call as usize];
        let addends = std::mem::take(&mut site.inputs);
        let sums = std::mem::take(&mut site.results);
        for (tile, (addends, sums)) in addends.chunks(SUMS.into()).zip(sums.chunks(SUMS.into())).enumerate() {
            for (register, &slot) in (0..).zip(addends) {
                self.registers.code.vex(op::MOVDQU, register, 0, in_frame(slot), 0);
            }
            for product in products {
                self.add_to_tile(product, tile);
            }
            if products[0].rows == Rows::OneSingleWithOneNan {
                self.call_routine(Routine::ReplaceNans);
            }
            for (register, &slot) in (0..).zip(sums) {
                self.registers.code.vex(op::STORE_256, register, 0, in_frame(slot), 0);
            }
        }
    }

    fn add_to_tile(&mut self, product: &Tiles, tile: usize) {
        let Tiles { rows, depth, row_distance, step_distances, .. } = *product;
        for step in (0..depth).step_by(MOST_STEPS) {
            for (side, pointer) in [ROWS_POINTER, COLUMNS_POINTER].into_iter().enumerate() {
                let start = product.starts[tile][side] + step * step_distances[side];
                self.registers.code.address(pointer, Operand::Memory(WORKSPACE, start as i32));
            }
            let count = MOST_STEPS.min(depth - step);
            self.call_routine(Routine::Steps { count, rows, row_distance, step_distances });
        }
    }
}
