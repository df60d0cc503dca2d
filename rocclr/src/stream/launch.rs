//! The launch path: one lock, one look-up, no allocation.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;

use code_object::ValueKind;

use super::timeline::Timestamp;
use super::{Encoder, Mark, Point, Span, Stream};
use crate::log::{self, Level};
use crate::program::Environment;
use crate::services::PrintfBuffer;
use crate::{Device, Error, ErrorKind, Kernel, KernelRef, Launch, Result};

/// The kernels that a stream has launched. It also keeps them alive, so that a launch need not count a reference.
pub type KernelCache = HashMap<usize, Bound, BuildHasherDefault<KeyHasher>>;

/// A kernel, with what it needs of one stream.
#[derive(Clone)]
pub struct Bound {
    kernel: Arc<Kernel>,
    pub(super) environment: Environment,
    printf: Option<Arc<PrintfBuffer>>,
}

impl Bound {
    /// Follows each launch.
    #[inline]
    pub(super) fn print_after(&self, encoder: &mut Encoder) -> Result<()> {
        self.printf.as_ref().map_or(Ok(()), |buffer| self.drain_after(buffer.clone(), encoder))
    }

    #[cold]
    fn drain_after(&self, buffer: Arc<PrintfBuffer>, encoder: &mut Encoder) -> Result<()> {
        let code = self.kernel.code.clone();
        // SAFETY: the buffer is the stream's own, whose later work waits for this. After a fault, what the kernel
        // printed first is the best clue, and nothing runs.
        encoder.host_function(Box::new(move |_| unsafe { buffer.drain(&code.formats) }))
    }
}

#[derive(Default)]
pub struct KeyHasher(u64);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_usize(byte.into()));
    }

    #[inline]
    fn write_usize(&mut self, key: usize) {
        // Keys are aligned, so the product's high half is folded into the low bits that pick the bucket.
        let product = u128::from(self.0 ^ key as u64) * 0x9e37_79b9_7f4a_7c15;
        self.0 = (product >> 64) as u64 ^ product as u64;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

impl Stream {
    pub(super) fn launch(self, launch: &Launch) -> Result<()> {
        self.with_checked(launch, |bound, encoder| {
            let Launch { geometry, arguments, unordered, .. } = launch;
            // SAFETY: the cache holds the kernel, and hands it to the timeline when it lets go.
            unsafe { encoder.launch(&bound.kernel, geometry, *arguments, &bound.environment, *unordered) }
        })
    }

    pub(super) fn timed_launch(self, launch: &Launch) -> Result<Span> {
        let timestamp = Some(Arc::default());
        let end = Mark { point: self.marked_launch(launch, &timestamp)?.0, timestamp, at_start: false };
        Ok(Span { start: Mark { at_start: true, ..end.clone() }, end })
    }

    /// Returns the kernel's end, and whether its output is printed only after that.
    pub(super) fn marked_launch(
        self,
        launch: &Launch,
        timestamp: &Option<Arc<Timestamp>>,
    ) -> Result<(Point, bool)> {
        self.with_checked(launch, |Bound { kernel, environment, printf }, encoder| {
            let Launch { geometry, arguments, .. } = launch;
            // SAFETY: as in `launch`.
            let end = unsafe {
                encoder.marked_launch(kernel, geometry, *arguments, environment, timestamp.clone())
            }?;
            Ok((end, printf.is_some()))
        })
    }

    #[inline]
    fn with_checked<T>(
        self,
        launch: &Launch,
        encode: impl Fn(&Bound, &mut Encoder) -> Result<T>,
    ) -> Result<T> {
        loop {
            let encoded = self.submitting(|state| {
                let Some(bound) = state.kernels.get(&launch.kernel.key()) else { return Ok(None) };
                bound.kernel.check(&launch.geometry, launch.arguments)?;
                let encoded = encode(bound, &mut state.encoder)?;
                bound.print_after(&mut state.encoder).map(|()| Some(encoded))
            })?;
            match encoded {
                Some(encoded) => return Ok(encoded),
                None => self.bind(launch.kernel)?,
            }
        }
    }

    /// The kernel that a launch on this stream would run.
    #[inline]
    pub(crate) fn resolve(self, name: KernelRef) -> Result<Arc<Kernel>> {
        self.look_up(name, |bound| bound.kernel.clone())
    }

    /// What a launch of the kernel on this stream would be given.
    pub(crate) fn environment_of(self, kernel: &Arc<Kernel>) -> Result<Environment> {
        self.look_up(KernelRef::Loaded(kernel), |bound| bound.environment)
    }

    pub(super) fn bound(self, name: KernelRef) -> Result<Bound> {
        self.look_up(name, Bound::clone)
    }

    #[inline]
    fn look_up<T>(self, name: KernelRef, read: impl Fn(&Bound) -> T) -> Result<T> {
        loop {
            match self.locked(|state| Ok(state.kernels.get(&name.key()).map(&read)))? {
                Some(found) => return Ok(found),
                None => self.bind(name)?,
            }
        }
    }

    /// Loads a kernel, outside the lock, and caches it.
    #[cold]
    fn bind(self, name: KernelRef) -> Result<()> {
        let kernel = name.resolve(self.device())?;
        if kernel.device() != self.device() {
            let (name, home, here) = (&kernel.metadata.name, kernel.device(), self.device());
            return Err(Error::new(
                ErrorKind::WrongDevice,
                format_args!("{name} is loaded on {home:?}, not on {here:?}"),
            ));
        }
        let printf =
            kernel.asks_for(ValueKind::HiddenPrintfBuffer).then(|| self.printf_buffer()).transpose()?;
        let environment = Environment {
            printf: printf.as_ref().map_or(0, |buffer| buffer.address()),
            ..self.environment(&kernel)?
        };
        self.locked(|state| {
            if kernel.is_unloaded() {
                return Err(Error::new(ErrorKind::NotFound, "the kernel's module has been unloaded"));
            }
            state.kernels.entry(name.key()).or_insert_with(|| Bound {
                kernel: kernel.clone(),
                environment,
                printf,
            });
            Ok(())
        })
    }

    /// What the kernel asks of the stream's ring and device.
    fn environment(self, kernel: &Kernel) -> Result<Environment> {
        let (ring, device) = (self.locked(|state| state.encoder.ring().cloned())?, self.device());
        let mut environment = Environment { queue: ring.address(), ..Environment::default() };
        if kernel.asks_for(ValueKind::HiddenHeapV1) {
            environment.heap = device.heap.address(device)?;
        }
        match (kernel.asks_for(ValueKind::HiddenHostcallBuffer), device.info.host_atomics) {
            (true, true) => environment.hostcall = ring.hostcall_buffer()?,
            // Unoptimised kernels ask for it whether or not they use it, so they are not refused.
            (true, false) => log::write(
                Level::Notice,
                format_args!(
                    "{device:?} has no PCIe atomics: a kernel that calls printf, assert or malloc will fault"
                ),
            ),
            (false, _) => {}
        }
        Ok(environment)
    }

    fn printf_buffer(self) -> Result<Arc<PrintfBuffer>> {
        if let Some(buffer) = self.locked(|state| Ok(state.printf.clone()))? {
            return Ok(buffer);
        }
        let buffer = Arc::new(PrintfBuffer::new(self.device())?);
        self.locked(|state| Ok(state.printf.get_or_insert_with(|| buffer.clone()).clone()))
    }
}

impl Device {
    pub(crate) fn forget_unloaded_kernels(&self) {
        let gpus = self.streams.all.lock().clone();
        for gpu in gpus {
            // This fails only on a lost device, where nothing runs any more.
            _ = gpu.locked(|state| {
                for (_, bound) in state.kernels.extract_if(|_, bound| bound.kernel.code.is_unloaded()) {
                    state.encoder.keep(bound.kernel);
                }
                Ok(())
            });
        }
    }
}
