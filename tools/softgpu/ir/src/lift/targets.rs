//! Guesses what scalar registers hold while the blocks are still being found, to resolve calls.
//!
//! A guess follows only the first path that reaches an instruction, so lifted code checks each one.

use softgpu_isa::{Fields, Instruction, MoveOp, Operand, Operation, ScalarOp, Vgpr};

use super::mode::HardwareField;
use crate::FloatMode;

#[derive(Clone, Copy, PartialEq)]
pub enum Guess {
    Number(u32),
    /// The low half of the address of this offset in the code object.
    Code(u32),
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Register(u8),
    /// A lane of a vector register, to which a scalar was spilled.
    Lane(Vgpr, u32),
}

#[derive(Clone, Default)]
pub struct Guesses(Vec<(Place, Guess)>);

impl Guesses {
    fn at(&self, place: Place) -> Option<Guess> {
        self.0.iter().find(|entry| entry.0 == place).map(|entry| entry.1)
    }

    fn set(&mut self, place: Place, guess: Option<Guess>) {
        self.0.retain(|entry| entry.0 != place);
        self.0.extend(guess.map(|guess| (place, guess)));
    }

    pub fn of(&self, operand: Operand) -> Option<Guess> {
        match operand {
            Operand::Scalar(register) => self.at(Place::Register(register)),
            Operand::Integer(number) => Some(Guess::Number(number as u32)),
            Operand::Literal(bits) => Some(Guess::Number(bits)),
            _ => None,
        }
    }

    /// `end` is the offset of the next instruction.
    pub fn follow(&mut self, instruction: &Instruction, end: u64, mode: FloatMode) {
        use Guess::{Code, Number};
        let operation = instruction.opcode.operation;
        match instruction.fields {
            Fields::Scalar(softgpu_isa::Scalar { destination: Some(register), sources }) => {
                let Operation::Scalar(op) = operation else {
                    return self.set(Place::Register(register), None);
                };
                let adds = matches!(op, ScalarOp::Add | ScalarOp::WrappingAdd);
                let guess = match (op, [sources[0], sources[1]].map(|source| self.of(source))) {
                    (ScalarOp::GetPc, _) => Some(Code(end as u32)),
                    (ScalarOp::Move, [source, _]) => source,
                    (ScalarOp::GetRegister, [Some(Number(bits)), _]) => {
                        HardwareField::new(bits).read_mode(mode).map(Number)
                    }
                    (_, [Some(Number(a)), Some(Number(b))]) if adds => Some(Number(a.wrapping_add(b))),
                    (_, [Some(Code(a)), Some(Number(b))] | [Some(Number(b)), Some(Code(a))]) if adds => {
                        Some(Code(a.wrapping_add(b)))
                    }
                    (ScalarOp::Subtract, [Some(Code(a)), Some(Number(b))]) => Some(Code(a.wrapping_sub(b))),
                    (ScalarOp::Absolute, [Some(Number(a)), _]) => Some(Number((a as i32).unsigned_abs())),
                    _ => None,
                };
                self.set(Place::Register(register), guess);
            }
            Fields::ScalarMemory(load) => {
                let loaded = u32::from(load.data)
                    ..u32::from(load.data) + instruction.opcode.result.bits().div_ceil(32);
                self.0.retain(|entry| !matches!(entry.0, Place::Register(register) if loaded.contains(&register.into())));
            }
            Fields::Vector(vector) => match (operation, vector.destination, vector.sources[0]) {
                (Operation::Move(MoveOp::WriteLane), Operand::Vector(register), source) => {
                    if let Some(Number(lane)) = self.of(vector.sources[1]) {
                        self.set(
                            Place::Lane(register, lane),
                            self.of(source).filter(|guess| matches!(guess, Code(_))),
                        );
                    }
                }
                (_, Operand::Scalar(register), source) => {
                    let guess = match (source, self.of(vector.sources[1])) {
                        (Operand::Vector(spill), Some(Number(lane))) => self.at(Place::Lane(spill, lane)),
                        _ => None,
                    };
                    self.set(Place::Register(register), guess);
                }
                _ => {}
            },
            _ => {}
        }
    }
}
