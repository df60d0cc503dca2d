//! User objects: a destructor that runs once neither the program nor any graph, instance or launch refers to it.
//!
//! As in AMD's runtime, giving up more references than one has is no error, and nor is naming an object that is gone.

use std::sync::{Arc, OnceLock, Weak};

use rocclr::graph::Retained;

use super::handles::GraphHandle;
use crate::handle::{Handle, Kind, object};
use crate::prelude::*;

pub struct UserObject {
    destructor: Weak<Destructor>,
    /// The program's own references, and while it has any, what keeps the destructor from running.
    count: u64,
    held: Option<Arc<Destructor>>,
}

object!(UserObject, UserObject, hipErrorInvalidValue);
pub type UserObjectHandle = Handle<UserObject>;

struct Destructor {
    function: extern "C" fn(data: Address),
    data: Address,
    handle: OnceLock<UserObjectHandle>,
}

impl Drop for Destructor {
    fn drop(&mut self) {
        if let Some(handle) = self.handle.get() {
            _ = handle.remove();
            (self.function)(self.data);
        }
    }
}

fn checked_count(count: c_uint) -> Result<u64> {
    ensure(c_int::try_from(count).is_ok_and(|count| count > 0), hipErrorInvalidValue).map(|()| count.into())
}

impl UserObjectHandle {
    /// Changes the number of the program's references. The result keeps the object alive; `None` if it is gone.
    fn recount(self, change: impl FnOnce(u64) -> u64) -> Result<Option<Arc<Destructor>>> {
        let mut object = match self.lock() {
            Ok(object) => object,
            Err(_) if Kind::UserObject.unpack(self.bits()).is_some() => return Ok(None),
            Err(error) => return Err(error),
        };
        let destructor = object.destructor.upgrade();
        object.count = change(object.count);
        object.held = destructor.clone().filter(|_| object.count != 0);
        Ok(destructor)
    }
}

#[entry]
pub fn hipUserObjectCreate(
    out: Out<UserObjectHandle>,
    data: Address,
    function: Option<extern "C" fn(data: Address)>,
    count: c_uint,
    flags: c_uint,
) -> Result<()> {
    ensure(!out.is_null() && flags == hipUserObjectNoDestructorSync, hipErrorInvalidValue)?;
    let count = checked_count(count)?;
    let function = function.ok_or(hipErrorInvalidValue)?;
    let destructor = Arc::new(Destructor { function, data, handle: OnceLock::new() });
    let handle = Handle::new(UserObject {
        destructor: Arc::downgrade(&destructor),
        count,
        held: Some(destructor.clone()),
    })?;
    out.set(*destructor.handle.get_or_init(|| handle))
}

#[entry]
pub fn hipUserObjectRetain(object: UserObjectHandle, count: c_uint) -> Result<()> {
    let count = checked_count(count)?;
    object.recount(|held| held.saturating_add(count)).map(drop)
}

#[entry]
pub fn hipUserObjectRelease(object: UserObjectHandle, count: c_uint) -> Result<()> {
    let count = checked_count(count)?;
    object.recount(|held| held.checked_sub(count).unwrap_or(held)).map(drop)
}

#[entry]
pub fn hipGraphRetainUserObject(
    graph: GraphHandle,
    object: UserObjectHandle,
    count: c_uint,
    flags: c_uint,
) -> Result<()> {
    ensure(flags & !hipGraphUserObjectMove == 0, hipErrorInvalidValue)?;
    let graph = graph.graph()?;
    let count = checked_count(count)?;
    let moved = if flags == hipGraphUserObjectMove { count } else { 0 };
    let Some(destructor) = object.recount(|held| held.saturating_sub(moved))? else { return Ok(()) };
    let (destructor, retained): (Retained, _) = (destructor, &mut graph.lock().retained);
    match retained.iter_mut().find(|(other, _)| Arc::ptr_eq(other, &destructor)) {
        Some((_, held)) => *held = held.saturating_add(count),
        None => retained.push((destructor, count)),
    }
    Ok(())
}

#[entry]
pub fn hipGraphReleaseUserObject(graph: GraphHandle, object: UserObjectHandle, count: c_uint) -> Result<()> {
    let graph = graph.graph()?;
    let count = checked_count(count)?;
    // Held to the end, so that the destructor does not run under the graph's lock.
    let Some(destructor) = object.recount(|held| held)?.map(|destructor| destructor as Retained) else {
        return Ok(());
    };
    graph.lock().retained.retain_mut(|(other, held)| {
        if Arc::ptr_eq(other, &destructor) {
            *held = held.checked_sub(count).unwrap_or(*held);
        }
        *held != 0
    });
    Ok(())
}
