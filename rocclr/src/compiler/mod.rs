//! Compiles HIP, OpenCL C and SPIR-V, and links the results, through comgr and a cache on disk. Needs no device.
//!
//! Options are clang's, one word each: translating an API's own options is that API's job.

mod cache;
mod compile;
mod dependencies;
mod installation;
mod isolation;
mod link;
mod opencl_c;
mod session;
mod sign_extension;
pub mod spirv;
mod workarounds;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use code_object::Target;
use platform_pal::comgr::ComgrError;
use serde::{Deserialize, Serialize};

pub use cache::decode_entry;
pub use compile::{Compilation, code_generation_options};
pub use link::{Link, LinkInput, LinkInputKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Hip,
    /// With its built-in functions declared. Version 1.2, unless the options have `-cl-std`.
    OpenCl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Product {
    /// LLVM bitcode, for a later [`Link`].
    Bitcode,
    /// A code object that is ready to load.
    Executable,
}

/// A source or header in memory.
#[derive(Clone, Copy, Debug, Hash)]
pub struct SourceFile<'a> {
    pub name: &'a OsStr,
    pub text: &'a [u8],
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Built {
    #[serde(skip)]
    pub code: Vec<u8>,
    /// Warnings and remarks.
    pub log: String,
    /// The symbol of each name expression, in order; empty for one that has no symbol.
    pub lowered_names: Vec<OsString>,
}

/// The text of each is fit to be a build log.
#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    /// The compiler or linker refused its input.
    #[error("{log}")]
    Refused { log: String },
    #[error("error: {0}\n")]
    Comgr(#[from] ComgrError),
    #[error("error: the compiler cannot write to the temporary directory {} (set TMPDIR): {cause}\n", path.display())]
    TemporaryDirectory { path: PathBuf, cause: std::io::Error },
    #[error("error: {0}\n")]
    SpirV(#[from] spirv::SpirVError),
    #[error(
        "error: SPIR-V needs Khronos' translator, and PATH has no llvm-spirv of LLVM {llvm} or earlier\n"
    )]
    NoTranslator { llvm: u32 },
    #[error(
        "error: AMD's own translator wrote this SPIR-V, so it needs a comgr that was built with that translator\n{0}"
    )]
    NoAmdTranslator(Box<CompileError>),
    #[error("error: {name}: {cause}\n")]
    LinkInput { name: String, cause: code_object::Error },
}

/// Builds a self-contained OpenCL C source into a code object.
pub fn compile_opencl(source: &str, options: &[&str], target: &Target) -> Result<Vec<u8>, CompileError> {
    let source = SourceFile { name: "source.cl".as_ref(), text: source.as_bytes() };
    let options = options.iter().map(OsString::from).collect();
    Ok(Compilation { options, ..Compilation::new(Language::OpenCl, source, target.clone()) }.run()?.code)
}
