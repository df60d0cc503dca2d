//! The card, and owned streams and modules on it.

use std::ffi::{CStr, CString, c_int};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use softgpu_engine::{Error, Result};

use crate::driver::{Driver, DriverError, Handle, Status, call};

/// Volta brought threads that make progress on their own, which the translated code relies on.
const OLDEST_CAPABILITY: u32 = 70;

/// `CUdevice_attribute`.
#[derive(Clone, Copy)]
enum Attribute {
    ClockKilohertz = 13,
    Multiprocessors = 16,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    NativeHostAtomics = 86,
    PinsAtHostAddress = 91,
    SharedBytesPerBlock = 97,
    VirtualMemory = 102,
}

/// The first card that the driver shows, with its contexts, which are never released.
pub struct Card {
    driver: Driver,
    /// The primary context, where all work runs.
    context: Handle,
    /// Owns the registrations of host memory, and runs nothing. Ending a registration waits for all work in the
    /// context that made it, and that work may be waiting for the host.
    pin_context: Handle,
    pub device: c_int,
    pub name: String,
    pub multiprocessors: u32,
    pub clock_mhz: u32,
    shared_limit: u32,
    pub native_host_atomics: bool,
    failed: AtomicBool,
    /// Modules that nobody holds. Unloading one waits for all kernels, so it is left to the next load, which does too.
    unused_modules: Mutex<Vec<Handle>>,
}

impl Card {
    pub fn open() -> Result<Arc<Self>> {
        let driver = Driver::load()?;
        let (mut device, mut context, mut name) = (0, Handle::NULL, [0u8; 256]);
        // SAFETY: every pointer is to a local of the size that the call writes.
        unsafe {
            call!(&driver, cuInit(0))?;
            call!(&driver, cuDeviceGet(&mut device, 0))?;
            call!(&driver, cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            call!(&driver, cuDevicePrimaryCtxRetain(&mut context, device))?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let attribute = |attribute: Attribute| {
            let mut value = 0;
            // SAFETY: `value` is writable.
            unsafe { call!(&driver, cuDeviceGetAttribute(&mut value, attribute as c_int, device)) }
                .map(|()| value as u32)
        };
        let capability = attribute(Attribute::CapabilityMajor)? * 10 + attribute(Attribute::CapabilityMinor)?;
        let needs = [
            (capability >= OLDEST_CAPABILITY, "compute capability 7.0"),
            (attribute(Attribute::VirtualMemory)? != 0, "virtual memory management"),
            (attribute(Attribute::PinsAtHostAddress)? != 0, "access to pinned memory at its host address"),
        ];
        if let Some((_, feature)) = needs.iter().find(|(present, _)| !present) {
            return Err(Error::Failed(format!("{name} lacks {feature}")));
        }
        Ok(Arc::new(Self {
            pin_context: create_idle_context(&driver, device)?,
            multiprocessors: attribute(Attribute::Multiprocessors)?,
            shared_limit: attribute(Attribute::SharedBytesPerBlock)?,
            clock_mhz: attribute(Attribute::ClockKilohertz)? / 1000,
            native_host_atomics: attribute(Attribute::NativeHostAtomics)? != 0,
            failed: AtomicBool::new(false),
            unused_modules: Mutex::default(),
            driver,
            context,
            device,
            name,
        }))
    }

    /// The driver, with this card's context current on the calling thread.
    pub fn enter(&self) -> &Driver {
        self.enter_context(self.context)
    }

    fn enter_context(&self, context: Handle) -> &Driver {
        // SAFETY: the context is retained for good. A failure shows in the call that follows.
        let _ = unsafe { (self.driver.cuCtxSetCurrent)(context) };
        &self.driver
    }

    /// Lets the card reach whole pages of host memory, none of which is registered yet.
    pub fn register(&self, pages: Range<u64>) -> Result<(), DriverError> {
        const PORTABLE_AND_MAPPED: u32 = 3;
        let driver = self.enter_context(self.pin_context);
        // SAFETY: the driver refuses a range that is not mapped.
        unsafe {
            call!(driver, cuMemHostRegister_v2(pages.start, pages.end - pages.start, PORTABLE_AND_MAPPED))
        }
    }

    pub fn unregister(&self, start: u64) {
        // SAFETY: the driver refuses an address at which no registration begins.
        let _ = unsafe { (self.enter_context(self.pin_context).cuMemHostUnregister)(start) };
    }

    /// Whether a stream has found that a fault has ended all work on the card.
    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Acquire)
    }
}

/// A context with as little of the card's memory as it can have.
fn create_idle_context(driver: &Driver, device: c_int) -> Result<Handle, DriverError> {
    const STACK_PRINTF_AND_HEAP_LIMITS: [c_int; 3] = [0, 1, 2];
    let mut context = Handle::NULL;
    // SAFETY: `context` is writable, and the new context is current afterwards.
    unsafe {
        call!(driver, cuCtxCreate_v2(&mut context, 0, device))?;
        for limit in STACK_PRINTF_AND_HEAP_LIMITS {
            let _ = (driver.cuCtxSetLimit)(limit, 0);
        }
    }
    Ok(context)
}

/// A stream that does not synchronise with any other.
pub struct Stream {
    pub card: Arc<Card>,
    pub handle: Handle,
}

impl Stream {
    pub fn new(card: &Arc<Card>) -> Result<Self, DriverError> {
        const NON_BLOCKING: u32 = 1;
        let mut handle = Handle::NULL;
        // SAFETY: `handle` is writable.
        unsafe { call!(card.enter(), cuStreamCreate(&mut handle, NON_BLOCKING)) }?;
        Ok(Self { card: card.clone(), handle })
    }

    pub fn synchronize(&self) -> Result<(), DriverError> {
        // SAFETY: the stream is alive.
        unsafe { call!(self.card.enter(), cuStreamSynchronize(self.handle)) }
    }

    pub fn is_idle(&self) -> Result<bool, DriverError> {
        let driver = self.card.enter();
        // SAFETY: the stream is alive.
        match unsafe { (driver.cuStreamQuery)(self.handle) } {
            Status::NOT_READY => Ok(false),
            status => {
                let checked = driver.check("cuStreamQuery", status);
                self.card.failed.fetch_or(checked.is_err(), Ordering::Release);
                checked.map(|()| true)
            }
        }
    }

    /// Queues a copy to device memory. `bytes` must not be pinned: the driver then reads them before it returns.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), DriverError> {
        let (source, size) = (bytes.as_ptr() as u64, bytes.len() as u64);
        // SAFETY: the source is readable, and the driver checks device ranges.
        unsafe { call!(self.card.enter(), cuMemcpyAsync(address, source, size, self.handle)) }
    }

    /// Starts `module`'s kernel, which takes one block of parameters.
    ///
    /// # Safety
    /// `parameters` must be as long as the kernel declares.
    pub unsafe fn launch(
        &self,
        module: &Module,
        grid: &Grid,
        parameters: *const u8,
    ) -> Result<(), DriverError> {
        let Grid { blocks: [x, y, z], threads, shared_bytes, cooperative } = *grid;
        let (driver, kernel, list) = (self.card.enter(), module.kernel, [parameters]);
        let (stream, list) = (self.handle, list.as_ptr());
        // SAFETY: the caller vouches for the parameters, which the driver copies before it returns.
        unsafe {
            if cooperative {
                call!(
                    driver,
                    cuLaunchCooperativeKernel(kernel, x, y, z, threads, 1, 1, shared_bytes, stream, list)
                )
            } else {
                call!(
                    driver,
                    cuLaunchKernel(kernel, x, y, z, threads, 1, 1, shared_bytes, stream, list, ptr::null())
                )
            }
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: we own the stream. The driver lets its work finish first.
        let _ = unsafe { (self.card.enter().cuStreamDestroy_v2)(self.handle) };
    }
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: [u32; 3],
    pub threads: u32,
    pub shared_bytes: u32,
    pub cooperative: bool,
}

/// Compiled PTX that holds one kernel.
pub struct Module {
    card: Arc<Card>,
    handle: Handle,
    pub kernel: Handle,
}

impl Module {
    /// The driver keeps what it compiles in its own cache on disk.
    pub fn compile(card: &Arc<Card>, ptx: &str, entry: &str) -> Result<Self, DriverError> {
        const ERROR_LOG_AND_SIZE: [c_int; 2] = [5, 6];
        const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;
        let [ptx, entry] = [ptx, entry].map(|text| CString::new(text).expect("PTX holds no NUL"));
        let (driver, mut handle, mut log) = (card.enter(), Handle::NULL, [0u8; 2048]);
        let unused = std::mem::take(&mut *card.unused_modules.lock().unwrap());
        if !unused.is_empty() {
            // SAFETY: nobody can launch these again, and their last launches end before they go.
            unsafe {
                call!(driver, cuCtxSynchronize())?;
                for module in unused {
                    let _ = (driver.cuModuleUnload)(module);
                }
            }
        }
        let mut options = [log.as_mut_ptr() as usize, log.len() - 1];
        // SAFETY: the text ends in NUL, and the log is as long as the options say.
        unsafe {
            call!(
                driver,
                cuModuleLoadDataEx(
                    &mut handle,
                    ptx.as_ptr(),
                    2,
                    ERROR_LOG_AND_SIZE.as_ptr(),
                    options.as_mut_ptr()
                )
            )
        }
        .map_err(|mut error| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            error.meaning.extend(log.lines().flat_map(|line| ["; ", line]));
            error
        })?;
        let mut module = Self { card: card.clone(), handle, kernel: Handle::NULL };
        // SAFETY: the module was just loaded, and the name ends in NUL.
        unsafe {
            call!(driver, cuModuleGetFunction(&mut module.kernel, handle, entry.as_ptr()))?;
            call!(
                driver,
                cuFuncSetAttribute(module.kernel, MAX_DYNAMIC_SHARED_BYTES, card.shared_limit as c_int)
            )?;
        }
        Ok(module)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.card.unused_modules.lock().unwrap().push(self.handle);
    }
}
