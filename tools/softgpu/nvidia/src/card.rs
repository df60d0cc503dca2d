//! The card, and owned streams on it.

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use softgpu_engine::{Error, Result};

use crate::driver::{Driver, DriverError, Handle, Status, call};

/// Volta brought threads that make progress on their own, which the translated code relies on.
const OLDEST_CAPABILITY: u32 = 70;

const AMPERE_CAPABILITY: u32 = 80;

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
    /// The primary context, where work runs.
    context: Handle,
    /// Owns the registrations of host memory, and runs nothing. Ending a registration waits for all work in the
    /// context that made it, and that work may be waiting for the host.
    pin_context: Handle,
    pub device: c_int,
    pub name: String,
    pub multiprocessors: u32,
    pub clock_mhz: u32,
    /// The most shared memory that a block can have, in bytes.
    pub shared_limit: u32,
    pub native_host_atomics: bool,
    pub is_ampere_or_later: bool,
    failed: AtomicBool,
}

impl Card {
    pub fn open() -> Result<Arc<Self>> {
        let driver = Driver::load()?;
        let mut device = 0;
        let mut context = Handle::NULL;
        let mut name = [0u8; 256];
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
            pin_context: create_small_context(&driver, device)?,
            multiprocessors: attribute(Attribute::Multiprocessors)?,
            shared_limit: attribute(Attribute::SharedBytesPerBlock)?,
            clock_mhz: attribute(Attribute::ClockKilohertz)? / 1000,
            native_host_atomics: attribute(Attribute::NativeHostAtomics)? != 0,
            is_ampere_or_later: capability >= AMPERE_CAPABILITY,
            failed: AtomicBool::new(false),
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
fn create_small_context(driver: &Driver, device: c_int) -> Result<Handle, DriverError> {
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
    context: Handle,
    pub handle: Handle,
}

impl Stream {
    /// A stream in the primary context.
    pub fn new(card: &Arc<Card>) -> Result<Self, DriverError> {
        Self::in_context(card, card.context)
    }

    pub fn in_new_context(card: &Arc<Card>) -> Result<Self, DriverError> {
        Self::in_context(card, create_small_context(&card.driver, card.device)?)
    }

    fn in_context(card: &Arc<Card>, context: Handle) -> Result<Self, DriverError> {
        const NON_BLOCKING: u32 = 1;
        let mut handle = Handle::NULL;
        // SAFETY: `handle` is writable.
        unsafe { call!(card.enter_context(context), cuStreamCreate(&mut handle, NON_BLOCKING)) }?;
        Ok(Self { card: card.clone(), context, handle })
    }

    /// The driver, with the stream's context current on the calling thread.
    pub fn enter(&self) -> &Driver {
        self.card.enter_context(self.context)
    }

    pub fn synchronize(&self) -> Result<(), DriverError> {
        // SAFETY: the stream is alive.
        unsafe { call!(self.enter(), cuStreamSynchronize(self.handle)) }
    }

    pub fn is_idle(&self) -> Result<bool, DriverError> {
        let driver = self.enter();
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
    ///
    /// # Safety
    /// The range at `address` must be device memory. The driver takes an address that it does not know for the host's.
    pub unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<(), DriverError> {
        let source = bytes.as_ptr() as u64;
        let size = bytes.len() as u64;
        // SAFETY: the source is readable, and the caller vouches for the target.
        unsafe { call!(self.enter(), cuMemcpyAsync(address, source, size, self.handle)) }
    }

    /// Starts a kernel of the stream's context, which takes one block of parameters.
    ///
    /// # Safety
    /// `parameters` must be as long as the kernel declares.
    pub unsafe fn launch(
        &self,
        kernel: Handle,
        grid: &Grid,
        parameters: *const u8,
    ) -> Result<(), DriverError> {
        let Grid { blocks: [x, y, z], threads, shared_bytes, cooperative } = *grid;
        let driver = self.enter();
        let stream = self.handle;
        let list = &raw const parameters;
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
        let _ = unsafe { (self.enter().cuStreamDestroy_v2)(self.handle) };
    }
}

/// The shape of one launch, in CUDA's terms.
#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: [u32; 3],
    pub threads: u32,
    pub shared_bytes: u32,
    pub cooperative: bool,
}
