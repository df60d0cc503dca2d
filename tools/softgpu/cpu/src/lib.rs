//! The software GPU's CPU engine: an interpreter and a JIT under one scheduler.
//!
//! A kernel is lifted at its first dispatch, and interpreted until compiling it pays. Waves that start from then on
//! run the compiled code. `docs/cpu-executor.md` has more.

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!("the CPU engine needs x86-64 Linux");

mod bounds;
mod cache;
mod guard;
mod host;
mod inspect;
mod interpreter;
mod jit;
mod library;
mod lifted;
mod liveness;
mod mapping;
mod memory;
mod overwrites;
mod product;
mod schedule;
pub mod standalone;
mod unit;
mod waiting;

use std::path::PathBuf;
use std::sync::Arc;

use softgpu_engine::{CodeImage, Dispatch, Engine, Error, Fault, Properties, Queue, QueueContext, Result};

pub use host::Vectors;
pub use jit::llvm_path;
use library::Library;
pub use schedule::{on_key_fault, while_remapping};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Executor {
    /// Interprets at once, and changes to compiled code where that pays.
    Auto,
    Interpreter,
    /// Compiles before running, and fails if it cannot.
    Jit,
    /// The same, but with LLVM alone, which the others keep for small kernels that run long.
    Llvm,
}

/// When a kernel is compiled again for the scalar arguments that it is launched with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specialise {
    /// Once it has run for long with them.
    Hot,
    /// At its first launch with them, which is for tests.
    Always,
    Never,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub executor: Executor,
    pub specialise: Specialise,
    /// Lowered to what the CPU has.
    pub vectors: Vectors,
    /// The folder for lifted and compiled code.
    pub cache: Option<PathBuf>,
}

impl From<Executor> for Settings {
    /// The best vectors, and no cache.
    fn from(executor: Executor) -> Self {
        Self { executor, specialise: Specialise::Hot, vectors: Vectors::Avx512, cache: None }
    }
}

/// The value of a variable that names one of `choices`, or else the first of them.
fn choice<T: Copy>(variable: &str, choices: &[(&str, T)]) -> Result<T> {
    let Some(given) = std::env::var_os(variable).filter(|given| !given.is_empty()) else {
        return Ok(choices[0].1);
    };
    choices.iter().find(|(name, _)| given == *name).map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Error::Failed(format!("{variable} is {given:?}, but must be one of {}", names.join(", ")))
    })
}

/// The engine as the environment configures it. It starts no thread and loads nothing until kernels run.
pub fn open() -> Result<Box<dyn Engine>> {
    let executors = [
        ("auto", Executor::Auto),
        ("interpreter", Executor::Interpreter),
        ("jit", Executor::Jit),
        ("llvm", Executor::Llvm),
    ];
    let occasions = [("hot", Specialise::Hot), ("always", Specialise::Always), ("never", Specialise::Never)];
    Ok(Box::new(Cpu::new(Settings {
        specialise: choice("SOFTGPU_SPECIALISE", &occasions)?,
        executor: choice("SOFTGPU_EXECUTOR", &executors)?,
        vectors: choice("SOFTGPU_VECTORS", &[("avx512", Vectors::Avx512), ("avx2", Vectors::Avx2)])?,
        cache: cache::user_folder(),
    })))
}

pub struct Cpu {
    library: Arc<Library>,
}

impl Cpu {
    pub fn new(settings: Settings) -> Self {
        let vectors = settings.vectors.min(Vectors::best());
        Self { library: Arc::new(Library::new(Settings { vectors, ..settings })) }
    }
}

impl Engine for Cpu {
    fn properties(&self) -> Properties {
        Properties {
            name: "CPU".into(),
            // A pair for each core, since HIP counts pairs.
            compute_units: 2 * schedule::cores() as u32,
            clock_mhz: (schedule::CYCLES_HZ / 1_000_000) as u32,
            host_atomics: true,
            interrupts: true,
        }
    }

    fn load(&self, image: &Arc<CodeImage>) -> Result<()> {
        self.library.load(image);
        Ok(())
    }

    fn unload(&self, image: &CodeImage) {
        self.library.unload(image);
    }

    fn create_queue(&self, context: QueueContext) -> Result<Box<dyn Queue>> {
        Ok(Box::new(CpuQueue { library: self.library.clone(), context, kernargs: Vec::new() }))
    }

    fn statistics(&self) -> Vec<(&'static str, u64)> {
        self.library.statistics.list()
    }
}

struct CpuQueue {
    library: Arc<Library>,
    context: QueueContext,
    kernargs: Vec<u8>,
}

impl Queue for CpuQueue {
    fn dispatch(&mut self, dispatch: &Dispatch) -> Result<(), Fault> {
        let _floats = host::IeeeFloats::enter();
        schedule::Job::run(&self.library, &self.context, dispatch, &mut self.kernargs)
    }

    /// Kernels end inside `dispatch`.
    fn drain(&mut self) -> Result<(), Fault> {
        Ok(())
    }
}
