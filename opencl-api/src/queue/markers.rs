//! Commands that only order others.

use super::{Order, Pace, Queue};
use crate::event::Event;
use crate::prelude::*;

pub fn clEnqueueMarkerWithWaitList(queue: Handle<Queue>, order: Order) -> Result<()> {
    queue.get()?.admit(CL_COMMAND_MARKER, &order)?.submit(Pace::Prompt, |_| Ok(()))
}

pub fn clEnqueueBarrierWithWaitList(queue: Handle<Queue>, order: Order) -> Result<()> {
    let queue = queue.get()?;
    let is_needed = queue.is_out_of_order();
    queue.admit(CL_COMMAND_BARRIER, &order)?.submit(Pace::Prompt, move |stream| {
        if is_needed {
            // Being timed, it is a packet even right after a kernel that signals for itself.
            stream.mark(rocclr::MarkKind::Timed)?;
        }
        Ok(())
    })
}

pub fn clEnqueueMarker(queue: Handle<Queue>, event: Out<Handle<Event>>) -> Result<()> {
    queue.get()?;
    ensure(!event.is_null(), CL_INVALID_VALUE)?;
    clEnqueueMarkerWithWaitList(queue, Order { count: 0, waits: In::NULL, event })
}

pub fn clEnqueueBarrier(queue: Handle<Queue>) -> Result<()> {
    clEnqueueBarrierWithWaitList(queue, Order { count: 0, waits: In::NULL, event: Out::NULL })
}

pub fn clEnqueueWaitForEvents(queue: Handle<Queue>, count: cl_uint, waits: In<Handle<Event>>) -> Result<()> {
    queue.get()?;
    waits.items(count)?.iter().try_for_each(|event| event.get().map(drop))?;
    clEnqueueBarrierWithWaitList(queue, Order { count, waits, event: Out::NULL })
}
