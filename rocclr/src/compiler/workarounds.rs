//! What keeps a compiler from generating wrong code, or none.
//!
//! LLVM 21 keeps 16-bit values in halves of registers on gfx11, and its peephole pass can take one half for the
//! other. Kernels with arrays of 8-bit or 16-bit values then give wrong results.
//!
//! On every chip, it also merges the load of a vector and the choice of an element by a variable into one load, which
//! it then takes for the same in all lanes. Each lane gets the first lane's element.
//!
//! It also refuses some functions with many variables on the stack, since it folds an address there into a scalar
//! instruction that has a literal already.

use std::ffi::OsString;

use platform_pal::comgr::{ActionKind, DataKind, DataSet};

use super::session::Session;
use super::{CompileError, sign_extension};

type Result<T> = std::result::Result<T, CompileError>;

/// For compiling a source. They go before the caller's options, which can undo them.
pub(super) fn for_source(session: &Session) -> Result<Vec<OsString>> {
    if !confuses_register_halves(session, &["gfx11"])? {
        return Ok(Vec::new());
    }
    Ok(["-Xclang", "-target-feature", "-Xclang", "-real-true16"].map(OsString::from).into())
}

/// For generating code from bitcode that anyone may have compiled. Each function there carries its own features, which
/// no option overrides, so the faulty pass is turned off instead of the halves. On gfx12 they are off unless asked
/// for, but the bitcode may have asked.
pub(super) fn for_bitcode(session: &Session) -> Result<Vec<OsString>> {
    if !confuses_register_halves(session, &["gfx11", "gfx12"])? {
        return Ok(Vec::new());
    }
    Ok(["-mllvm", "-disable-peephole"].map(OsString::from).into())
}

fn confuses_register_halves(session: &Session, families: &[&str]) -> Result<bool> {
    Ok(session.targets_any_of(families) && session.llvm_version()? == 21)
}

/// Whether code is right only if it comes from [`generate_code`].
pub(super) fn must_see_bitcode(session: &Session) -> Result<bool> {
    Ok(session.llvm_version()? == 21)
}

/// Makes an executable of one module of bitcode.
pub(super) fn generate_code(
    session: &mut Session,
    options: &[OsString],
    needs_device_libraries: bool,
    mut module: DataSet,
) -> Result<DataSet> {
    if must_see_bitcode(session)? {
        let text = session.print(&module.last(DataKind::Bitcode)?.bytes()?)?;
        if let Some(guarded) = freeze_indexed_vectors(&text) {
            module = session.data_set()?;
            module.add(DataKind::Bitcode, "module.ll".as_ref(), guarded.as_bytes())?;
        }
    }
    let generate = |session: &mut Session, options: &[OsString]| {
        sign_extension::make_executable(session, |session, further_options| {
            let mut action = session.action(&[options, further_options].concat())?;
            if needs_device_libraries {
                action = action.with_device_libraries()?;
            }
            session.run(&action, ActionKind::GenerateCode, &module)
        })
    };
    let earlier_log = session.log().to_owned();
    match generate(session, options) {
        // The pass that folds operands has no switch of its own.
        Err(CompileError::Refused { log }) if log.contains("requires too many immediate constants") => {
            session.append_to_log(&earlier_log);
            session.append_to_log("warning: LLVM's back end failed on this program, and ran again at -O0\n");
            generate(session, &[options, &["-O0".into()]].concat())
        }
        outcome => outcome,
    }
}

/// No option stops the merging, but a `freeze` in between does, and costs no instruction. `None` if none is needed.
fn freeze_indexed_vectors(module: &str) -> Option<String> {
    let mut guarded = String::new();
    let mut has_changed = false;
    for (number, line) in module.lines().enumerate() {
        let replacement = with_frozen_vector(line, number);
        has_changed |= replacement.is_some();
        match replacement {
            Some(replacement) => guarded += &replacement,
            // A kernel's argument becomes a load too, and the optimizer drops the `freeze` of one that is `noundef`.
            None if line.starts_with("define ") => guarded += &line.replace("> noundef ", "> "),
            None => guarded += line,
        }
        guarded.push('\n');
    }
    has_changed.then_some(guarded)
}

/// Rewrites a line such as `%e = extractelement <4 x i32> %v, i32 %k`, whose vector and index are both variables.
/// `number` makes the name of the frozen vector unique.
fn with_frozen_vector(line: &str, number: usize) -> Option<String> {
    let (result, operands) = line.split_once(" = extractelement ")?;
    let (vector_type, operands) = operands.split_once("> %")?;
    let (vector, index) = operands.split_once(", ")?;
    let is_instruction = result.starts_with("  %");
    if !is_instruction || !index.contains(" %") {
        return None;
    }
    let frozen = format!("%clr.frozen.{number}");
    Some(format!(
        "{frozen} = freeze {vector_type}> %{vector}\n{result} = extractelement {vector_type}> {frozen}, {index}"
    ))
}
