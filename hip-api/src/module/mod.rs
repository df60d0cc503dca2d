//! Code objects that a program loads itself.

mod function;
mod occupancy;

use std::collections::HashMap;
use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::{fs, io};

pub use function::*;
pub use occupancy::*;
use rocclr::program::image_at;
use rocclr::{ErrorKind, Module};

use crate::handle::{Handle, object};
use crate::prelude::*;

pub struct LoadedModule {
    pub(crate) module: Arc<Module>,
    /// Those that have been handed out.
    functions: HashMap<CString, FunctionHandle>,
    /// Each kernel's name, and a list of their addresses, once they have been asked for.
    names: Option<(Vec<CString>, Vec<Address>)>,
}

object!(LoadedModule, Module, hipErrorInvalidHandle);
pub type ModuleHandle = Handle<LoadedModule>;

fn load(hip: &Hip, out: Out<ModuleHandle>, image: &[u8], origin: &str) -> Result<()> {
    let module = Module::load(hip.current_device(), image, Module::allocate_managed_variables)
        .map_err(|error| error.about(origin))?;
    out.set(Handle::new(LoadedModule { module, functions: HashMap::new(), names: None })?)
}

#[entry]
pub fn hipModuleLoad(hip: &Hip, out: Out<ModuleHandle>, path: Text) -> Result<()> {
    out.required()?;
    let path = OsStr::from_bytes(nonempty(&path)?.to_bytes());
    let unreadable = |error: io::Error| {
        HipError::because(
            hipErrorFileNotFound,
            ErrorKind::NotFound,
            format_args!("{}: {error}", path.display()),
        )
    };
    load(hip, out, &fs::read(path).map_err(unreadable)?, &path.to_string_lossy())
}

#[entry]
pub fn hipModuleLoadData(hip: &Hip, out: Out<ModuleHandle>, image: Address) -> Result<()> {
    ensure(!out.is_null() && image != 0, hipErrorInvalidValue)?;
    // SAFETY: HIP's contract is that the image does not change during the call.
    let (image, origin) = unsafe { image_at(image) }?;
    load(hip, out, image, &origin)
}

/// The options that follow steer a compiler, and the image is already compiled.
pub extern "C" fn hipModuleLoadDataEx(out: Out<ModuleHandle>, image: Address) -> Status {
    hipModuleLoadData(out, image)
}

#[entry]
pub fn hipModuleUnload(module: ModuleHandle) -> Result<()> {
    let LoadedModule { module, functions, .. } =
        module.remove().recode(hipErrorInvalidHandle, module.missing_code())?;
    functions.into_values().for_each(|function| _ = function.remove());
    module.unload();
    Ok(())
}

pub(crate) fn nonempty(text: &Text) -> Result<&CStr> {
    Ok(Some(text.get()?).filter(|text| !text.is_empty()).ok_or(hipErrorInvalidValue)?)
}

impl ModuleHandle {
    /// A module that is gone is one that cannot be found.
    fn missing_code(self) -> Status {
        if self.is_null() { hipErrorInvalidHandle } else { hipErrorNotFound }
    }

    pub(crate) fn for_lookup(self) -> Result<rocclr::handles::Guard<'static, LoadedModule>> {
        self.lock().recode(hipErrorInvalidHandle, self.missing_code())
    }
}

#[entry]
pub fn hipModuleGetFunction(out: Out<FunctionHandle>, module: ModuleHandle, name: Text) -> Result<()> {
    let name = out.required().and(nonempty(&name))?;
    let mut loaded = module.for_lookup()?;
    if let Some(&function) = loaded.functions.get(name) {
        return out.set(function);
    }
    let function = Function::handle(loaded.module.kernel(&name.to_string_lossy())?)?;
    loaded.functions.insert(name.into(), function);
    out.set(function)
}

#[entry]
pub fn hipModuleGetGlobal(
    address: Out<Address>,
    size: Out<usize>,
    module: ModuleHandle,
    name: Text,
) -> Result<()> {
    let name = address.required().or(size.required()).and(nonempty(&name))?;
    let variable = module.for_lookup()?.module.variable(&name.to_string_lossy())?;
    address.set_if_wanted(variable.address);
    size.set_if_wanted(variable.size);
    Ok(())
}

/// For HIP 7's libraries. The list lasts as long as the module.
#[entry]
pub fn clrKernelNames(module: ModuleHandle, list: Out<*const Address>, count: Out<usize>) -> Result<()> {
    let LoadedModule { module, names, .. } = &mut *module.lock()?;
    let (_, addresses) = names.get_or_insert_with(|| {
        let mut names: Vec<_> = module.kernel_names().filter_map(|name| CString::new(name).ok()).collect();
        names.sort();
        let addresses = names.iter().map(|name| name.as_ptr() as Address).collect();
        (names, addresses)
    });
    list.set(addresses.as_ptr()).and(count.set(addresses.len()))
}
