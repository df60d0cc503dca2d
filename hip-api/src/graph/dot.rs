//! A graph in Graphviz's language.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rocclr::graph::{Graph, Node, Operation, Work};
use rocclr::interop::{Signals, Waits};
use rocclr::stream::ValueBatch;
use rocclr::{ErrorKind, Extent};

use super::copy::{copy_description, on_device};
use super::fill::fill_parameters;
use super::handles::GraphHandle;
use super::kernel::{Attributes, attributes, blocks_and_block};
use super::memory::AllocationNote;
use super::node::node_type;
use super::{EventRecord, EventWait, HostCall};
use crate::memory::{CopyEnd, Storage};
use crate::prelude::*;

/// The flags of `hipGraphDebugDotFlags`.
#[derive(Clone, Copy)]
struct Details(c_uint);

impl Details {
    fn show(self, flag: hipGraphDebugDotFlags) -> bool {
        self.0 & (flag | hipGraphDebugDotFlagsVerbose) != 0
    }
}

#[entry]
pub fn hipGraphDebugDotPrint(graph: GraphHandle, path: Text, flags: c_uint) -> Result<()> {
    let graph = graph.graph()?;
    let path = Path::new(OsStr::from_bytes(path.get()?.to_bytes()));
    let mut lines = vec!["digraph dot {".to_owned()];
    write_graph(&mut lines, &graph, Details(flags))?;
    std::fs::write(path, lines.join("\n") + "\n}\n").map_err(|error| {
        let cause = format_args!("cannot write {}: {error}", path.display());
        HipError::because(hipErrorOperatingSystem, ErrorKind::InvalidValue, cause)
    })
}

/// A cluster, and after it those of the children.
fn write_graph(lines: &mut Vec<String>, graph: &Graph, details: Details) -> Result<()> {
    let nodes = graph.lock();
    let id = graph.serial;
    lines.push(format!("subgraph cluster_{id} {{\n  label=\"graph_{id}\"; style=dashed;"));
    for (index, node) in nodes.iter() {
        let label: Vec<_> = label(node, details)?.iter().map(|line| quoted(line)).collect();
        lines.push(format!(
            "  graph_{id}_node_{index} [shape=box, label=\"{index}\\n{}\"];",
            label.join("\\n")
        ));
    }
    lines
        .extend(nodes.edges().map(|(from, to)| format!("  graph_{id}_node_{from} -> graph_{id}_node_{to};")));
    lines.push("}".to_owned());
    nodes.iter().try_for_each(|(_, node)| match &node.work.operation {
        Operation::Child(child) => write_graph(lines, child, details),
        _ => Ok(()),
    })
}

/// Kernels' names may hold anything.
fn quoted(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
}

fn label(node: &Node, details: Details) -> Result<Vec<String>> {
    let work = &node.work;
    let mut lines = Vec::new();
    let mut detail = |flag, line: String| lines.extend(details.show(flag).then_some(line));
    let title = match &work.operation {
        Operation::Kernel(launch) => {
            let [blocks, block] = blocks_and_block(launch);
            let shared = launch.geometry.dynamic_lds;
            let Attributes { cooperative, priority, .. } = attributes(work)?;
            detail(hipGraphDebugDotFlagsKernelNodeParams, format!("<<<{blocks:?}, {block:?}, {shared}>>>"));
            detail(
                hipGraphDebugDotFlagsKernelNodeAttributes,
                format!("cooperative {cooperative}, priority {priority}"),
            );
            format!("KERNEL {}", launch.kernel.metadata.name)
        }
        _ if node_type(work) == hipGraphNodeTypeMemcpy => match copy_description(work) {
            Ok(copy) => {
                let [to_device, from_device] = on_device(work);
                let Extent { width, height, depth } = copy.extent;
                let (to_sort, to) = copy_end(copy.to, to_device);
                let (from_sort, from) = copy_end(copy.from, from_device);
                detail(hipGraphDebugDotFlagsMemcpyNodeParams, format!("from {from} to {to}"));
                format!("MEMCPY {from_sort}to{to_sort}, {width} x {height} x {depth} bytes")
            }
            // One of its arrays has been freed.
            Err(_) => "MEMCPY".to_owned(),
        },
        Operation::Fill(fill) => {
            let hipMemsetParams { dst, pitch, value, elementSize, .. } = fill_parameters(work)?;
            detail(
                hipGraphDebugDotFlagsMemsetNodeParams,
                format!("at {dst:p}, pitch {pitch}, elements of {elementSize}"),
            );
            format!("MEMSET {value:#x}, {} bytes", fill.extent.bytes())
        }
        Operation::Child(child) => format!("graph_{}", child.serial),
        Operation::Allocate(memory) => {
            let size = work.note().map_or(0, |note: &AllocationNote| note.size);
            format!("MEM_ALLOC {:#x}, {size} bytes", memory.address)
        }
        Operation::Free(memory) => format!("MEM_FREE {:#x}", memory.address),
        _ => task_title(work, &mut detail),
    };
    if node.name != 0 {
        detail(hipGraphDebugDotFlagsHandles, format!("handle {:#x}", node.name));
    }
    lines.insert(0, title);
    Ok(lines)
}

fn task_title(work: &Work, mut detail: impl FnMut(hipGraphDebugDotFlags, String)) -> String {
    if let Some(HostCall { function, data }) = work.task() {
        detail(hipGraphDebugDotFlagsHostNodeParams, format!("function {:p}, data {data:#x}", *function));
        "HOST".to_owned()
    } else if let Some(EventRecord { event, .. }) = work.task() {
        detail(hipGraphDebugDotFlagsEventNodeParams, format!("event {:#x}", event.bits()));
        "EVENT_RECORD".to_owned()
    } else if let Some(EventWait(event)) = work.task() {
        detail(hipGraphDebugDotFlagsEventNodeParams, format!("event {:#x}", event.bits()));
        "EVENT_WAIT".to_owned()
    } else if let Some(ValueBatch(operations)) = work.task() {
        format!("BATCH_MEM_OP, {}", operations.len())
    } else if let Some(Signals(semaphores)) = work.task() {
        format!("EXT_SEMAS_SIGNAL, {}", semaphores.len())
    } else if let Some(Waits(semaphores)) = work.task() {
        format!("EXT_SEMAS_WAIT, {}", semaphores.len())
    } else {
        "EMPTY".to_owned()
    }
}

/// Its letter in a direction such as HtoD, and where it is.
fn copy_end(CopyEnd { storage, origin }: CopyEnd, on_device: bool) -> (char, String) {
    match storage {
        Storage::Array(array) => ('A', format!("array {array:p} at {origin:?}")),
        Storage::Linear(linear) => (
            if on_device { 'D' } else { 'H' },
            format!("{:#x} at {origin:?}, pitch {}", linear.address, linear.row_pitch),
        ),
    }
}
