//! Handles to kernels, and what kernels say of themselves.

use std::ffi::CString;
use std::ptr;
use std::sync::{Arc, LazyLock};

use rocclr::sync::RwLock;
use rocclr::{Device, Error, ErrorKind, Kernel, KernelRef};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::KernelHandle;
use crate::entry::attempt;
use crate::handle::{Handle, Kind, object};
use crate::prelude::*;
use crate::registry;

pub struct Function {
    pub(crate) kernel: Arc<Kernel>,
    name: CString,
    /// As `hipFuncSetAttribute` left it. No launch is held to it.
    max_dynamic_shared: c_int,
}

object!(Function, Function, hipErrorInvalidHandle);
pub type FunctionHandle = Handle<Function>;

impl Function {
    pub(super) fn handle(kernel: Arc<Kernel>) -> Result<FunctionHandle> {
        let name = CString::new(kernel.metadata.name.as_str()).unwrap_or_default();
        Handle::new(Self { name, max_dynamic_shared: spare_lds(&kernel), kernel })
    }
}

fn spare_lds(kernel: &Kernel) -> c_int {
    kernel.device().info.lds_bytes.saturating_sub(kernel.metadata.group_segment_fixed_size) as c_int
}

/// The kernel that a host stub, or the bits of a [`FunctionHandle`] or a [`KernelHandle`], stand for.
#[inline]
pub(crate) fn kernel_named(key: usize) -> KernelRef<'static> {
    KernelRef::Keyed { key, resolve }
}

fn resolve(key: usize, device: &'static Device) -> rocclr::Result<Arc<Kernel>> {
    if Kind::Kernel.unpack(key).is_some() {
        return KernelHandle::from_bits(key).resolve(device);
    }
    if Kind::Function.unpack(key).is_none() {
        return registry::with_kernel(key, device, Arc::clone);
    }
    let stale = |_| {
        Error::new(ErrorKind::NotFound, format_args!("the module of function {key:#x} has been unloaded"))
    };
    Ok(FunctionHandle::from_bits(key).lock().map_err(stale)?.kernel.clone())
}

/// Shows `read` what [`kernel_named`] would resolve to. For a stub, that takes no reference.
#[inline]
pub(super) fn with_kernel_named<T>(
    key: usize,
    device: &'static Device,
    read: impl FnOnce(&Kernel) -> T,
) -> rocclr::Result<T> {
    if Kind::is_handle(key) {
        resolve(key, device).map(|kernel| read(&kernel))
    } else {
        registry::with_kernel(key, device, |kernel| read(kernel))
    }
}

/// A key's handles, each with its device's index.
type Functions = SmallVec<[(usize, FunctionHandle); 1]>;

/// The handles that [`function_named`] has made, by key.
static OF_KEYS: LazyLock<RwLock<FxHashMap<usize, Functions>>> = LazyLock::new(RwLock::default);

/// For a key that no longer names its kernel.
pub(crate) fn forget_functions_named(key: usize) {
    let functions = OF_KEYS.write().remove(&key);
    for (_, function) in functions.into_iter().flatten() {
        _ = function.remove();
    }
}

impl FunctionHandle {
    /// A library's kernel may be passed for a function. Any other handle stands for itself.
    pub(super) fn on(self, device: &'static Device) -> Result<Self> {
        if Kind::Kernel.unpack(self.bits()).is_some() {
            function_named(self.bits(), device)
        } else {
            Ok(self)
        }
    }
}

/// The one handle of a stub's or a library's kernel on a device. A handle stands for itself.
pub(crate) fn function_named(key: usize, device: &'static Device) -> Result<FunctionHandle> {
    let on_device = |functions: &Functions| {
        functions.iter().find(|(index, _)| *index == device.index()).map(|(_, function)| *function)
    };
    if let Some(function) = OF_KEYS.read().get(&key).and_then(on_device) {
        return Ok(function);
    }
    let kernel = resolve(key, device).recode(hipErrorNotFound, hipErrorInvalidDeviceFunction)?;
    if Kind::Function.unpack(key).is_some() {
        return Ok(Handle::from_bits(key));
    }
    let mut known = OF_KEYS.write();
    let functions = known.entry(key).or_default();
    match on_device(functions) {
        Some(function) => Ok(function),
        None => Function::handle(kernel).inspect(|&function| functions.push((device.index(), function))),
    }
}

#[entry]
pub fn hipGetFuncBySymbol(hip: &Hip, out: Out<FunctionHandle>, stub: Address) -> Result<()> {
    ensure(!out.is_null(), hipErrorInvalidDeviceFunction)?;
    out.set(function_named(stub, hip.current_device())?)
}

/// Null for a bad handle. The name lives as long as the module.
pub extern "C" fn hipKernelNameRef(function: FunctionHandle) -> *const c_char {
    attempt("hipKernelNameRef", || Ok(function.on(Hip::get()?.current_device())?.lock()?.name.as_ptr()))
        .unwrap_or(ptr::null())
}

#[inline]
fn attributes(function: FunctionHandle) -> Result<hipFuncAttributes> {
    let Function { kernel, max_dynamic_shared, .. } = &*function.lock()?;
    let metadata = &kernel.metadata;
    let [major, minor, _] = kernel.device().info.version;
    let version = (major * 10 + minor) as c_int;
    Ok(hipFuncAttributes {
        binaryVersion: version,
        ptxVersion: version,
        cacheModeCA: 0,
        preferredShmemCarveout: 0,
        constSizeBytes: kernel.constant_bytes()? as usize,
        localSizeBytes: metadata.private_segment_fixed_size as usize,
        sharedSizeBytes: metadata.group_segment_fixed_size as usize,
        maxDynamicSharedSizeBytes: *max_dynamic_shared,
        maxThreadsPerBlock: metadata.max_flat_workgroup_size as c_int,
        numRegs: metadata.vgpr_count as c_int,
    })
}

#[entry]
pub fn hipFuncGetAttributes(hip: &Hip, out: Out<hipFuncAttributes>, stub: Address) -> Result<()> {
    out.required()?;
    out.set(attributes(function_named(stub, hip.current_device())?)?)
}

#[entry]
pub fn hipFuncGetAttribute(
    hip: &Hip,
    out: Out<c_int>,
    attribute: hipFunction_attribute,
    function: FunctionHandle,
) -> Result<()> {
    get_attribute(out, attribute, function.on(hip.current_device())?)
}

pub(super) fn get_attribute(
    out: Out<c_int>,
    attribute: hipFunction_attribute,
    function: FunctionHandle,
) -> Result<()> {
    let all = out.required().and_then(|()| attributes(function))?;
    out.set(match attribute {
        HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => all.maxThreadsPerBlock,
        HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => all.sharedSizeBytes as c_int,
        HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => all.constSizeBytes as c_int,
        HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => all.localSizeBytes as c_int,
        HIP_FUNC_ATTRIBUTE_NUM_REGS => all.numRegs,
        HIP_FUNC_ATTRIBUTE_PTX_VERSION => all.ptxVersion,
        HIP_FUNC_ATTRIBUTE_BINARY_VERSION => all.binaryVersion,
        HIP_FUNC_ATTRIBUTE_CACHE_MODE_CA => all.cacheModeCA,
        HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => all.maxDynamicSharedSizeBytes,
        HIP_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => all.preferredShmemCarveout,
        _ => return Err(hipErrorInvalidValue.into()),
    })
}

// AMD GPUs have one split of cache and shared memory, and one bank size. A request for another is a hint.

#[entry]
pub fn hipFuncSetAttribute(
    hip: &Hip,
    stub: Address,
    attribute: hipFuncAttribute,
    value: c_int,
) -> Result<()> {
    set_attribute(function_named(stub, hip.current_device())?, attribute, value)
}

/// The attributes that can be set have the same numbers as a `hipFunction_attribute`.
pub(super) fn set_attribute(
    function: FunctionHandle,
    attribute: hipFuncAttribute,
    value: c_int,
) -> Result<()> {
    let mut function = function.lock()?;
    match attribute {
        hipFuncAttributeMaxDynamicSharedMemorySize if (0..=spare_lds(&function.kernel)).contains(&value) => {
            function.max_dynamic_shared = value;
            Ok(())
        }
        hipFuncAttributePreferredSharedMemoryCarveout => {
            ensure((-1..=100).contains(&value), hipErrorInvalidValue)
        }
        _ => Err(hipErrorInvalidValue.into()),
    }
}

#[entry]
pub fn hipFuncSetCacheConfig(stub: Address, preference: hipFuncCache_t) -> Result<()> {
    ensure(stub != 0, hipErrorInvalidDeviceFunction)?;
    ensure(preference <= hipFuncCachePreferEqual, hipErrorInvalidValue)
}

#[entry]
pub fn hipFuncSetSharedMemConfig(stub: Address, bank_size: hipSharedMemConfig) -> Result<()> {
    ensure(stub != 0, hipErrorInvalidDeviceFunction)?;
    ensure(bank_size <= hipSharedMemBankSizeEightByte, hipErrorInvalidValue)
}
