//! Where the time went, as tables.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use rocclr::trace::{Record, Site};

const ROWS: usize = 10;
const NAME_CHARACTERS: usize = 80;

pub fn write(out: &mut impl Write, records: &[Record], file: &Path) -> io::Result<()> {
    let mut tables =
        ["Kernels", "Copies and fills", "Calls"].map(|title| (title, BTreeMap::<&str, (u64, u64)>::new()));
    for Record { name, site, times: [start, end], .. } in records {
        let table = match site {
            Site::Kernel { .. } => 0,
            Site::Transfer { .. } => 1,
            Site::Call { .. } => 2,
        };
        let (count, nanoseconds) = tables[table].1.entry(name).or_default();
        (*count, *nanoseconds) = (*count + 1, *nanoseconds + end - start);
    }
    for (title, totals) in tables.iter().filter(|(_, totals)| !totals.is_empty()) {
        let mut rows: Vec<_> = totals.iter().collect();
        rows.sort_by_key(|(_, (_, nanoseconds))| Reverse(nanoseconds));
        writeln!(out, "\n{:>9} {:>11} {:>11}  {title}", "Count", "Total ms", "Mean µs")?;
        for &(name, &(count, nanoseconds)) in rows.iter().take(ROWS) {
            let (total, mean) = (nanoseconds as f64 / 1e6, nanoseconds as f64 / 1e3 / count as f64);
            let name: String = name.escape_debug().take(NAME_CHARACTERS).collect();
            writeln!(out, "{count:>9} {total:>11.3} {mean:>11.1}  {name}")?;
        }
        if rows.len() > ROWS {
            writeln!(out, "{:35}and {} more", "", rows.len() - ROWS)?;
        }
    }
    let [kernels, transfers, calls] =
        tables.map(|(_, totals)| totals.values().map(|(count, _)| count).sum::<u64>());
    writeln!(
        out,
        "\nclr: {} written; kernels: {kernels}, copies and fills: {transfers}, calls: {calls}",
        file.display()
    )
}
