//! Compares the decoder with `llvm-objdump` on the code in programs, libraries and code objects.
//! Usage: `corpus FILES`. It takes every target of the families that the decoder knows.

#[path = "../tests/objdump/comparison.rs"]
mod comparison;

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;

use code_object::{CodeObject, Image, fat_binary_section, images};
use rustc_hash::FxHashSet;
use softgpu_isa::{FAMILIES, Family, Instruction, Operation, decode};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// One family's instructions.
struct Corpus {
    family: &'static Family,
    distinct: FxHashSet<comparison::Encoding>,
    /// By processor.
    totals: BTreeMap<String, u64>,
    undecoded: u64,
    refused: BTreeSet<&'static str>,
}

impl Corpus {
    fn new(family: &'static Family) -> Self {
        Self {
            family,
            distinct: FxHashSet::default(),
            totals: BTreeMap::new(),
            undecoded: 0,
            refused: BTreeSet::new(),
        }
    }

    fn add(&mut self, object: &CodeObject) {
        let total = self.totals.entry(object.target().processor.to_string()).or_default();
        let mut code = object.section(".text").map_or(&[][..], |text| text.data);
        while code.len() >= 4 {
            let decoded = decode(self.family, code);
            let size = decoded.map_or(4, |instruction| instruction.size as usize);
            if let Ok(Instruction { opcode, .. }) = decoded
                && matches!(opcode.operation, Operation::Refused(_))
            {
                self.refused.insert(opcode.name);
            }
            let kept = if decoded.is_ok() { size } else { code.len().min(12) };
            self.distinct.insert(comparison::padded(&code[..kept]));
            *total += 1;
            self.undecoded += u64::from(decoded.is_err());
            code = &code[size..];
        }
    }

    /// Says whether LLVM read all of the code as we do.
    fn compare(self) -> bool {
        let Self { family, distinct, totals, undecoded, refused } = self;
        println!("{}: {totals:?} instructions, {undecoded} not decoded; refused: {refused:?}", family.name);
        // LLVM takes as long over a no-op as over any instruction, so encodings of one size lie back to back.
        let mut by_spacing = BTreeMap::<_, Vec<_>>::new();
        for encoding in distinct {
            let size = decode(family, &encoding).map(|instruction| instruction.size as usize);
            by_spacing.entry(size.unwrap_or(comparison::SAFE_SPACING)).or_default().push(encoding);
        }
        let mut agreed = 0;
        let mut differing = 0;
        let mut rejected = 0;
        for (spacing, encodings) in by_spacing {
            let outcome = comparison::compare(family, &encodings, spacing);
            for line in &outcome.disagreements {
                println!("{line}");
            }
            agreed += outcome.agreed;
            differing += outcome.disagreements.len();
            rejected += outcome.rejected;
        }
        println!("distinct: {agreed} agree, {differing} differ, {rejected} unknown to LLVM");
        differing == 0
    }
}

fn add_file(corpora: &mut [Corpus], path: &str) -> Result<()> {
    let file = std::fs::read(path)?;
    let parts = match fat_binary_section(&file) {
        Ok(Some(section)) => images(section).collect::<code_object::Result<_>>()?,
        _ => vec![file.as_slice()],
    };
    for part in parts {
        for (entry, code) in Image::parse(part)?.entries() {
            let family = entry.target.as_ref().and_then(|target| Family::of(&target.processor));
            let is_its =
                |corpus: &&mut Corpus| family.is_some_and(|family| family.name == corpus.family.name);
            if let Some(corpus) = corpora.iter_mut().find(is_its) {
                corpus.add(&CodeObject::parse(code)?);
            }
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut corpora = Vec::from(FAMILIES.map(Corpus::new));
    for path in std::env::args().skip(1) {
        if let Err(error) = add_file(&mut corpora, &path) {
            println!("left out: {path}: {error}");
        }
    }
    corpora.retain(|corpus| !corpus.distinct.is_empty());
    if corpora.is_empty() {
        return Err("found no code; usage: corpus FILES".into());
    }
    let confirmed: Vec<bool> = corpora.into_iter().map(Corpus::compare).collect();
    if confirmed.contains(&false) { Err("the decoder is not confirmed".into()) } else { Ok(()) }
}
