//! Records as a file in the Trace Event format.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use rocclr::trace::{Record, Site};
use serde_json::{Value, json};

/// Of the categories and arguments that docs/clr-command.md describes.
const FORMAT_VERSION: u32 = 1;

/// A thread's track is its id, which Linux keeps below this. Streams are numbered from here.
const FIRST_STREAM_TRACK: u32 = 1 << 22;

pub fn write(out: &mut impl Write, records: &[Record]) -> io::Result<()> {
    write!(
        out,
        r#"{{"displayTimeUnit":"ns","otherData":{{"clr_trace_version":{FORMAT_VERSION}}},"traceEvents":["#
    )?;
    let mut separator = "";
    let mut emit = |event: Value| write!(out, "{}\n{event}", std::mem::replace(&mut separator, ","));

    let origin = records.first().map_or(0, |first| first.times[0]);
    let microseconds = |nanoseconds: u64| nanoseconds as f64 / 1e3;
    let start = |record: &Record| microseconds(record.times[0] - origin);
    let is_call = |record: &&Record| matches!(record.site, Site::Call { .. });
    let calls: HashMap<_, _> =
        records.iter().filter(is_call).map(|call| ((call.process, call.call), call)).collect();
    let mut named_tracks = HashSet::new();
    for (index, record) in records.iter().enumerate() {
        let (Record { name, process, site, times: [begin, end], call }, track) = (record, track(record));
        let (category, arguments) = match site {
            Site::Call { .. } => ("call", json!({"call": call})),
            Site::Kernel { .. } => ("kernel", json!({"call": call})),
            Site::Transfer { bytes, .. } => ("transfer", json!({"call": call, "bytes": bytes})),
        };
        emit(json!({
            "ph": "X", "cat": category, "name": name, "pid": process, "tid": track,
            "ts": start(record), "dur": microseconds(end - begin), "args": arguments,
        }))?;

        let (Site::Kernel { device, stream } | Site::Transfer { device, stream, .. }) = site else {
            continue;
        };
        if named_tracks.insert((process, track)) {
            let arguments = json!({"name": format!("GPU {device}, stream {stream}")});
            emit(json!({"ph": "M", "name": "thread_name", "pid": process, "tid": track, "args": arguments}))?;
        }
        // An arrow from the call to its work.
        for (phase, end) in
            calls.get(&(*process, *call)).into_iter().flat_map(|&call| [("s", call), ("f", record)])
        {
            emit(json!({
                "ph": phase, "bp": "e", "cat": "submit", "name": "submit", "id": index,
                "pid": process, "tid": self::track(end), "ts": start(end),
            }))?;
        }
    }
    writeln!(out, "\n]}}")
}

fn track(record: &Record) -> u32 {
    match record.site {
        Site::Call { thread } => thread,
        Site::Kernel { stream, .. } | Site::Transfer { stream, .. } => FIRST_STREAM_TRACK + stream,
    }
}
