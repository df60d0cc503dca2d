//! Options that keep a compiler from generating wrong code.
//!
//! LLVM 21 keeps 16-bit values in halves of registers on gfx11, and its peephole pass can take one half for the
//! other. Kernels with arrays of 8-bit or 16-bit values then give wrong results.

use std::ffi::OsString;
use std::sync::OnceLock;

use code_object::Target;
use platform_pal::comgr::{ActionKind, DataKind, Language};

use super::CompileError;
use super::session::Session;

type Result<T> = std::result::Result<T, CompileError>;

/// For compiling a source. They go before the caller's options, which can undo them.
pub(super) fn for_source(session: &Session, target: &Target) -> Result<Vec<OsString>> {
    if !confuses_register_halves(session, target)? {
        return Ok(Vec::new());
    }
    Ok(["-Xclang", "-target-feature", "-Xclang", "-real-true16"].map(OsString::from).into())
}

/// For generating code from bitcode that anyone may have compiled. Each function there carries its own features, which
/// no option overrides, so the faulty pass is turned off instead of the halves.
pub(super) fn for_bitcode(session: &Session, target: &Target) -> Result<Vec<OsString>> {
    if !confuses_register_halves(session, target)? {
        return Ok(Vec::new());
    }
    Ok(["-mllvm", "-disable-peephole"].map(OsString::from).into())
}

fn confuses_register_halves(session: &Session, target: &Target) -> Result<bool> {
    Ok(target.processor.starts_with("gfx11") && is_llvm_21(session)?)
}

/// comgr has no call for the version of the LLVM inside it, so the preprocessor is asked.
fn is_llvm_21(session: &Session) -> Result<bool> {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    if let Some(&answer) = ANSWER.get() {
        return Ok(answer);
    }
    let mut question = session.data_set()?;
    question.add(DataKind::Source, "version.cl".as_ref(), b"__clang_major__")?;
    let options = ["-P", "-nogpulib", "-cl-no-stdinc"].map(OsString::from);
    let action = session.action(&options)?.language(Language::OpenCl12)?;
    let mut output = session.data_set()?;
    action.run(ActionKind::Preprocess, &question, &mut output)?;
    let version = output.last(DataKind::Source)?.bytes()?;
    Ok(*ANSWER.get_or_init(|| version.trim_ascii() == b"21"))
}
