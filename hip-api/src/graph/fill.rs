//! Memset nodes.

use std::sync::Arc;

use rocclr::graph::{Operation, Work};
use rocclr::{Extent, Fill, Place};

use super::ExecHandle;
use super::handles::{GraphHandle, NodeHandle};
use super::node::{Site, node_calls, wrong_type};
use crate::prelude::*;

/// How the program described a fill. A captured one has none.
struct FillNote(hipMemsetParams);

// SAFETY: the note's address is never followed.
unsafe impl Send for FillNote {}
// SAFETY: as above.
unsafe impl Sync for FillNote {}

fn checked(parameters: hipMemsetParams) -> Result<Work> {
    let hipMemsetParams { dst, elementSize, height, pitch, value, width } = parameters;
    ensure(matches!(elementSize, 1 | 2 | 4) && width != 0 && height != 0, hipErrorInvalidValue)?;
    let extent = Extent { width: width.saturating_mul(elementSize as usize), height, depth: 1 };
    let place = Place { row_pitch: pitch, ..Place::linear(dst as Address) };
    let fill = Fill::new(place, extent, &value.to_le_bytes()[..elementSize as usize])?;
    Ok(Work { operation: (&fill).into(), note: Some(Arc::new(FillNote(parameters))) })
}

pub(super) fn fill_work(_: &Hip, parameters: In<hipMemsetParams>) -> Result<Work> {
    checked(*parameters.get()?)
}

node_calls! {
    hipGraphAddMemsetNode, hipGraphMemsetNodeSetParams, hipGraphExecMemsetNodeSetParams
        = fill_work(parameters: In<hipMemsetParams>)
}

/// The context is not needed: a fill runs where its memory is.
#[entry]
pub fn hipDrvGraphAddMemsetNode(
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    parameters: In<hipMemsetParams>,
    _context: Address,
) -> Result<()> {
    Site::new(out, graph, after, count)?.add(checked(*parameters.get()?)?)
}

#[entry]
pub fn hipDrvGraphExecMemsetNodeSetParams(
    instance: ExecHandle,
    node: NodeHandle,
    parameters: In<hipMemsetParams>,
    _context: Address,
) -> Result<()> {
    instance.set(node, checked(*parameters.get()?)?)
}

/// Of a captured box, this describes the first slice.
pub(super) fn fill_parameters(work: &Work) -> Result<hipMemsetParams> {
    let Operation::Fill(fill) = &work.operation else { return Err(wrong_type()) };
    let element = &fill.pattern()[..fill.pattern().len().min(4)];
    Ok(work.note().map(|FillNote(parameters)| *parameters).unwrap_or_else(|| hipMemsetParams {
        dst: fill.place.address as *mut c_void,
        elementSize: element.len() as c_uint,
        height: fill.extent.height,
        pitch: fill.place.row_pitch,
        value: element.iter().rev().fold(0, |value, &byte| value << 8 | c_uint::from(byte)),
        width: fill.extent.width / element.len(),
    }))
}

/// An instance's fill stays on its device, and one of several rows keeps its shape.
pub(super) fn may_replace_fill(old: &Work, new: &Work) -> bool {
    let shape = |fill: hipMemsetParams| (fill.width * fill.elementSize as usize, fill.height);
    let (Ok(before), Ok(after)) = (fill_parameters(old), fill_parameters(new)) else { return false };
    let devices = old.operation.device().zip(new.operation.device());
    devices.is_none_or(|(old, new)| old == new) && (after.height == 1 || shape(before) == shape(after))
}

#[entry]
pub fn hipGraphMemsetNodeGetParams(node: NodeHandle, out: Out<hipMemsetParams>) -> Result<()> {
    out.set(fill_parameters(&node.work()?)?)
}
