//! Prints findings as they come, once for each command and place in the source, and the leaks and the totals at the end.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};

use softgpu_device::check::{Finding, Frame, Kind, Note, Record};
use softgpu_device::source::readable;

use super::results::{self, Process, Results, printable};
use super::source::Sources;

/// Further findings are only counted, and written to the files.
const MOST_PRINTED: usize = 100;

pub struct NamedKind {
    pub kind: Kind,
    /// For `--ignore`.
    pub name: &'static str,
    title: &'static str,
}

pub const KINDS: [NamedKind; 11] = [
    NamedKind { kind: Kind::OutOfBounds, name: "bounds", title: "out of bounds" },
    NamedKind { kind: Kind::UseAfterFree, name: "freed", title: "use after free" },
    NamedKind { kind: Kind::Uninitialised, name: "uninitialised", title: "uninitialised memory" },
    NamedKind { kind: Kind::LdsRace, name: "lds-races", title: "LDS race" },
    NamedKind { kind: Kind::GlobalRace, name: "global-races", title: "race in global memory" },
    NamedKind { kind: Kind::StreamRace, name: "stream-races", title: "race between streams" },
    NamedKind { kind: Kind::HostRace, name: "host-races", title: "race with the host" },
    NamedKind { kind: Kind::DivergentBarrier, name: "barriers", title: "divergent barrier" },
    NamedKind { kind: Kind::MissingWait, name: "waits", title: "missing wait" },
    NamedKind { kind: Kind::WideShuffle, name: "shuffles", title: "shuffle wider than the wave" },
    NamedKind { kind: Kind::Leak, name: "leaks", title: "leak" },
];

#[derive(Default)]
pub struct Report {
    ignored: Vec<Kind>,
    /// The process that clr has started.
    child: u32,
    sources: Sources,
    processes: Vec<Process>,
    /// The place of the latest with each id.
    by_id: HashMap<u32, usize>,
    findings: Vec<results::Finding>,
    /// An unrolled loop has many instructions for one line.
    seen: HashSet<(Kind, Vec<Vec<String>>)>,
    /// By the place of the process, and the address.
    unfreed: BTreeMap<(usize, u64), Leak>,
    lacks_keys: bool,
}

/// One allocation, or all that one place has made.
struct Leak {
    process: usize,
    bytes: u64,
    count: usize,
    memory: String,
    frames: Vec<Frame>,
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Report {
    pub fn new(ignored: Vec<Kind>, child: u32) -> Self {
        Self { ignored, child, ..Self::default() }
    }

    pub fn add(&mut self, id: u32, record: Record) -> io::Result<()> {
        if matches!(record, Record::Started { .. }) || !self.by_id.contains_key(&id) {
            self.by_id.insert(id, self.processes.len());
            self.processes.push(Process { id, ..Process::default() });
        }
        let process = self.by_id[&id];
        match record {
            Record::Started { command } => self.processes[process].command = command,
            Record::NoProtectionKeys => self.lacks_keys = true,
            Record::Launched => self.processes[process].ran_kernels = true,
            Record::Finding(finding) => self.print(process, finding)?,
            Record::Unfreed { address, bytes, memory, allocated } => {
                let leak = Leak { process, bytes, count: 1, memory, frames: allocated };
                self.unfreed.insert((process, address), leak);
            }
            Record::Freed { address } => _ = self.unfreed.remove(&(process, address)),
        }
        Ok(())
    }

    fn print(&mut self, process: usize, Finding { kind, summary, notes }: Finding) -> io::Result<()> {
        let Some(&NamedKind { name, title, .. }) =
            KINDS.iter().find(|row| row.kind == kind && !self.ignored.contains(&kind))
        else {
            return Ok(());
        };
        let Process { id, command, .. } = self.processes[process].clone();
        let mut symbols: Vec<_> = notes.iter().filter_map(|note| note.symbol.clone()).collect();
        let describe = |Note { text, symbol, frames }| results::Note {
            text: symbol.map_or(text.clone(), |symbol| format!("{text} {}", readable(&symbol))),
            places: self.sources.describe(&frames),
        };
        let notes: Vec<_> = notes.into_iter().map(describe).collect();
        // Sorted, since either of two racing accesses may come first.
        symbols.sort();
        let mut identity: Vec<_> = notes.iter().map(|note| note.places.clone()).collect();
        identity.sort();
        identity.extend([symbols, command.clone()]);
        if !self.seen.insert((kind, identity)) {
            return Ok(());
        }
        let finding = results::Finding { kind: name, title, summary, notes, process: id, command };
        let mut text = format!("clr: {finding}");
        if id != self.child {
            text += &format!("  in process {id}: {}\n", finding.command.join(" "));
        }
        self.findings.push(finding);
        if self.findings.len() > MOST_PRINTED {
            return Ok(());
        }
        // In one piece, since the program may be printing too.
        io::stderr().write_all(printable(&text).as_bytes())
    }

    /// Summed by the command and the place that allocated them, largest first.
    fn print_leaks(&mut self) -> io::Result<()> {
        let mut by_place = BTreeMap::<_, Leak>::new();
        for leak in std::mem::take(&mut self.unfreed).into_values() {
            by_place
                .entry((&self.processes[leak.process].command, self.sources.describe(&leak.frames)))
                .and_modify(|sum| {
                    sum.bytes += leak.bytes;
                    sum.count += 1;
                })
                .or_insert(leak);
        }
        let mut leaks: Vec<_> = by_place.into_values().collect();
        leaks.sort_by_key(|leak| Reverse(leak.bytes));
        leaks.into_iter().try_for_each(|Leak { process, bytes, count, memory, frames }| {
            let summary = format!("{bytes} bytes of {memory} in {}", counted(count, "allocation"));
            let notes = vec![Note { text: "allocated".into(), symbol: None, frames }];
            self.print(process, Finding { kind: Kind::Leak, summary, notes })
        })
    }

    /// `command` has ended with `exit_status`.
    pub fn finish(
        mut self,
        command: Vec<String>,
        exit_status: u8,
        allows_no_kernels: bool,
    ) -> io::Result<Results> {
        self.print_leaks()?;
        let Self { processes, findings, .. } = self;
        let has_launched = processes.iter().any(|process| process.ran_kernels);
        let count = |name| findings.iter().filter(|finding| finding.kind == name).count();
        let kinds = KINDS
            .iter()
            .filter(|row| count(row.name) > 0)
            .map(|row| format!("{}: {}", row.title, count(row.name)));
        let mut totals = match findings.len() {
            0 if has_launched => "no findings".into(),
            0 => "no findings, but no kernel ran".into(),
            all => format!("{} ({})", counted(all, "finding"), kinds.collect::<Vec<_>>().join(", ")),
        };
        if findings.len() > MOST_PRINTED {
            totals += &format!("; the first {MOST_PRINTED} are shown");
        }
        if self.lacks_keys {
            totals +=
                "; races with the host were not looked for, as this machine has no memory protection keys";
        }
        writeln!(io::stderr(), "clr: {totals}")?;
        let problem = match exit_status {
            0 if has_launched || allows_no_kernels => None,
            0 => Some("no kernel ran".into()),
            _ => Some(format!("the program ended with status {exit_status}")),
        };
        let passed = findings.is_empty() && problem.is_none();
        Ok(Results { version: 1, command, exit_status, passed, problem, processes, findings })
    }
}
