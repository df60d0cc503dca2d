//! The kernels and variables that programs register from their static constructors. Registering starts nothing and
//! reads no device code: a library with a gigabyte of it pays only for what it uses.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, LazyLock};

use rocclr::memory::Allocation;
use rocclr::program::FatBinary;
use rocclr::sync::RwLock;
use rocclr::{Device, Error, ErrorKind, Kernel, Module, Runtime};

use crate::entry::attempt;
use crate::handle::{Handle, object};
use crate::memory::{ManagedVariables, managed_variable};
use crate::prelude::*;

/// What the compiler puts in `.hipFatBinSegment`.
#[repr(C)]
pub struct Wrapper {
    magic: u32,
    version: u32,
    /// The image, or the reference to kpack archives.
    image: Address,
    /// Which of the library's images it was, before they went into archives.
    index: usize,
}

pub struct Registered {
    binary: Arc<Binary>,
    /// The keys of its entries in [`SYMBOLS`].
    symbols: Vec<Address>,
}

object!(Registered, FatBinary, hipErrorInvalidValue);
pub type BinaryHandle = Handle<Registered>;

struct Binary {
    /// A damaged wrapper is reported when one of its kernels is used.
    code: rocclr::Result<FatBinary>,
    managed: ManagedVariables,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Kernel,
    Variable,
}

#[derive(Clone)]
struct Symbol {
    sort: Sort,
    binary: Arc<Binary>,
    name: Arc<std::ffi::CStr>,
}

/// By the address that stands for each in host code.
static SYMBOLS: LazyLock<RwLock<HashMap<Address, Symbol>>> = LazyLock::new(RwLock::default);

impl Binary {
    fn module(&self, device: &'static Device) -> rocclr::Result<Arc<Module>> {
        self.code.as_ref().map_err(Error::clone)?.module(device, |module, _| self.managed.bind(module))
    }
}

fn symbol(address: Address, sort: Sort) -> Option<Symbol> {
    SYMBOLS.read().get(&address).filter(|symbol| symbol.sort == sort).cloned()
}

/// The kernel that a host stub stands for.
pub(crate) fn kernel(stub: Address, device: &'static Device) -> rocclr::Result<Arc<Kernel>> {
    let unknown = || Error::new(ErrorKind::NotFound, format_args!("no kernel is registered at {stub:#x}"));
    let Symbol { binary, name, .. } = symbol(stub, Sort::Kernel).ok_or_else(unknown)?;
    binary.module(device)?.kernel(&name.to_string_lossy())
}

/// The device variable that a host variable stands for.
pub(crate) fn variable(shadow: Address, device: &'static Device) -> Result<Arc<Allocation>> {
    let Some(Symbol { binary, name, .. }) = symbol(shadow, Sort::Variable) else {
        return managed_variable(shadow);
    };
    binary.module(device)?.variable(&name.to_string_lossy()).recode(hipErrorNotFound, hipErrorInvalidSymbol)
}

fn register(call: &'static str, binary: BinaryHandle, sort: Sort, address: Address, name: Text) {
    _ = attempt(call, || {
        let mut registered = binary.lock()?;
        let symbol = Symbol { sort, binary: registered.binary.clone(), name: name.get()?.into() };
        // A template's stub is merged across translation units, and the first of its twins serves.
        if let Entry::Vacant(entry) = SYMBOLS.write().entry(address) {
            entry.insert(symbol);
            registered.symbols.push(address);
        }
        Ok(())
    });
}

pub extern "C" fn __hipRegisterFatBinary(wrapper: In<Wrapper>) -> BinaryHandle {
    const MAGIC: u32 = u32::from_be_bytes(*b"HIPF");
    const KPACK_MAGIC: u32 = u32::from_le_bytes(*b"HIPK");
    let register = || {
        let code = match *wrapper.get()? {
            // SAFETY: the image is part of the caller, which unregisters it before it is unloaded.
            Wrapper { magic: MAGIC, version: 1, image, .. } => Ok(unsafe { FatBinary::linked(image) }),
            Wrapper { magic: KPACK_MAGIC, version: 1, image, index } => {
                // SAFETY: as above.
                Ok(unsafe { FatBinary::archived(image, index) })
            }
            Wrapper { magic, version, .. } => Err(Error::new(
                ErrorKind::BadImage,
                format_args!("unknown fat binary wrapper: magic {magic:#x}, version {version}"),
            )),
        };
        let binary = Arc::new(Binary { code, managed: ManagedVariables::default() });
        Handle::new(Registered { binary, symbols: Vec::new() })
    };
    attempt("__hipRegisterFatBinary", register).unwrap_or(Handle::NULL)
}

pub extern "C" fn __hipUnregisterFatBinary(binary: BinaryHandle) {
    // A forked child has no GPU to unload from, and may have inherited a held lock.
    if Runtime::is_forked() {
        return;
    }
    _ = attempt("__hipUnregisterFatBinary", || {
        let Registered { binary, symbols } = binary.remove()?;
        symbols.iter().for_each(|address| _ = SYMBOLS.write().remove(address));
        binary.code.iter().for_each(FatBinary::unload);
        binary.managed.release();
        Ok(())
    });
}

// What follows a symbol's name is either null, or in the code object too.

pub extern "C" fn __hipRegisterFunction(
    binary: BinaryHandle,
    stub: Address,
    _: Text,
    name: Text,
    _: c_uint,
    _: Address,
    _: Address,
    _: Address,
    _: Address,
    _: Address,
) {
    register("__hipRegisterFunction", binary, Sort::Kernel, stub, name);
}

pub extern "C" fn __hipRegisterVar(
    binary: BinaryHandle,
    shadow: Address,
    _: Text,
    name: Text,
    _: c_int,
    _: usize,
    _: c_int,
    _: c_int,
) {
    register("__hipRegisterVar", binary, Sort::Variable, shadow, name);
}

/// Sets `pointer`, through which host code uses the variable with no call, and so must start the runtime.
pub extern "C" fn __hipRegisterManagedVar(
    binary: BinaryHandle,
    pointer: Out<Address>,
    initial: In<u8>,
    name: Text,
    size: usize,
    alignment: c_uint,
) {
    // With no GPU, host code can still use the variable where its initial value is.
    pointer.set_if_wanted(initial.as_ptr() as Address);
    _ = attempt("__hipRegisterManagedVar", || {
        let binary = binary.lock()?.binary.clone();
        // SAFETY: the initial value has `size` bytes.
        pointer.set(binary.managed.add(name.get()?, unsafe { initial.list(size) }?, alignment as usize)?)
    });
}

pub extern "C" fn __hipRegisterTexture(
    binary: BinaryHandle,
    shadow: Address,
    _: Text,
    name: Text,
    _: c_int,
    _: c_int,
    _: c_int,
) {
    register("__hipRegisterTexture", binary, Sort::Variable, shadow, name);
}

pub extern "C" fn __hipRegisterSurface(
    binary: BinaryHandle,
    shadow: Address,
    _: Text,
    name: Text,
    _: c_int,
    _: c_int,
) {
    register("__hipRegisterSurface", binary, Sort::Variable, shadow, name);
}

/// The name of the kernel that a host stub stands for, or null. It lives as long as the registration.
pub extern "C" fn hipKernelNameRefByPtr(stub: Address, _: StreamHandle) -> *const c_char {
    symbol(stub, Sort::Kernel).map_or(std::ptr::null(), |symbol| symbol.name.as_ptr())
}

#[entry]
pub fn hipGetSymbolAddress(hip: &Hip, out: Out<Address>, symbol: Address) -> Result<()> {
    out.required()?;
    out.set(variable(symbol, hip.current_device())?.address)
}

#[entry]
pub fn hipGetSymbolSize(hip: &Hip, out: Out<usize>, symbol: Address) -> Result<()> {
    out.required()?;
    out.set(variable(symbol, hip.current_device())?.size)
}
