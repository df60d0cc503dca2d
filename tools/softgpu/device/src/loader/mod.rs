//! Executables: sets of code objects whose symbols see each other.

mod code;
mod discover;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use code_object::{CodeObject, KernelDescriptor};
use hsa_sys::*;

pub use code::{KernelRef, LoadedCode};

use crate::{Device, Origin, Result, Surface, lock, require, status_of};
use code::damaged;

/// The code that can run, by address.
#[derive(Default)]
pub struct Loader(Mutex<BTreeMap<u64, Arc<LoadedCode>>>);

pub struct Symbol {
    pub name: String,
    /// `None` for a variable that the host defined for the whole program.
    pub gpu: Option<usize>,
    pub address: u64,
    pub size: u64,
    pub kind: SymbolKind,
}

pub enum SymbolKind {
    Kernel(KernelDescriptor),
    Variable { read_only: bool },
}

/// Dropping it unloads its code.
pub struct Executable {
    device: &'static Device,
    code: Vec<Arc<LoadedCode>>,
    symbols: Vec<Symbol>,
    by_name: HashMap<(Option<usize>, String), usize>,
    frozen: bool,
}

impl Executable {
    pub fn new(device: &'static Device) -> Self {
        Self { device, code: Vec::new(), symbols: Vec::new(), by_name: HashMap::new(), frozen: false }
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen
    }

    pub fn code(&self) -> &[Arc<LoadedCode>] {
        &self.code
    }

    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// A symbol's place in [`Self::symbols`].
    pub fn find(&self, gpu: Option<usize>, name: &str) -> Option<usize> {
        self.by_name.get(&(gpu, name.to_owned())).copied()
    }

    pub fn define(&mut self, symbol: Symbol) -> Result<()> {
        require(!self.frozen, HSA_STATUS_ERROR_FROZEN_EXECUTABLE)?;
        require(self.find(symbol.gpu, &symbol.name).is_none(), HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED)?;
        self.by_name.insert((symbol.gpu, symbol.name.clone()), self.symbols.len());
        self.symbols.push(symbol);
        Ok(())
    }

    pub fn load(&mut self, gpu: usize, elf: &[u8]) -> Result<()> {
        require(!self.frozen, HSA_STATUS_ERROR_FROZEN_EXECUTABLE)?;
        let object = CodeObject::parse(elf).map_err(damaged)?;
        let resolve =
            |name: &str| Some(self.symbols[self.find(Some(gpu), name).or(self.find(None, name))?].address);
        let code = Arc::new(self.device.lay_out(gpu, &object, resolve)?);
        let base = code.image.address;
        self.device.checker.iter().for_each(|checker| checker.code_loaded(&code, &object));
        self.code.push(code);
        for symbol in object.symbols().map_err(damaged)?.into_iter().filter(|symbol| symbol.global) {
            let kind = match symbol.kind {
                code_object::SymbolKind::KernelDescriptor => {
                    SymbolKind::Kernel(object.descriptor(symbol.address).map_err(damaged)?)
                }
                code_object::SymbolKind::Variable => {
                    let segment = object.segment_holding(symbol.address, symbol.size);
                    SymbolKind::Variable {
                        read_only: !segment.ok_or(HSA_STATUS_ERROR_INVALID_CODE_OBJECT)?.writable,
                    }
                }
                _ => continue,
            };
            self.define(Symbol {
                name: symbol.name.into(),
                gpu: Some(gpu),
                address: base + symbol.address,
                size: symbol.size,
                kind,
            })?;
        }
        Ok(())
    }

    /// A managed variable `v` is a pointer of that name, beside `v.managed`.
    fn managed_pointers(&self, code: &LoadedCode) -> Vec<(String, u64)> {
        let own = self.symbols.iter().filter(|symbol| code.region.range().contains(&symbol.address));
        let pointers = own.filter_map(|symbol| self.find(symbol.gpu, symbol.name.strip_suffix(".managed")?));
        pointers.map(|index| (self.symbols[index].name.clone(), self.symbols[index].address)).collect()
    }

    /// Only now do code and data reach the GPU.
    pub fn freeze(&mut self) -> Result<()> {
        require(!self.frozen, HSA_STATUS_ERROR_FROZEN_EXECUTABLE)?;
        self.frozen = true;
        let device = self.device;
        for code in &self.code {
            let image = &code.image;
            let [to, from] = [image.address, image.bytes.as_ptr() as u64].map(Surface::linear);
            // SAFETY: the region was allocated with the size of the bytes.
            unsafe { device.copy_now(to, from, [image.bytes.len() as u64, 1, 1]) }?;
            device.strict().inspect(|strict| strict.code_loaded(code, self.managed_pointers(code)));
            device.engine.load(image).map_err(status_of)?;
            lock(&device.loader.0).insert(image.address, code.clone());
        }
        Ok(())
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        for code in self.code.drain(..) {
            self.device.strict().inspect(|strict| strict.code_unloaded(&code));
            self.device.checker.iter().for_each(|checker| checker.code_unloaded(&code));
            if lock(&self.device.loader.0).remove(&code.image.address).is_some() {
                self.device.engine.unload(&code.image);
            }
            self.device.release(code.region.address, Origin::Code);
        }
    }
}

impl Device {
    /// The frozen code that holds `address`.
    pub fn code_at(&self, address: u64) -> Option<Arc<LoadedCode>> {
        let loaded = lock(&self.loader.0);
        let (_, code) = loaded.range(..=address).next_back()?;
        (address - code.image.address < code.image.bytes.len() as u64).then(|| code.clone())
    }

    pub(crate) fn kernel_at(&self, descriptor: u64) -> Option<KernelRef> {
        let code = self.code_at(descriptor)?;
        let index = code
            .kernels
            .binary_search_by_key(&(descriptor - code.image.address), |kernel| kernel.offset)
            .ok()?;
        Some(KernelRef { code, index })
    }
}
