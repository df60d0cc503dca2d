//! Commands that only order others.

use super::{Order, Queue, Submitter};
use crate::event::Event;
use crate::prelude::*;

pub fn clEnqueueMarkerWithWaitList(queue: Handle<Queue>, order: Order) -> Result<()> {
    queue.get()?.admit(CL_COMMAND_MARKER, &order)?.submit(Submitter::GoesOn, |_| Ok(()))
}

pub fn clEnqueueBarrierWithWaitList(queue: Handle<Queue>, order: Order) -> Result<()> {
    let queue = queue.get()?;
    let is_needed = queue.is_out_of_order();
    queue.admit(CL_COMMAND_BARRIER, &order)?.submit(Submitter::GoesOn, move |stream| {
        if is_needed {
            // Being timed, it is a packet even right after a kernel that signals for itself.
            stream.mark(rocclr::MarkKind::Timed)?;
        }
        Ok(())
    })
}

pub fn clEnqueueMarker(queue: Handle<Queue>, event: Out<Outgoing<Event>>) -> Result<()> {
    queue.get()?;
    ensure(!event.is_null(), CL_INVALID_VALUE)?;
    clEnqueueMarkerWithWaitList(queue, Order::without_waits(event))
}

pub fn clEnqueueBarrier(queue: Handle<Queue>) -> Result<()> {
    clEnqueueBarrierWithWaitList(queue, Order::without_waits(Out::NULL))
}

pub fn clEnqueueWaitForEvents(queue: Handle<Queue>, count: cl_uint, waits: In<Handle<Event>>) -> Result<()> {
    queue.get()?;
    // SAFETY: OpenCL's contract makes the count that of the list.
    let order = unsafe { Order::new(count, waits, Out::NULL) };
    ensure(order.has_waits(), CL_INVALID_VALUE)?;
    order.waits(CL_INVALID_VALUE)?.iter().try_for_each(|event| event.get().map(drop))?;
    clEnqueueBarrierWithWaitList(queue, order)
}
