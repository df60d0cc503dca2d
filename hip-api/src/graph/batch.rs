//! Nodes that wait for and write words of memory.

use std::sync::Arc;

use rocclr::Stream;
use rocclr::graph::{Operation, Work};
use rocclr::stream::{Task, ValueBatch};

use super::handles::{GraphHandle, NodeHandle};
use super::node::{node_calls, wrong_type};
use crate::memory::checked_batch;
use crate::prelude::*;

/// What the program gave, which `hipGraphBatchMemOpNodeGetParams` lends back.
struct BatchNote {
    list: Vec<hipStreamBatchMemOpParams>,
    context: Address,
}

// SAFETY: the note's addresses are never followed.
unsafe impl Send for BatchNote {}
// SAFETY: as above.
unsafe impl Sync for BatchNote {}

fn noted(batch: ValueBatch, list: &[hipStreamBatchMemOpParams], context: Address) -> Work {
    let note = BatchNote { list: list.to_vec(), context };
    Work { operation: Operation::Task(Arc::new(batch)), note: Some(Arc::new(note)) }
}

/// Runs or captures the operations that `list` describes.
pub(crate) fn submit_batch(
    stream: Stream,
    batch: ValueBatch,
    list: &[hipStreamBatchMemOpParams],
) -> Result<()> {
    Ok(if stream.is_capturing() {
        rocclr::graph::capture::add_node(stream, |_, _| Ok(noted(batch, list, 0)))
    } else {
        batch.submit(stream)
    }?)
}

/// `hipBatchMemOpNodeParams`.
#[repr(C)]
pub struct BatchParameters {
    context: Address,
    count: c_uint,
    list: In<hipStreamBatchMemOpParams>,
    flags: c_uint,
}

fn batch_work(_: &Hip, parameters: In<BatchParameters>) -> Result<Work> {
    let BatchParameters { context, count, list, flags } = parameters.get()?;
    let batch = checked_batch(*count, list, *flags)?;
    // SAFETY: `count` is the list's length.
    Ok(noted(batch, unsafe { list.list(*count as usize) }?, *context))
}

node_calls! {
    hipGraphAddBatchMemOpNode, hipGraphBatchMemOpNodeSetParams, hipGraphExecBatchMemOpNodeSetParams
        = batch_work(parameters: In<BatchParameters>)
}

#[entry]
pub fn hipGraphBatchMemOpNodeGetParams(node: NodeHandle, out: Out<hipBatchMemOpNodeParams>) -> Result<()> {
    let work = node.work()?;
    let BatchNote { list, context } = work.note().ok_or_else(wrong_type)?;
    let count = list.len() as c_uint;
    let paramArray = list.as_ptr().cast_mut();
    out.set(hipBatchMemOpNodeParams { ctx: *context as hipCtx_t, count, paramArray, flags: 0 })
}
