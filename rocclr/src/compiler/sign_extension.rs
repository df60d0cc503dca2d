//! Keeps LLVM from dropping a sign extension on gfx9 and gfx10.
//!
//! There an instruction can read one byte or half of a register as its operand, which is called SDWA. LLVM folds a
//! sign extension into such an operand even for a float instruction, and then encodes it without the extension. So
//! `as_float((int)s)` of a negative short reads as a denormal.
//!
//! Turning SDWA off would slow every kernel that works on bytes or halves. So the finished code is searched for such an
//! operand, and only code that has one is generated again without SDWA.

use std::ffi::OsString;

use code_object::CodeObject;
use platform_pal::comgr::{DataKind, DataSet};

use super::CompileError;
use super::session::Session;

type Result<T> = std::result::Result<T, CompileError>;

/// Links what `generate` makes into an executable. `generate` must give the back end the options that it is passed.
pub(super) fn make_executable(
    session: &mut Session,
    generate: impl Fn(&mut Session, &[OsString]) -> Result<DataSet>,
) -> Result<DataSet> {
    let earlier_log = session.log().to_owned();
    let relocatable = generate(session, &[])?;
    let executable = session.link_executable(&relocatable)?;
    if !may_have_lost_a_sign(session, &executable)? {
        return Ok(executable);
    }
    session.clear_log();
    session.append_to_log(&earlier_log);
    let relocatable = generate(session, &["-mllvm".into(), "-amdgpu-sdwa-peephole=0".into()])?;
    session.link_executable(&relocatable)
}

fn may_have_lost_a_sign(session: &Session, executable: &DataSet) -> Result<bool> {
    if !session.targets_any_of(&["gfx9", "gfx10"]) {
        return Ok(false);
    }
    let bytes = executable.last(DataKind::Executable)?.bytes()?;
    // A version of code object that clr-rs cannot read is one that it cannot run either.
    let Ok(object) = CodeObject::parse(&bytes) else { return Ok(false) };
    for segment in object.segments().iter().filter(|segment| segment.executable) {
        if session.disassemble(segment.data)?.iter().any(|instruction| widens_into_a_float(instruction)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether an instruction such as `v_mul_f32_sdwa v0, v0, v1 ... src0_sel:WORD_0` takes a float from fewer bits than
/// the float has. The last type in a mnemonic is that of the operands.
fn widens_into_a_float(instruction: &str) -> bool {
    let mut words = instruction.split_whitespace();
    let narrower: &[&str] = match words.next() {
        Some(mnemonic) if mnemonic.ends_with("f32_sdwa") => &["BYTE", "WORD"],
        Some(mnemonic) if mnemonic.ends_with("f16_sdwa") => &["BYTE"],
        _ => return false,
    };
    let mut parts =
        words.filter_map(|word| word.strip_prefix("src0_sel:").or(word.strip_prefix("src1_sel:")));
    parts.any(|part| narrower.iter().any(|size| part.starts_with(size)))
}
