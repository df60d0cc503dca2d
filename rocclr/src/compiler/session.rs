//! One build's run of comgr actions, with its log and its temporary files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use code_object::Target;
use platform_pal::comgr::{Action, ActionKind, Comgr, ComgrError, DataKind, DataSet, Language};
use tempfile::TempDir;

use super::{Built, CompileError, Product};

type Result<T> = std::result::Result<T, CompileError>;

pub(super) struct Session {
    comgr: &'static Comgr,
    target: Target,
    log: String,
    directory: TempDir,
    /// What the path of every file that comgr is given starts with.
    comgr_prefix: String,
}

impl Session {
    pub fn new(target: &Target) -> Result<Self> {
        // comgr needs the same directory, and without it fails with an empty log.
        let directory = TempDir::with_prefix("clr-rs-").map_err(temporary_directory_error)?;
        let comgr_prefix = std::env::temp_dir().join("comgr-").to_string_lossy().into_owned();
        Ok(Self { comgr: Comgr::get()?, target: target.clone(), log: String::new(), directory, comgr_prefix })
    }

    /// Whether the target's name starts with one of `families`, such as `gfx11`.
    pub fn targets_any_of(&self, families: &[&str]) -> bool {
        families.iter().any(|family| self.target.processor.starts_with(family))
    }

    pub fn data_set(&self) -> Result<DataSet> {
        Ok(self.comgr.data_set()?)
    }

    pub fn action(&self, options: &[OsString]) -> Result<Action> {
        Ok(self.comgr.action(&self.target.isa_name())?.options(options)?)
    }

    /// The major version of the LLVM inside comgr. That has no call for it, so the preprocessor is asked.
    pub fn llvm_version(&self) -> Result<u32> {
        static ANSWER: OnceLock<u32> = OnceLock::new();
        if let Some(&answer) = ANSWER.get() {
            return Ok(answer);
        }
        let mut question = self.data_set()?;
        question.add(DataKind::Source, "version.cl".as_ref(), b"__clang_major__")?;
        let options = ["-P", "-nogpulib", "-cl-no-stdinc"].map(OsString::from);
        let action = self.action(&options)?.language(Language::OpenCl12)?;
        let mut output = self.data_set()?;
        action.run(ActionKind::Preprocess, &question, &mut output)?;
        let text = String::from_utf8_lossy(&output.last(DataKind::Source)?.bytes()?).into_owned();
        // Some versions of comgr put a header before it.
        let version = text.split_whitespace().last().and_then(|word| word.parse().ok());
        Ok(*ANSWER.get_or_init(|| version.unwrap_or(0)))
    }

    pub fn log(&self) -> &str {
        &self.log
    }

    /// Forgets the messages so far, of a step that is about to be repeated.
    pub fn clear_log(&mut self) {
        self.log.clear();
    }

    /// A path that lasts as long as the session.
    pub fn temporary(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn is_temporary(&self, path: &Path) -> bool {
        path.starts_with(self.directory.path()) || path.to_string_lossy().contains(&self.comgr_prefix)
    }

    pub fn run(&mut self, action: &Action, kind: ActionKind, input: &DataSet) -> Result<DataSet> {
        let mut output = self.data_set()?;
        let outcome = action.run(kind, input, &mut output);
        for log in output.all(DataKind::Log)? {
            self.append_to_log(&String::from_utf8_lossy(&log.bytes()?));
        }
        match outcome {
            Ok(()) => Ok(output),
            Err(ComgrError::Call { .. }) => {
                if !self.log.contains("error") {
                    self.log += &format!("error: comgr's {kind:?} action failed and gave no reason\n");
                }
                Err(CompileError::Refused { log: std::mem::take(&mut self.log) })
            }
            Err(other) => Err(other.into()),
        }
    }

    /// Shortens each `TMPDIR/comgr-1a2b3c/input/NAME` to the name that the user gave.
    pub fn append_to_log(&mut self, log: &str) {
        let mut pieces = log.split(&self.comgr_prefix);
        self.log.extend(pieces.next());
        self.log.extend(pieces.map(|piece| piece.splitn(3, '/').nth(2).unwrap_or(piece)));
    }

    /// Bitcode as text, with the target's triple and data layout and otherwise unchanged.
    pub fn print(&mut self, bitcode: &[u8]) -> Result<String> {
        let options = "-w -S -emit-llvm -Xclang -disable-llvm-passes -Xclang -disable-llvm-verifier";
        let action = self.action(&options.split(' ').map(OsString::from).collect::<Vec<_>>())?;
        let mut input = self.data_set()?;
        input.add(DataKind::Bitcode, "module.bc".as_ref(), bitcode)?;
        let text =
            self.run(&action, ActionKind::GenerateCode, &input)?.last(DataKind::Relocatable)?.bytes()?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    pub fn disassemble(&self, code: &[u8]) -> Result<Vec<String>> {
        Ok(self.comgr.disassemble(&self.target.isa_name(), code)?)
    }

    pub fn link_executable(&mut self, relocatable: &DataSet) -> Result<DataSet> {
        self.run(&self.action(&[])?, ActionKind::LinkExecutable, relocatable)
    }

    pub fn finish(
        &mut self,
        output: &DataSet,
        product: Product,
        name_expressions: &[OsString],
    ) -> Result<Built> {
        let data = output.last(match product {
            Product::Bitcode => DataKind::Bitcode,
            Product::Executable => DataKind::Executable,
        })?;
        let lowered_names = data.symbols_of(name_expressions)?;
        Ok(Built { code: data.bytes()?, log: std::mem::take(&mut self.log), lowered_names })
    }
}

pub(super) fn temporary_directory_error(cause: std::io::Error) -> CompileError {
    CompileError::TemporaryDirectory { path: std::env::temp_dir(), cause }
}
