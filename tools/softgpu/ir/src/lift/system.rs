//! Instructions that talk to the machine around the wave: waits, messages, clocks and hardware registers.

use softgpu_isa::{Fields, Instruction, Kind, M0, Opcode, Operand};

use super::mode::HardwareField;
use super::{Lifted, Lifter, NOT_FOR_COMPUTE};
use crate::build::Val;
use crate::*;

const MESSAGE_INTERRUPT: u16 = 1;
const MESSAGE_DEALLOCATE_VGPRS: u16 = 3;
const MESSAGE_GET_DOORBELL: u64 = 0x80;
const MESSAGE_GET_REAL_TIME: u64 = 0x83;

const REGISTER_STATUS: u32 = 2;
const REGISTER_TRAP_STATUS: u32 = 3;
const REGISTER_HARDWARE_ID_1: u32 = 23;
const REGISTER_HARDWARE_ID_2: u32 = 24;
const REGISTER_SHADER_CYCLES: u32 = 29;

impl<'b> Lifter<'b> {
    /// SOPP. Branches, traps and mode changes took effect when the blocks were found.
    pub(super) fn control(&mut self, opcode: &Opcode, immediate: u16) -> Lifted {
        let op = match opcode.stem.as_str() {
            "barrier" => Op::Barrier,
            "sleep" => Op::Sleep,
            "sendmsg" if immediate & 0xff == MESSAGE_INTERRUPT => Op::Interrupt(self.sgpr(M0, Width::B32).id),
            "sendmsg" if immediate & 0xff == MESSAGE_DEALLOCATE_VGPRS => return Ok(()),
            "sendmsg" | "setkill" | "endpgm_saved" | "endpgm_ordered_ps_done" => return Err(NOT_FOR_COMPUTE),
            _ => return Ok(()),
        };
        self.ir.add(op);
        Ok(())
    }

    pub(super) fn returning_message(&self, message: Val<'b>, width: Width) -> Lifted<Val<'b>> {
        let reply = match message.known() {
            Some(MESSAGE_GET_REAL_TIME) => self.ir.add(Op::Clock(Clock::RealTime)),
            // Only the trap sequence asks, to name its queue in an interrupt.
            Some(MESSAGE_GET_DOORBELL) => self.ir.constant(Width::B64, 0),
            _ => return Err(NOT_FOR_COMPUTE),
        };
        Ok(if width == Width::B64 { reply } else { reply.low() })
    }

    pub(super) fn hardware_register(&self, field: HardwareField) -> Lifted<Val<'b>> {
        let whole = match field.register {
            HardwareField::MODE => self.ir.word(u64::from(self.mode.0)),
            REGISTER_SHADER_CYCLES => self.ir.add(Op::Clock(Clock::Cycles)).low() & 0xf_ffff,
            REGISTER_STATUS => self.scc().to_word(),
            REGISTER_TRAP_STATUS | REGISTER_HARDWARE_ID_1 | REGISTER_HARDWARE_ID_2 => self.ir.word(0),
            _ => return Err(NOT_FOR_COMPUTE),
        };
        Ok(whole.bits(field.start, field.count))
    }

    /// Confirms the mode that was guessed for the code after an `s_setreg`.
    pub(super) fn check_mode(&self, instruction: &Instruction, guessed: FloatMode) -> Lifted {
        let Fields::Scalar(softgpu_isa::Scalar { sources: [source, Operand::Literal(immediate)], .. }) =
            instruction.fields
        else {
            return Ok(());
        };
        if !instruction.opcode.stem.starts_with("setreg") {
            return Ok(());
        }
        let field = HardwareField::new(immediate);
        let with = |bits| self.mode.with(field.start, field.count, bits);
        match (field.register, self.operand(source, Kind::B32).known()) {
            (HardwareField::MODE, Some(bits)) if with(bits as u32) == guessed => Ok(()),
            (HardwareField::MODE, _) if with(0) == with(u32::MAX) => Ok(()),
            (HardwareField::MODE, _) => Err("the float mode is not a constant"),
            (REGISTER_TRAP_STATUS, _) => Ok(()),
            _ => Err(NOT_FOR_COMPUTE),
        }
    }
}
