//! What the layer above keeps under a timeline's lock, without this layer knowing its type.

use std::any::{Any, TypeId};
use std::ptr;

/// The type is kept beside the value, since asking the value costs a launch an indirect call.
#[derive(Default)]
pub struct Attached(Option<(TypeId, Box<dyn Any + Send>)>);

impl Attached {
    /// Makes the value at the first call. Every call must name the same type.
    #[inline(always)]
    pub fn get<A: Any + Default + Send>(&mut self) -> &mut A {
        let (kind, value) = self.0.get_or_insert_with(|| (TypeId::of::<A>(), Box::<A>::default()));
        assert!(*kind == TypeId::of::<A>(), "one layer attaches state");
        // SAFETY: the value is of the type that was noted with it.
        unsafe { &mut *ptr::from_mut(&mut **value).cast::<A>() }
    }
}
