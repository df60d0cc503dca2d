//! Prints findings as they come, once for each place in the source, and the leaks and the totals at the end.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};

use softgpu_device::check::{Finding, Frame, Kind, Note, Record};

use super::source::{Sources, readable};

/// Further findings are only counted.
const MOST_PRINTED: usize = 100;

/// Each kind with its name for `--ignore`, and its title.
pub const KINDS: [(Kind, &str, &str); 6] = [
    (Kind::OutOfBounds, "bounds", "out of bounds"),
    (Kind::UseAfterFree, "freed", "use after free"),
    (Kind::Uninitialised, "uninitialised", "uninitialised memory"),
    (Kind::LdsRace, "lds-races", "LDS race"),
    (Kind::StreamRace, "stream-races", "race between streams"),
    (Kind::Leak, "leaks", "leak"),
];

#[derive(Default)]
pub struct Report {
    ignored: Vec<Kind>,
    sources: Sources,
    /// An unrolled loop has many instructions for one line.
    seen: HashSet<(Kind, Vec<Vec<String>>)>,
    /// By process and address.
    unfreed: BTreeMap<(u32, u64), (u64, String, Vec<Frame>)>,
    has_launched: bool,
}

fn title(kind: Kind) -> &'static str {
    KINDS.iter().find(|row| row.0 == kind).map_or("", |row| row.2)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Report {
    pub fn new(ignored: Vec<Kind>) -> Self {
        Self { ignored, ..Self::default() }
    }

    pub fn add(&mut self, record: Record) -> io::Result<()> {
        match record {
            Record::Launched => self.has_launched = true,
            Record::Finding(finding) => self.print(&finding)?,
            Record::Unfreed { id, bytes, memory, allocated } => {
                _ = self.unfreed.insert(id, (bytes, memory, allocated))
            }
            Record::Freed { id } => _ = self.unfreed.remove(&id),
        }
        Ok(())
    }

    fn print(&mut self, Finding { kind, summary, notes }: &Finding) -> io::Result<()> {
        if self.ignored.contains(kind) {
            return Ok(());
        }
        let places: Vec<_> = notes.iter().map(|note| self.sources.describe(&note.frames)).collect();
        let mut identity = places.clone();
        identity.extend([notes.iter().filter_map(|note| note.symbol.clone()).collect()]);
        // Either of two racing accesses may come first.
        identity.iter_mut().last().into_iter().for_each(|symbols| symbols.sort());
        identity.sort();
        if !self.seen.insert((*kind, identity)) || self.seen.len() > MOST_PRINTED {
            return Ok(());
        }
        let mut text = format!("clr: {}: {summary}\n", title(*kind));
        for (note, places) in notes.iter().zip(places) {
            let symbol =
                note.symbol.as_deref().map(|symbol| format!(" {}", readable(symbol))).unwrap_or_default();
            text += &format!("  {}{symbol}\n", note.text);
            text.extend(places.iter().map(|place| format!("      {place}\n")));
        }
        // In one piece, since the program may be printing too.
        io::stderr().write_all(text.as_bytes())
    }

    /// Returns whether anything was found.
    pub fn finish(mut self) -> io::Result<bool> {
        let mut leaks = HashMap::<_, (u64, usize, String, Vec<Frame>)>::new();
        for (bytes, memory, frames) in std::mem::take(&mut self.unfreed).into_values() {
            let leak = leaks.entry(self.sources.describe(&frames)).or_insert((0, 0, memory, frames));
            (leak.0, leak.1) = (leak.0 + bytes, leak.1 + 1);
        }
        let mut leaks: Vec<_> = leaks.into_iter().collect();
        leaks.sort_by(|(place, leak), (other_place, other)| (other.0, place).cmp(&(leak.0, other_place)));
        for (_, (bytes, count, memory, frames)) in leaks {
            let summary = format!("{bytes} bytes of {memory} in {}", counted(count, "allocation"));
            let notes = vec![Note { text: "allocated".into(), symbol: None, frames }];
            self.print(&Finding { kind: Kind::Leak, summary, notes })?;
        }

        let count = |kind| self.seen.iter().filter(|seen| seen.0 == kind).count();
        let kinds =
            KINDS.iter().filter(|row| count(row.0) > 0).map(|row| format!("{}: {}", row.2, count(row.0)));
        let totals = match self.seen.len() {
            0 if self.has_launched => "no findings".into(),
            0 => "no findings, but no kernel ran".into(),
            all => format!("{} ({})", counted(all, "finding"), kinds.collect::<Vec<_>>().join(", ")),
        };
        let cut = if self.seen.len() > MOST_PRINTED {
            format!("; the first {MOST_PRINTED} are shown")
        } else {
            String::new()
        };
        writeln!(io::stderr(), "clr: {totals}{cut}").map(|()| !self.seen.is_empty())
    }
}
