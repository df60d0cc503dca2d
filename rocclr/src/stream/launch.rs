//! The launch path: one lock, one look-up, no allocation.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;

use super::Stream;
use crate::program::Environment;
use crate::{Device, Error, ErrorKind, Kernel, KernelRef, Launch, Result};

/// The kernels that a stream has launched. It also keeps them alive, so that a launch need not count a reference.
pub type KernelCache = HashMap<usize, Bound, BuildHasherDefault<KeyHasher>>;

pub struct Bound {
    kernel: Arc<Kernel>,
    environment: Environment,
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
    #[inline]
    pub(super) fn launch(self, launch: &Launch) -> Result<()> {
        let Launch { kernel, geometry, arguments, unordered } = launch;
        loop {
            let cached = self.submitting(|state| {
                let Some(Bound { kernel, environment }) = state.kernels.get(&kernel.key()) else {
                    return Ok(false);
                };
                kernel.check(geometry, *arguments)?;
                // SAFETY: the cache holds the kernel, and hands it to the timeline when it lets go.
                unsafe { state.encoder.launch(kernel, geometry, *arguments, environment, *unordered) }?;
                Ok(true)
            })?;
            if cached {
                return Ok(());
            }
            self.bind(*kernel)?;
        }
    }

    /// The kernel that a launch on this stream would run.
    #[inline]
    pub(crate) fn resolve(self, name: KernelRef) -> Result<Arc<Kernel>> {
        loop {
            match self.locked(|state| Ok(state.kernels.get(&name.key()).map(|bound| bound.kernel.clone())))? {
                Some(kernel) => return Ok(kernel),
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
        let ring = self.locked(|state| state.encoder.ring().cloned())?;
        let environment = Environment { queue: ring.address(), ..Environment::default() };
        self.locked(|state| {
            if kernel.code.is_unloaded() {
                return Err(Error::new(ErrorKind::NotFound, "the kernel's module has been unloaded"));
            }
            state.kernels.entry(name.key()).or_insert_with(|| Bound { kernel: kernel.clone(), environment });
            Ok(())
        })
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
