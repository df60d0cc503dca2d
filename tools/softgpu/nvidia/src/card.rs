//! The card, and owned streams and modules on it.

use std::ffi::{CStr, CString, c_int};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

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

/// The first card that the driver shows, with its primary context, which is never released.
pub struct Card {
    driver: Driver,
    context: Handle,
    pub device: c_int,
    pub name: String,
    pub multiprocessors: u32,
    pub clock_mhz: u32,
    shared_limit: u32,
    pub native_host_atomics: bool,
    /// How many queues may have a kernel running.
    pub busy_queues: AtomicUsize,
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
            multiprocessors: attribute(Attribute::Multiprocessors)?,
            shared_limit: attribute(Attribute::SharedBytesPerBlock)?,
            clock_mhz: attribute(Attribute::ClockKilohertz)? / 1000,
            native_host_atomics: attribute(Attribute::NativeHostAtomics)? != 0,
            busy_queues: AtomicUsize::new(0),
            driver,
            context,
            device,
            name,
        }))
    }

    /// The driver, with this card's context current on the calling thread.
    pub fn enter(&self) -> &Driver {
        // SAFETY: the context is retained for good. A failure shows in the call that follows.
        let _ = unsafe { (self.driver.cuCtxSetCurrent)(self.context) };
        &self.driver
    }
}

/// A stream that does not synchronise with any other.
pub struct Stream {
    card: Arc<Card>,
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
            status => driver.check("cuStreamQuery", status).map(|()| true),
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
    /// `parameters` must be as long as the kernel declares, and the module must outlive the run.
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
    kernel: Handle,
}

impl Module {
    /// The driver keeps what it compiles in its own cache on disk.
    pub fn compile(card: &Arc<Card>, ptx: &str, entry: &str) -> Result<Self, DriverError> {
        const ERROR_LOG_AND_SIZE: [c_int; 2] = [5, 6];
        const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;
        let [ptx, entry] = [ptx, entry].map(|text| CString::new(text).expect("PTX holds no NUL"));
        let (driver, mut handle, mut log) = (card.enter(), Handle::NULL, [0u8; 2048]);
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
        // SAFETY: we own the module, and `Stream::launch` makes its caller keep it while it runs.
        let _ = unsafe { (self.card.enter().cuModuleUnload)(self.handle) };
    }
}
