//! Decides when to compile, and does so on one background thread.
//!
//! A function is first looked up in the cache, which costs a translation, and only later compiled. Each step
//! waits until interpreting has cost a fair part of what the step will, so short kernels never load LLVM.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, LazyLock, Mutex, OnceLock, Weak};
use std::time::Duration;

use softgpu_ir::Function;

use super::cache::{Cache, Key};
use super::llvm::Llvm;
use super::{Code, emit};
use crate::host::Vectors;
use crate::library::Statistics;
use crate::schedule::spawn_quiet;
use crate::unit::Unit;

/// The interpreted steps after which a function of this many nodes is looked up, and compiled. A step takes about
/// 5 ns. LLVM takes 100 µs for each node of a small function, and more in a large one.
fn thresholds(nodes: u64) -> [u64; 2] {
    [20_000 + 200 * nodes, 400_000 + (3_000 + nodes) * nodes]
}

/// LLVM would take minutes over a larger function. It is compiled only on demand.
const LARGEST: usize = 200_000;

const EXIT_WAIT: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq)]
enum Task {
    LookUp,
    Compile,
}

/// A function's way from the interpreter to compiled code.
pub struct Promotion {
    unit: Weak<Unit>,
    /// Absent if the function is not to be compiled unasked.
    compiler: Option<Arc<Compiler>>,
    steps: AtomicU64,
    look_up_at: u64,
    compile_at: u64,
    outcome: OnceLock<Result<Code, String>>,
}

impl Promotion {
    pub fn new(unit: Weak<Unit>, compiler: Option<Arc<Compiler>>, function: &Function) -> Self {
        let nodes: usize = function.blocks.iter().map(|block| block.body.len()).sum();
        let [look_up_at, compile_at] = thresholds(nodes as u64);
        let compiler = compiler.filter(|_| nodes <= LARGEST);
        Self { unit, compiler, steps: AtomicU64::new(0), look_up_at, compile_at, outcome: OnceLock::new() }
    }

    #[inline(always)]
    pub fn code(&self) -> Option<&Code> {
        self.outcome.get()?.as_ref().ok()
    }

    pub fn warm(&self, steps: u64) {
        let Some(compiler) = &self.compiler else { return };
        let before = self.steps.fetch_add(steps, Relaxed);
        for (threshold, task) in [(self.look_up_at, Task::LookUp), (self.compile_at, Task::Compile)] {
            if (before..before + steps).contains(&threshold) {
                // Without the thread the function stays interpreted.
                let _ = compiler.request(self.unit.clone(), task);
            }
        }
    }
}

pub struct Compiler {
    cache: Option<Cache>,
    statistics: Arc<Statistics>,
}

struct Request {
    compiler: Arc<Compiler>,
    unit: Weak<Unit>,
    task: Task,
}

/// Requests that have not been served, and the process that has the thread to serve them.
static OUTSTANDING: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Lets short compilations reach the cache, or a program that never runs long would start them each time.
extern "C" fn finish_at_exit() {
    if OWNER.load(Relaxed) == std::process::id()
        && let Ok(count) = OUTSTANDING.0.lock()
    {
        drop(OUTSTANDING.1.wait_timeout_while(count, EXIT_WAIT, |count| *count != 0));
    }
}

static REQUESTS: LazyLock<Result<Sender<Request>, String>> = LazyLock::new(|| {
    let (sender, receiver) = channel();
    spawn_quiet("softgpu-jit", || serve(receiver))
        .map_err(|error| format!("cannot start the JIT: {error}"))?;
    OWNER.store(std::process::id(), Relaxed);
    // SAFETY: the handler stays loaded until it has run.
    unsafe { libc::atexit(finish_at_exit) };
    Ok(sender)
});

fn serve(requests: Receiver<Request>) {
    let llvm = std::cell::LazyCell::new(Llvm::load as fn() -> _);
    let mut pending = Vec::new();
    loop {
        if pending.is_empty() {
            pending.extend(requests.recv());
        }
        pending.extend(requests.try_iter());
        // Look-ups are quick. After them comes the function that has cost the most so far.
        let urgency = |request: &Request| {
            (
                request.task == Task::LookUp,
                request.unit.upgrade().map(|unit| unit.promotion.steps.load(Relaxed)),
            )
        };
        let Some(next) = (0..pending.len()).max_by_key(|&index| urgency(&pending[index])) else { return };
        let Request { compiler, unit, task } = pending.swap_remove(next);
        if let Some(unit) = unit.upgrade().filter(|unit| unit.promotion.outcome.get().is_none()) {
            let build = || compiler.build(&unit, (task == Task::Compile).then_some(&llvm));
            let built =
                catch_unwind(AssertUnwindSafe(build)).unwrap_or_else(|_| Err("the JIT panicked".into()));
            if let Some(outcome) = built.transpose() {
                let _ = unit.promotion.outcome.set(outcome);
            }
        }
        *OUTSTANDING.0.lock().unwrap() -= 1;
        OUTSTANDING.1.notify_all();
    }
}

impl Compiler {
    pub fn new(cache: Option<PathBuf>, statistics: Arc<Statistics>) -> Self {
        Self { cache: cache.map(Cache::new), statistics }
    }

    fn request(self: &Arc<Self>, unit: Weak<Unit>, task: Task) -> Result<(), String> {
        let request = Request { compiler: self.clone(), unit, task };
        let requests = REQUESTS.as_ref()?;
        *OUTSTANDING.0.lock().unwrap() += 1;
        requests.send(request).map_err(|_| "the JIT has stopped".into())
    }

    pub fn compile_now(self: &Arc<Self>, unit: &Arc<Unit>) -> Result<(), String> {
        if unit.promotion.outcome.get().is_none() {
            self.request(Arc::downgrade(unit), Task::Compile)?;
        }
        unit.promotion.outcome.wait().as_ref().map(drop).map_err(String::clone)
    }

    /// Without `llvm`, only looks in the cache.
    fn build(
        &self,
        unit: &Unit,
        llvm: Option<&std::cell::LazyCell<Result<Llvm, String>>>,
    ) -> Result<Option<Code>, String> {
        if unit.vectors < Vectors::Avx2 {
            return Err("the JIT needs a CPU with AVX2".into());
        }
        let assembly = emit::translate(unit);
        let key = Key::of(&assembly);
        if let Some(code) = self.cache.as_ref().and_then(|cache| Code::load(&cache.get(key)?).ok()) {
            self.statistics.cache_hits.fetch_add(1, Relaxed);
            return Ok(Some(code));
        }
        let Some(llvm) = llvm else { return Ok(None) };
        let object = llvm.as_ref()?.compile(&assembly)?;
        let code = Code::load(&object)?;
        self.statistics.compilations.fetch_add(1, Relaxed);
        if let Some(cache) = &self.cache {
            // The code is good whether or not it can be kept.
            let _ = cache.put(key, &object);
        }
        Ok(Some(code))
    }
}
