//! The loaded code objects, and the functions that have been lifted from them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, RwLock};

use code_object::KernelDescriptor;
use rustc_hash::FxHashMap;
use softgpu_engine::{CodeImage, Dispatch, Fault, FaultKind, Inspector, with_progress};
use softgpu_ir::{Entry, FloatMode, Function, LiftError, Options, WaveSize};

use crate::bounds::Bounds;
use crate::cache::Cache;
use crate::jit::{Compiler, Promotion, Tier, Variant};
use crate::lifted::{Lifter, constant_part};
use crate::unit::Unit;
use crate::{Settings, Specialise};

/// A fault, and the address of its instruction if there is one.
pub type Located = (Option<u64>, Fault);

#[derive(Default)]
pub struct Statistics {
    interpreted: AtomicU64,
    ran_compiled: AtomicU64,
    lift_cache_hits: AtomicU64,
    pub direct_compilations: AtomicU64,
    /// Variants of kernels that got their own code, and those of them whose waves were joined.
    specialisations: AtomicU64,
    joins: AtomicU64,
    /// By LLVM.
    pub compilations: AtomicU64,
    pub cache_hits: AtomicU64,
}

impl Statistics {
    /// A dispatch that changes over on the way counts for both executors.
    pub fn count_dispatch(&self, interpreted: bool, compiled: bool) {
        self.interpreted.fetch_add(interpreted.into(), Relaxed);
        self.ran_compiled.fetch_add(compiled.into(), Relaxed);
    }

    pub fn list(&self) -> Vec<(&'static str, u64)> {
        let counters = [
            ("interpreter", &self.interpreted),
            ("jit", &self.ran_compiled),
            ("lift_cache_hits", &self.lift_cache_hits),
            ("jit_direct_compilations", &self.direct_compilations),
            ("jit_specialisations", &self.specialisations),
            ("jit_joins", &self.joins),
            ("jit_compilations", &self.compilations),
            ("jit_cache_hits", &self.cache_hits),
        ];
        counters.map(|(name, counter)| (name, counter.load(Relaxed))).into()
    }
}

/// Filled by the first thread that needs it, while others that need the same function wait.
type Slot = Arc<OnceLock<Result<Arc<Unit>, LiftError>>>;

fn options_for(bounds: Bounds) -> Options {
    let probes = crate::inspect::probes_for(bounds.inspection);
    Options {
        group_size: bounds.group_size,
        native_floats: false,
        products: softgpu_ir::Products::All,
        lazily: true,
        probes,
    }
}

/// The functions of one code object.
struct Units {
    lifter: Lifter,
    table: Mutex<FxHashMap<(Entry, Options), Slot>>,
}

struct Image {
    code: Arc<CodeImage>,
    /// Shared by all copies of the code, as when each GPU has loaded one.
    units: Arc<Units>,
}

pub struct Library {
    settings: Settings,
    cache: Option<Cache>,
    compiler: Arc<Compiler>,
    images: RwLock<BTreeMap<u64, Arc<Image>>>,
    pub statistics: Arc<Statistics>,
}

impl Library {
    pub fn new(settings: Settings) -> Self {
        let statistics = Arc::<Statistics>::default();
        let cache = settings.cache.clone().map(Cache::new);
        let compiler = Arc::new(Compiler::new(cache.clone(), statistics.clone()));
        Self { settings, cache, compiler, images: RwLock::default(), statistics }
    }

    pub fn load(&self, code: &Arc<CodeImage>) {
        let mut images = self.images.write().unwrap();
        let twin = images.values().find(|image| constant_part(&image.code) == constant_part(code));
        let units = match twin {
            Some(twin) => twin.units.clone(),
            None => Arc::new(Units { lifter: Lifter::new(self.cache.clone()), table: Mutex::default() }),
        };
        images.insert(code.address, Arc::new(Image { code: code.clone(), units }));
    }

    pub fn unload(&self, code: &CodeImage) {
        self.images.write().unwrap().remove(&code.address);
    }

    /// Makes `function` the code of the kernel whose descriptor lies at the image's start.
    pub fn define(&self, code: &Arc<CodeImage>, function: &Function, bounds: [Bounds; 2]) {
        let entry = Entry::Kernel { descriptor: 0 };
        let units = bounds.map(|bounds| {
            let unit = self.unit(function.clone(), entry, bounds);
            ((entry, options_for(bounds)), Arc::new(OnceLock::from(Ok(unit))))
        });
        let units = Units { lifter: Lifter::new(None), table: Mutex::new(units.into_iter().collect()) };
        let image = Image { code: code.clone(), units: Arc::new(units) };
        self.images.write().unwrap().insert(code.address, Arc::new(image));
    }

    fn image_holding(&self, address: u64) -> Result<Arc<Image>, Located> {
        let images = self.images.read().unwrap();
        let below = images.range(..=address).next_back().map(|(_, image)| image);
        below
            .filter(|image| address - image.code.address < image.code.bytes.len() as u64)
            .cloned()
            .ok_or_else(|| {
                let kind = FaultKind::Memory { address, write: false };
                (None, Fault::new(kind, "a wave jumped to an address that holds no code"))
            })
    }

    fn unit(&self, function: Function, entry: Entry, bounds: Bounds) -> Arc<Unit> {
        Arc::new_cyclic(|unit| {
            let promotion =
                Promotion::new(unit.clone(), self.compiler.clone(), &function, self.settings.vectors);
            Unit::new(function, entry, bounds, self.settings.vectors, promotion)
        })
    }

    fn lift(
        &self,
        image: &Image,
        entry: Entry,
        bounds: Bounds,
        dispatch: &Dispatch,
    ) -> Result<Arc<Unit>, Located> {
        let code = &image.code;
        let options = options_for(bounds);
        let slot = image.units.table.lock().unwrap().entry((entry, options)).or_default().clone();
        let lift = || {
            let lifted = with_progress("lifting", &dispatch.kernel.name, || {
                image.units.lifter.lift(code, entry, options)
            })?;
            self.statistics.lift_cache_hits.fetch_add(lifted.is_from_cache.into(), Relaxed);
            Ok(self.unit(lifted.function, entry, bounds))
        };
        let unit = slot.get_or_init(lift).clone().map_err(|error| {
            let (offset, detail) = error.into_parts();
            (Some(code.address.wrapping_add(offset)), Fault::new(FaultKind::IllegalInstruction, detail))
        })?;
        if dispatch.observer.is_none() {
            let items =
                dispatch.packet.grid_size.iter().fold(1u64, |items, &size| items.saturating_mul(size.into()));
            let waves = items / u64::from(unit.function.wave_size.lanes());
            let prepared =
                unit.promotion.prepare(&unit, self.settings.executor, waves, &dispatch.kernel.name);
            prepared.map_err(|cause| (None, Fault::new(FaultKind::Engine, cause)))?;
        }
        Ok(unit)
    }

    /// A kernel's code for groups of one size, or of any.
    pub fn kernel(&self, dispatch: &Dispatch, group_size: Option<[u16; 3]>) -> Result<Arc<Unit>, Located> {
        let no_kernel = || (None, Fault::new(FaultKind::Engine, "the function has no kernel descriptor"));
        let entry = Entry::Kernel { descriptor: dispatch.kernel.descriptor.ok_or_else(no_kernel)? };
        let descriptor = KernelDescriptor::from_bytes(dispatch.descriptor);
        let bounds = Bounds {
            lds: descriptor.group_segment_fixed_size,
            scratch: descriptor.private_segment_fixed_size,
            group_size,
            inspection: dispatch.inspector.map(Inspector::interest),
            is_joined: false,
        };
        self.lift(&*self.image_holding(dispatch.image.address)?, entry, bounds, dispatch)
    }

    /// The variant of `kernel` that a dispatch belongs to, unless its kind is never specialised.
    pub fn variant(&self, kernel: &Unit, dispatch: &Dispatch) -> Option<Arc<Variant>> {
        let is_watched = dispatch.observer.is_some() || dispatch.inspector.is_some();
        let is_compiled = kernel.compiled(Tier::Direct).is_some();
        (is_compiled && !is_watched && self.settings.specialise != Specialise::Never)
            .then(|| kernel.variants.of_launch(dispatch.kernargs, dispatch.packet.group_segment_size))
    }

    /// A variant's own code, if it is worth having.
    pub fn specialised(&self, kernel: &Unit, variant: &Variant, dispatch: &Dispatch) -> Option<Arc<Unit>> {
        if self.settings.specialise == Specialise::Hot && !kernel.variants.is_hot(variant) {
            return None;
        }
        variant.unit(kernel, |function, bounds| {
            let unit = self.unit(function, Entry::Kernel { descriptor: dispatch.kernel.descriptor? }, bounds);
            unit.promotion.prepare(&unit, self.settings.executor, u64::MAX, &dispatch.kernel.name).ok()?;
            // If the compiler has failed, the general code is still better than the interpreter.
            unit.compiled(Tier::Direct)?;
            self.statistics.specialisations.fetch_add(1, Relaxed);
            self.statistics.joins.fetch_add(bounds.is_joined.into(), Relaxed);
            Some(unit)
        })
    }

    /// The code that a wave jumps to.
    pub fn resume(
        &self,
        address: u64,
        wave_size: WaveSize,
        mode: FloatMode,
        dispatch: &Dispatch,
    ) -> Result<Arc<Unit>, Located> {
        let image = self.image_holding(address)?;
        let entry = Entry::Resume { offset: address - image.code.address, wave_size, mode };
        let bounds = Bounds { inspection: dispatch.inspector.map(Inspector::interest), ..Bounds::default() };
        self.lift(&image, entry, bounds, dispatch)
    }
}
