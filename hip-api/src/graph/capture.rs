//! Beginning, ending and asking about captures.

use std::sync::Arc;

use rocclr::Stream;
use rocclr::graph::{CaptureInfo, CaptureMode, Graph};

use super::handles::{GraphHandle, NodeHandle, forget_graph, indices_in};
use crate::prelude::*;
use crate::stream::per_thread_twins;

/// By HIP's numbers.
const MODES: [CaptureMode; 3] = [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];

fn capture_mode(mode: hipStreamCaptureMode) -> Result<CaptureMode> {
    Ok(*MODES.get(mode as usize).ok_or(hipErrorInvalidValue)?)
}

#[entry]
pub fn hipThreadExchangeStreamCaptureMode(mode: InOut<hipStreamCaptureMode>) -> Result<()> {
    mode.set(capture_mode(mode.given()?)?.exchange() as hipStreamCaptureMode)
}

#[entry]
pub fn hipStreamBeginCapture(hip: &Hip, stream: StreamHandle, mode: hipStreamCaptureMode) -> Result<()> {
    Ok(rocclr::graph::capture::begin(hip.stream(stream)?, capture_mode(mode)?, Graph::new(), &[])?)
}

#[entry]
pub fn hipStreamBeginCaptureToGraph(
    hip: &Hip,
    stream: StreamHandle,
    graph: GraphHandle,
    after: In<NodeHandle>,
    edge_data: In<hipGraphEdgeData>,
    count: usize,
    mode: hipStreamCaptureMode,
) -> Result<()> {
    ensure(edge_data.as_ptr().is_null(), hipErrorNotSupported)?;
    ensure(count != 0 || after.as_ptr().is_null(), hipErrorInvalidValue)?;
    let graph = graph.graph()?;
    let after = indices_in(&graph, &after, count)?;
    Ok(rocclr::graph::capture::begin(hip.stream(stream)?, capture_mode(mode)?, graph, &after)?)
}

#[entry]
pub fn hipStreamEndCapture(hip: &Hip, stream: StreamHandle, out: Out<GraphHandle>) -> Result<()> {
    out.set(GraphHandle::NULL)?;
    let (graph, outcome) = rocclr::graph::capture::end(hip.stream(stream)?)?;
    let handle = GraphHandle::of(&graph, true)?;
    let provisional = std::mem::take(&mut handle.lock()?.provisional);
    handle.lock()?.frontiers.clear();
    if outcome.is_err() && provisional {
        forget_graph(&graph);
    }
    outcome?;
    out.set(handle)
}

/// Writes the status, and returns the capture if it is valid.
fn status(
    hip: &Hip,
    stream: StreamHandle,
    out: Out<hipStreamCaptureStatus>,
) -> Result<Option<(Stream, CaptureInfo)>> {
    out.required()?;
    let stream = hip.stream(stream)?;
    let info = rocclr::graph::capture::info(stream)?;
    out.set(match &info {
        None => hipStreamCaptureStatusNone,
        Some(info) if info.invalid => hipStreamCaptureStatusInvalidated,
        Some(_) => hipStreamCaptureStatusActive,
    })?;
    Ok(info.filter(|info| !info.invalid).map(|info| (stream, info)))
}

#[entry]
pub fn hipStreamIsCapturing(hip: &Hip, stream: StreamHandle, out: Out<hipStreamCaptureStatus>) -> Result<()> {
    status(hip, stream, out).map(drop)
}

#[entry]
pub fn hipStreamGetCaptureInfo(
    hip: &Hip,
    stream: StreamHandle,
    out: Out<hipStreamCaptureStatus>,
    id: Out<u64>,
) -> Result<()> {
    status(hip, stream, out)?.inspect(|(_, info)| id.set_if_wanted(info.id));
    Ok(())
}

/// The list lives until the capture ends, or the stream is asked again.
fn lend_frontier(stream: Stream, graph: &Arc<Graph>, frontier: &[u32]) -> Result<*const NodeHandle> {
    let handles = NodeHandle::all_of(graph, &mut graph.lock(), frontier)?;
    let frontiers = &mut GraphHandle::of(graph, true)?.lock()?.frontiers;
    let at = frontiers.iter().position(|(other, _)| *other == stream).unwrap_or_else(|| {
        frontiers.push((stream, Vec::new()));
        frontiers.len() - 1
    });
    frontiers[at].1.clone_from(&handles);
    Ok(if handles.is_empty() { std::ptr::null() } else { frontiers[at].1.as_ptr() })
}

#[entry]
pub fn hipStreamGetCaptureInfo_v2(
    hip: &Hip,
    stream: StreamHandle,
    out: Out<hipStreamCaptureStatus>,
    id: Out<u64>,
    graph: Out<GraphHandle>,
    frontier: Out<*const NodeHandle>,
    count: Out<usize>,
) -> Result<()> {
    let Some((stream, mut info)) = status(hip, stream, out)? else { return Ok(()) };
    // The program may have destroyed some.
    info.frontier.retain(|index| info.graph.lock().contains(*index));
    id.set_if_wanted(info.id);
    count.set_if_wanted(info.frontier.len());
    if !graph.is_null() {
        graph.set(GraphHandle::of(&info.graph, true)?)?;
    }
    if !frontier.is_null() {
        frontier.set(lend_frontier(stream, &info.graph, &info.frontier)?)?;
    }
    Ok(())
}

#[entry]
pub fn hipStreamUpdateCaptureDependencies(
    hip: &Hip,
    stream: StreamHandle,
    nodes: In<NodeHandle>,
    count: usize,
    flags: c_uint,
) -> Result<()> {
    let stream = hip.stream(stream)?;
    let info = rocclr::graph::capture::info(stream)?.ok_or(hipErrorIllegalState)?;
    let known = matches!(flags, hipStreamAddCaptureDependencies | hipStreamSetCaptureDependencies);
    ensure(known && count <= info.graph.lock().bound(), hipErrorInvalidValue)?;
    let nodes = indices_in(&info.graph, &nodes, count)?;
    Ok(rocclr::graph::capture::update_frontier(stream, &nodes, flags == hipStreamSetCaptureDependencies)?)
}

per_thread_twins! {
    hipStreamBeginCapture_spt = hipStreamBeginCapture(; stream; mode: hipStreamCaptureMode);
    hipStreamEndCapture_spt = hipStreamEndCapture(; stream; out: Out<GraphHandle>);
    hipStreamIsCapturing_spt = hipStreamIsCapturing(; stream; out: Out<hipStreamCaptureStatus>);
    hipStreamGetCaptureInfo_spt = hipStreamGetCaptureInfo(; stream; out: Out<hipStreamCaptureStatus>, id: Out<u64>);
    hipStreamGetCaptureInfo_v2_spt = hipStreamGetCaptureInfo_v2(; stream; out: Out<hipStreamCaptureStatus>, id: Out<u64>, graph: Out<GraphHandle>, frontier: Out<*const NodeHandle>, count: Out<usize>);
}
