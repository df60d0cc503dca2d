//! Reads `hip-api/api.tsv`, the one list of HIP's functions. The exports of every generation, the names that
//! `hipGetProcAddress` knows and the profilers' dispatch tables are all generated from it.
//!
//! | Column | Holds |
//! |---|---|
//! | `symbol`, `version` | The ELF symbol. Its version is the same in every library that has it. |
//! | `.so.5`, `.so.6`, `.so.7` | The [`Provider`] in that library, or `-` if it lacks the symbol |
//! | `slot` | The function's place in a dispatch table, or `-` |
//! | `prototype` | How C passes each argument and the result. Building `hip-api` holds the function to it. |

pub const GENERATIONS: [u32; 3] = [5, 6, 7];

pub struct Function {
    pub symbol: &'static str,
    pub version: &'static str,
    providers: [Option<Provider>; 3],
    pub slot: Option<Slot>,
    pub prototype: Option<Prototype>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// `hip7`: the function of that name in `hip-api`.
    Hip7,
    /// `hip5` or `hip6`: the function of that name in `hip-api`'s module for that generation.
    Adapter(u32),
    /// `=NAME`: the symbol is another name for that row.
    Alias(&'static str),
    /// `hiprtc`: the function of that name in the `hiprtc` crate.
    Hiprtc,
    /// `refuse`: it answers `hipErrorNotSupported`.
    Refusal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// `runtime` or `compiler`.
    pub table: &'static str,
    pub index: usize,
}

/// A type is `ptr`, a number such as `u32` or `f32` whatever its sign, or the name of a structure in `hip-sys`.
pub struct Prototype {
    pub parameters: Vec<&'static str>,
    pub result: Option<&'static str>,
}

/// In the order of their symbols.
pub fn functions() -> Vec<Function> {
    let rows = include_str!("../../api.tsv").lines().skip(1);
    let mut functions: Vec<_> =
        rows.map(|row| parse(row).unwrap_or_else(|| panic!("api.tsv has a bad row: {row}"))).collect();
    functions.sort_by_key(|function| function.symbol);
    functions
}

impl Function {
    pub fn provider(&self, generation: u32) -> Option<Provider> {
        self.providers[GENERATIONS.iter().position(|&known| known == generation)?]
    }

    /// The path of a hipRTC function that compiles as `generation` does.
    pub fn hiprtc_path(&self, generation: u32) -> String {
        match self.symbol {
            "hiprtcCompileProgram" => format!("hiprtc::{}::<{generation}>", self.symbol),
            symbol => format!("hiprtc::{symbol}"),
        }
    }
}

impl Slot {
    /// A table starts with its size.
    pub fn offset(self) -> usize {
        (1 + self.index) * size_of::<usize>()
    }
}

fn parse(row: &'static str) -> Option<Function> {
    let cells: Vec<_> = row.split('\t').collect();
    let [symbol, version, hip5, hip6, hip7, slot, prototype] = cells[..] else { return None };
    Some(Function {
        symbol,
        version,
        providers: [
            optional(hip5, parse_provider)?,
            optional(hip6, parse_provider)?,
            optional(hip7, parse_provider)?,
        ],
        slot: optional(slot, parse_slot)?,
        prototype: optional(prototype, parse_prototype)?,
    })
}

/// The outer `None` is a bad cell, and the inner one an empty cell.
fn optional<T>(cell: &'static str, parse: fn(&'static str) -> Option<T>) -> Option<Option<T>> {
    if cell == "-" { Some(None) } else { parse(cell).map(Some) }
}

fn parse_provider(cell: &'static str) -> Option<Provider> {
    Some(match cell {
        "hip7" => Provider::Hip7,
        "hip6" => Provider::Adapter(6),
        "hip5" => Provider::Adapter(5),
        "hiprtc" => Provider::Hiprtc,
        "refuse" => Provider::Refusal,
        _ => Provider::Alias(cell.strip_prefix('=')?),
    })
}

fn parse_slot(cell: &'static str) -> Option<Slot> {
    let (table, index) = cell.split_once(':')?;
    Some(Slot { table, index: index.parse().ok()? })
}

fn parse_prototype(cell: &'static str) -> Option<Prototype> {
    let (parameters, result) = cell.strip_prefix('(')?.split_once(')')?;
    Some(Prototype {
        parameters: parameters.split_terminator(", ").collect(),
        result: result.strip_prefix(" -> "),
    })
}
