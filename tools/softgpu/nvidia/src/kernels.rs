//! The loaded code objects, and what has been compiled from them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, RwLock};

use softgpu_engine::{CodeImage, Dispatch, Fault, FaultKind};

use crate::assumptions::Assumptions;
use crate::card::Card;
use crate::loading::{Code, Loader};
use crate::program::{GroupShape, Lifter, Program, stored_functions};
use crate::ptx::{self, Needs};
use crate::target::Target;

/// A kernel compiled under some assumptions.
pub struct Variant {
    pub code: Code,
    pub needs: Needs,
    /// Names it in a fault report.
    pub number: u32,
    assumptions: Assumptions,
}

/// A kernel, for one shape of group.
#[derive(Default)]
struct Compiled {
    /// From the most demanding to the least. The lock is held while compiling, so that it happens once.
    variants: Mutex<Vec<Arc<Variant>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    image: u64,
    kernel: u64,
    shape: GroupShape,
}

impl Key {
    fn of(dispatch: &Dispatch) -> Self {
        let shape = GroupShape::of(dispatch.packet);
        Self { image: dispatch.image.address, kernel: dispatch.packet.kernel_object, shape }
    }
}

pub struct Kernels {
    card: Arc<Card>,
    loader: Arc<Loader>,
    lifter: Box<Lifter>,
    images: Mutex<Vec<Arc<CodeImage>>>,
    compiled: RwLock<HashMap<Key, Arc<Compiled>>>,
    /// The kernels that call through function pointers, or are still being lifted and so may. Their code includes every
    /// function that such a pointer could reach, so it goes stale when other code objects come or go.
    jumping: Mutex<HashSet<Key>>,
    /// Each variant's kernel and its offset, by number.
    names: Mutex<Vec<(String, u64)>>,
}

impl Kernels {
    pub fn new(card: &Arc<Card>, loader: &Arc<Loader>, lifter: Box<Lifter>) -> Self {
        Self {
            card: card.clone(),
            loader: loader.clone(),
            lifter,
            images: Mutex::default(),
            compiled: RwLock::default(),
            jumping: Mutex::default(),
            names: Mutex::default(),
        }
    }

    pub fn load(&self, image: &Arc<CodeImage>) {
        self.images.lock().unwrap().push(image.clone());
        self.forget_jumps_if_reaching(image);
    }

    pub fn unload(&self, image: &CodeImage) {
        self.images.lock().unwrap().retain(|loaded| loaded.address != image.address);
        self.forget_jumps_if_reaching(image);
        self.jumping.lock().unwrap().retain(|key| key.image != image.address);
        self.forget(|key| key.image == image.address);
    }

    /// Forgets the kernels in `jumping`, if `image` has functions that their pointers could reach.
    fn forget_jumps_if_reaching(&self, image: &CodeImage) {
        let jumping = &mut *self.jumping.lock().unwrap();
        if !jumping.is_empty() && stored_functions(image).next().is_some() {
            let stale = std::mem::take(jumping);
            self.forget(|key| stale.contains(key));
        }
    }

    fn forget(&self, is_stale: impl Fn(&Key) -> bool) {
        self.compiled.write().unwrap().retain(|key, _| !is_stale(key));
    }

    pub fn count(&self) -> u64 {
        self.names.lock().unwrap().len() as u64
    }

    pub fn name_and_offset(&self, number: u32) -> Option<(String, u64)> {
        self.names.lock().unwrap().get(number as usize).cloned()
    }

    /// Code that can run this dispatch, if there is some and nobody is compiling more.
    pub fn compiled_variant(&self, dispatch: &Dispatch) -> Option<Arc<Variant>> {
        let compiled = self.compiled.read().unwrap();
        let variants = compiled.get(&Key::of(dispatch))?.variants.try_lock().ok()?;
        variants.iter().find(|variant| variant.assumptions.hold_for(dispatch)).cloned()
    }

    /// Code that can run this dispatch, compiled now if need be.
    pub fn variant(&self, dispatch: &Dispatch) -> Result<Arc<Variant>, Fault> {
        let key = Key::of(dispatch);
        let known = self.compiled.read().unwrap().get(&key).cloned();
        let compiled =
            known.unwrap_or_else(|| self.compiled.write().unwrap().entry(key).or_default().clone());
        let variants = &mut *compiled.variants.lock().unwrap();
        if let Some(variant) = variants.iter().find(|variant| variant.assumptions.hold_for(dispatch)) {
            return Ok(variant.clone());
        }
        let variant = Arc::new(self.compile(dispatch, key, variants).map_err(|fault| Fault {
            kernel: dispatch.kernel.name.clone(),
            offset: fault.offset.map(|in_image| in_image - dispatch.kernel.offset as i64),
            ..fault
        })?);
        variants.push(variant.clone());
        Ok(variant)
    }

    fn compile(&self, dispatch: &Dispatch, key: Key, earlier: &[Arc<Variant>]) -> Result<Variant, Fault> {
        // Listed before the images are read, so that a load or an unload during the lifting counts too.
        self.jumping.lock().unwrap().insert(key);
        let images = self.images.lock().unwrap().clone();
        let Card { native_host_atomics, is_ampere_or_later, .. } = *self.card;
        let target = Target { native_host_atomics, is_ampere_or_later };
        let program =
            Program::lift(&self.lifter, dispatch.image, key.kernel - key.image, key.shape, target, &images)?;
        if !program.jumps() {
            self.jumping.lock().unwrap().remove(&key);
        }
        let mut assumptions = Assumptions::of(dispatch, &program.pointers);
        if let Some(latest) = earlier.last() {
            assumptions.weaken(&latest.assumptions, earlier.len());
        }
        let ptx::Kernel { ptx, needs } = ptx::write(&program, &assumptions, target);
        let code =
            self.loader.compile(&ptx).map_err(|error| Fault::new(FaultKind::Engine, error.to_string()))?;
        let names = &mut *self.names.lock().unwrap();
        names.push((dispatch.kernel.name.clone(), dispatch.kernel.offset));
        Ok(Variant { code, needs, number: names.len() as u32 - 1, assumptions })
    }
}
