//! Code objects that are loaded on a device, with their kernels and variables.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use code_object::{CodeObject, Image, KernelKind, Metadata, Symbol, SymbolKind};
use platform_pal::hsa::Executable;

use super::launch::forget_kernel;
use super::services::Formats;
use super::{Arguments, Geometry, Kernel, KernelRef, Launch};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::log::{self, Level};
use crate::memory::{AddressMap, Allocation, Backing, MemoryKind};
use crate::queue::{self, Serial, Timeline};
use crate::sync::{LeafMutex, Mutex, rank};

/// A code object on one device. It stays there while any of its kernels or variables is held.
pub(crate) struct Code {
    pub device: &'static Device,
    executable: Executable,
    pub formats: Formats,
    /// The address and size of each function, by name. Listed on first use.
    functions: OnceLock<HashMap<String, (u64, u64)>>,
    constant_bytes: OnceLock<Result<u64>>,
    /// The timelines that have cached one of its kernels, and under which key. `None` once it is unloaded.
    bindings: LeafMutex<Option<Vec<(Timeline, usize)>>>,
}

impl Code {
    /// The size of the variables that kernels cannot write, without the byte that names a translation unit.
    #[inline]
    pub fn constant_bytes(&self) -> Result<u64> {
        self.constant_bytes.get_or_init(|| self.count_constant_bytes()).clone()
    }

    fn count_constant_bytes(&self) -> Result<u64> {
        let code = CodeObject::parse(self.executable.elf())?;
        let is_constant = |symbol: &Symbol| {
            symbol.kind == SymbolKind::Variable
                && !symbol.name.starts_with("__hip_cuid")
                && code.segment_holding(symbol.address, symbol.size).is_some_and(|segment| !segment.writable)
        };
        Ok(code.dynamic_symbols()?.into_iter().filter(is_constant).map(|symbol| symbol.size).sum())
    }

    /// The machine code of a function.
    pub fn instructions(&self, name: &str) -> Option<&[u8]> {
        let code = CodeObject::parse(self.executable.elf()).ok()?;
        let functions = self.functions.get_or_init(|| {
            let symbols = code.dynamic_symbols().unwrap_or_default().into_iter();
            let functions = symbols.filter(|symbol| symbol.kind == SymbolKind::Function && symbol.size != 0);
            functions.map(|symbol| (symbol.name.to_owned(), (symbol.address, symbol.size))).collect()
        });
        let &(address, size) = functions.get(name)?;
        code.data_at(address)?.get(..size as usize)
    }

    /// Goes before a timeline caches one of the kernels, under that timeline's lock.
    pub(super) fn note_binding(&self, timeline: Timeline, key: usize) -> Result<()> {
        let mut bindings = self.bindings.lock();
        let unloaded = || Error::new(ErrorKind::NotFound, "the kernel's module has been unloaded");
        let bindings = bindings.as_mut().ok_or_else(unloaded)?;
        if bindings.len() == bindings.capacity() {
            bindings.retain(|(timeline, _)| timeline.is_open());
            bindings.reserve(bindings.len());
        }
        bindings.push((timeline, key));
        Ok(())
    }

    pub fn is_unloaded(&self) -> bool {
        self.bindings.lock().is_none()
    }
}

impl Backing for Arc<Code> {}

/// A loaded code object, whose kernels and variables are looked up on first use.
pub struct Module {
    code: Arc<Code>,
    described: HashMap<String, code_object::Kernel>,
    /// The kernels that run global destructors.
    finalisers: Vec<String>,
    kernels: Mutex<HashMap<String, Arc<Kernel>>, { rank::MODULE }>,
    variables: Mutex<HashMap<String, Arc<Allocation>>, { rank::MODULE }>,
}

impl Module {
    /// Loads the device's code from a bundle or an ELF, which need not outlive the call. `prepare` runs before the
    /// global constructors do.
    pub fn load<'a>(
        device: &'static Device,
        image: impl Into<Cow<'a, [u8]>>,
        prepare: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Arc<Self>> {
        let image = image.into();
        let elf = match Image::parse(&image)?.select(&device.info.target)?.code {
            // A code object can have hundreds of megabytes, so one that is ours already is not copied.
            Cow::Borrowed(code) if code.len() == image.len() => image.into_owned(),
            code => code.into_owned(),
        };
        // Parsed first: ROCr's loader trusts what it is given.
        let Metadata { kernels, printf, .. } = CodeObject::parse(&elf)?.metadata()?;
        let executable = Executable::load(device.agent(), elf)?;
        device.runtime().note_outside_writes();

        let of_kind = |kind| {
            kernels
                .iter()
                .filter(|kernel| kernel.kind == kind)
                .map(|kernel| kernel.name.clone())
                .collect::<Vec<_>>()
        };
        let initialisers = of_kind(KernelKind::Init);
        let finalisers = of_kind(KernelKind::Fini);
        let module = Self {
            code: Arc::new(Code {
                device,
                executable,
                formats: Formats::parse(&printf),
                functions: OnceLock::new(),
                constant_bytes: OnceLock::new(),
                bindings: Mutex::new(Some(Vec::new())),
            }),
            described: kernels.into_iter().map(|kernel| (kernel.name.clone(), kernel)).collect(),
            finalisers,
            kernels: Mutex::default(),
            variables: Mutex::default(),
        };
        prepare(&module).and_then(|()| module.run_once(&initialisers)).inspect_err(|_| module.withdraw())?;
        Ok(Arc::new(module))
    }

    pub fn device(&self) -> &'static Device {
        self.code.device
    }

    /// The code object as it was loaded.
    pub fn elf(&self) -> &[u8] {
        self.code.executable.elf()
    }

    /// Those that a program may launch, in no order.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.described
            .values()
            .filter(|kernel| kernel.kind == KernelKind::Normal)
            .map(|kernel| kernel.name.as_str())
    }

    pub fn kernel(&self, name: &str) -> Result<Arc<Kernel>> {
        let mut kernels = self.kernels.lock();
        if let Some(kernel) = kernels.get(name) {
            return Ok(kernel.clone());
        }
        let missing = || Error::new(ErrorKind::NotFound, format_args!("the module has no kernel {name}"));
        let metadata = self.described.get(name).ok_or_else(missing)?;
        let object = self.code.executable.kernel_object(&metadata.symbol)?.ok_or_else(missing)?;
        let kernel = Arc::new(Kernel::new(metadata.clone(), self.code.clone(), object));
        kernels.insert(name.into(), kernel.clone());
        Ok(kernel)
    }

    /// A global variable. From now on, copies know its address as device memory.
    pub fn variable(&self, name: &str) -> Result<Arc<Allocation>> {
        let mut variables = self.variables.lock();
        if let Some(variable) = variables.get(name) {
            return Ok(variable.clone());
        }
        let missing = || Error::new(ErrorKind::NotFound, format_args!("the module has no variable {name}"));
        let (address, size) = self.code.executable.variable(name)?.ok_or_else(missing)?;
        let variable = Allocation::new(MemoryKind::Variable, self.device(), address, size, self.code.clone());
        // An empty variable may share its address with another, and an alias all of its range.
        let variable = match size == 0 || self.address_map().find(address).is_some() {
            true => Arc::new(variable),
            false => variable.publish()?,
        };
        variables.insert(name.into(), variable.clone());
        Ok(variable)
    }

    pub(super) fn replace_variable(&self, name: &str, memory: Arc<Allocation>) {
        if let Some(replaced) = self.variables.lock().insert(name.into(), memory) {
            self.address_map().remove(&replaced);
        }
    }

    fn address_map(&self) -> &'static AddressMap {
        AddressMap::of(self.device().runtime())
    }

    /// Waits for the device, runs the global destructors, and makes streams forget the kernels.
    pub fn unload(&self) {
        if let Err(error) = queue::synchronize(self.device()).and_then(|()| self.run_once(&self.finalisers)) {
            log::write(Level::Error, error.about("unloading a module"));
        }
        self.withdraw();
    }

    /// As [`unload`](Self::unload), for the exit of the process, which a kernel that spins or a host function that
    /// blocks must not hold up. If work is stuck, the destructors do not run, and the code stays until that has ended.
    pub fn unload_without_hanging(&self) {
        let unfinished = queue::drain_unless_stuck(self.device()).unwrap_or_default();
        if unfinished.is_empty() {
            if let Err(error) = self.run_once(&self.finalisers) {
                log::write(Level::Error, error.about("unloading a module"));
            }
        } else {
            let code = self.code.clone();
            Serial::default().push(self.device(), unfinished, || drop(code));
        }
        self.withdraw();
    }

    /// Unloads a module whose kernels the caller knows to have completed, and so waits for no other work.
    pub fn release(&self) {
        if self.finalisers.is_empty() { self.withdraw() } else { self.unload() }
    }

    fn withdraw(&self) {
        let bindings = self.code.bindings.lock().take();
        for (timeline, key) in bindings.into_iter().flatten() {
            forget_kernel(timeline, key);
        }
        for (_, variable) in self.variables.lock().drain() {
            self.address_map().remove(&variable);
        }
    }

    /// Runs each kernel in one work-item, and waits.
    fn run_once(&self, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        Timeline::temporary(self.device(), |timeline| {
            for name in names {
                let kernel = self.kernel(name)?;
                Launch::new(KernelRef::Loaded(&kernel), Geometry::ONE_ITEM, Arguments::NONE)
                    .submit(timeline)?;
            }
            timeline.synchronize()
        })
    }
}
