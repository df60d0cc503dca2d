//! Libraries and their kernels. A library is a module, and a kernel a function, of the device that was current.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_uint};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};

use hip_sys::*;

use crate::hip6::{Pointer, Status, call};
use crate::{Out, Result, check, entry, require, set};

/// The library of each kernel that has been handed out.
static OWNERS: RwLock<BTreeMap<usize, usize>> = RwLock::new(BTreeMap::new());
/// Spares the launches of a program that uses no library the lock.
static IN_USE: AtomicBool = AtomicBool::new(false);

#[inline]
pub(crate) fn owner_of(kernel: Pointer) -> Option<usize> {
    let look_up = || OWNERS.read().unwrap_or_else(PoisonError::into_inner).get(&kernel.addr()).copied();
    IN_USE.load(Ordering::Relaxed).then(look_up)?
}

unsafe fn kernel_named(library: Pointer, name: *const c_char) -> Result<Pointer> {
    let mut kernel: Pointer = null_mut();
    // SAFETY: see the crate.
    check(unsafe { call!(hipModuleGetFunction(&raw mut kernel, library, name)) })?;
    IN_USE.store(true, Ordering::Relaxed);
    OWNERS.write().unwrap_or_else(PoisonError::into_inner).insert(kernel.addr(), library.addr());
    Ok(kernel)
}

/// Only the count of JIT options is read: there is nothing to compile. The library options are hints.
pub unsafe extern "C" fn hipLibraryLoadData(
    out: Pointer,
    image: Pointer,
    _: Pointer,
    _: Pointer,
    jit_options: c_uint,
) -> Status {
    entry(|| {
        require(jit_options == 0 && !image.is_null())?;
        // SAFETY: see the crate.
        check(unsafe { call!(hipModuleLoadData(out, image)) })
    })
}

pub unsafe extern "C" fn hipLibraryLoadFromFile(
    out: Pointer,
    path: Pointer,
    _: Pointer,
    _: Pointer,
    jit_options: c_uint,
) -> Status {
    // SAFETY: see the crate.
    entry(|| require(jit_options == 0).and_then(|()| check(unsafe { call!(hipModuleLoad(out, path)) })))
}

pub unsafe extern "C" fn hipModuleLoadFatBinary(out: Pointer, image: Pointer) -> Status {
    // SAFETY: see the crate.
    unsafe { hipLibraryLoadData(out, image, null_mut(), null_mut(), 0) }
}

pub extern "C" fn hipLibraryUnload(library: Pointer) -> Status {
    OWNERS.write().unwrap_or_else(PoisonError::into_inner).retain(|_, owner| *owner != library.addr());
    // SAFETY: a handle is only looked up.
    unsafe { call!(hipModuleUnload(library)) }
}

pub unsafe extern "C" fn hipLibraryGetKernel(
    out: Out<Pointer>,
    library: Pointer,
    name: *const c_char,
) -> Status {
    // SAFETY: see the crate.
    entry(|| require(!library.is_null()).and_then(|()| set(out, unsafe { kernel_named(library, name) }?)))
}

pub unsafe extern "C" fn hipLibraryGetGlobal(
    address: Pointer,
    size: Pointer,
    library: Pointer,
    name: Pointer,
) -> Status {
    // SAFETY: see the crate.
    unsafe { call!(hipModuleGetGlobal(address, size, library, name)) }
}

/// They last as long as the module.
fn kernel_names(module: Pointer) -> Result<&'static [*const c_char]> {
    let (mut names, mut count) = (null::<*const c_char>(), 0usize);
    // SAFETY: both outputs are writable, and on success describe a list.
    unsafe {
        check(call!(clrKernelNames(module, &raw mut names, &raw mut count)))?;
        crate::list(names, count)
    }
}

pub extern "C" fn hipModuleGetFunctionCount(out: Out<c_uint>, module: Pointer) -> Status {
    entry(|| set(out, kernel_names(module)?.len() as c_uint))
}

pub extern "C" fn hipLibraryGetKernelCount(out: Out<c_uint>, library: Pointer) -> Status {
    entry(|| require(!library.is_null()).and_then(|()| set(out, kernel_names(library)?.len() as c_uint)))
}

pub unsafe extern "C" fn hipLibraryEnumerateKernels(
    out: *mut Pointer,
    room: c_uint,
    library: Pointer,
) -> Status {
    entry(|| {
        require(!out.is_null() && !library.is_null())?;
        for (index, &name) in kernel_names(library)?.iter().take(room as usize).enumerate() {
            // SAFETY: the name is a C string, and the caller's list has `room` elements.
            unsafe { out.add(index).write(kernel_named(library, name)?) };
        }
        Ok(())
    })
}

pub extern "C" fn hipLibraryGetModule(out: Out<Pointer>, library: Pointer) -> Status {
    entry(|| kernel_names(library).and_then(|_| set(out, library)))
}

fn checked_owner_of(kernel: Pointer) -> Result<usize> {
    require(!kernel.is_null())?;
    owner_of(kernel).ok_or(hipErrorInvalidHandle)
}

pub extern "C" fn hipKernelGetLibrary(out: Out<usize>, kernel: Pointer) -> Status {
    entry(|| set(out, checked_owner_of(kernel)?))
}

pub extern "C" fn hipKernelGetFunction(out: Out<Pointer>, kernel: Pointer) -> Status {
    entry(|| checked_owner_of(kernel).and_then(|_| set(out, kernel)))
}

pub extern "C" fn hipKernelGetName(out: Out<*const c_char>, kernel: Pointer) -> Status {
    entry(|| {
        checked_owner_of(kernel)?;
        // SAFETY: this is the function's prototype, and a handle is only looked up.
        let name_of: extern "C" fn(Pointer) -> *const c_char =
            unsafe { std::mem::transmute(crate::hip6::address("hipKernelNameRef")) };
        set(out, name_of(kernel))
    })
}
