//! Compares the decoder with `llvm-objdump` on all of a target's code in programs, libraries and code objects.
//! Usage: `corpus TARGET FILES`

#[path = "../tests/objdump/comparison.rs"]
mod comparison;

use std::collections::BTreeSet;
use std::error::Error;

use code_object::{CodeObject, Image, Target, fat_binary_section, images};
use rustc_hash::FxHashSet;
use softgpu_isa::{Family, Instruction, Operation, decode};

fn main() -> Result<(), Box<dyn Error>> {
    let target: Target = std::env::args().nth(1).ok_or("usage: corpus TARGET FILES")?.parse()?;
    let family = Family::of(&target.processor).ok_or("the decoder does not know this target")?;
    let (mut distinct, mut total, mut undecoded) = (FxHashSet::default(), 0u64, 0u64);
    let mut refused = BTreeSet::new();
    for path in std::env::args().skip(2) {
        let file = std::fs::read(&path)?;
        let parts = match fat_binary_section(&file) {
            Ok(Some(section)) => images(section).collect::<Result<_, _>>()?,
            _ => vec![file.as_slice()],
        };
        for selected in parts.into_iter().filter_map(|part| Image::parse(part).ok()?.select(&target).ok()) {
            let mut code =
                CodeObject::parse(&selected.code)?.section(".text").map_or(&[][..], |text| text.data);
            while code.len() >= 4 {
                let decoded = decode(family, code);
                let size = decoded.map_or(4, |instruction| instruction.size as usize);
                if let Ok(Instruction { opcode, .. }) = decoded
                    && matches!(opcode.operation, Operation::Refused(_))
                {
                    refused.insert(opcode.name);
                }
                let kept = if decoded.is_ok() { size } else { code.len().min(12) };
                distinct.insert(comparison::padded(&code[..kept]));
                (total, undecoded, code) =
                    (total + 1, undecoded + u64::from(decoded.is_err()), &code[size..]);
            }
        }
    }
    let outcome = comparison::compare(family, &distinct.into_iter().collect::<Vec<_>>());
    outcome.disagreements.iter().for_each(|line| println!("{line}"));
    println!("{total} instructions, {undecoded} not decoded; refused: {refused:?}");
    println!(
        "distinct: {} agree, {} differ, {} unknown to LLVM",
        outcome.agreed,
        outcome.disagreements.len(),
        outcome.rejected
    );
    if total == 0 || !outcome.disagreements.is_empty() {
        Err("the decoder is not confirmed".into())
    } else {
        Ok(())
    }
}
