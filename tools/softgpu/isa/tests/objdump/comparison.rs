//! Compares the decoder with `llvm-objdump`: the size, the mnemonic, the operands and the modifiers.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use softgpu_isa::{
    CrossbarOp, Dpp, Family, Fields, Form, Generation, Instruction, IntegerOp, Kind, MemoryOp, Opcode,
    Operand, Operation, Part, ScalarOp, Segment, Vector, decode,
};

/// An instruction's words, followed by no-ops.
pub type Encoding = [u8; 20];

const NO_OP: [u8; 4] = [0, 0, 0x80, 0xbf];

/// A spacing at which no-ops bring LLVM back into step if it finds another length than ours.
pub const SAFE_SPACING: usize = size_of::<Encoding>() + NO_OP.len();

pub fn padded(instruction: &[u8]) -> Encoding {
    std::array::from_fn(|index| instruction.get(index).copied().unwrap_or(NO_OP[index % 4]))
}

#[derive(Default)]
pub struct Outcome {
    pub agreed: usize,
    /// The mnemonics among those.
    pub names: BTreeSet<&'static str>,
    /// What LLVM does not take for an instruction.
    pub rejected: usize,
    pub disagreements: Vec<String>,
}

// `trim_start_matches` and `trim_end_matches` prepare a search each time, which took most of a large comparison.
fn without_prefixes<'a>(text: &'a str, prefixes: &[&str]) -> &'a str {
    prefixes.iter().fold(text, |text, prefix| text.strip_prefix(prefix).unwrap_or(text))
}

fn without_suffixes<'a>(text: &'a str, suffixes: &[&str]) -> &'a str {
    suffixes.iter().fold(text, |text, suffix| text.strip_suffix(suffix).unwrap_or(text))
}

/// A register's first number, or a constant's value, in one spelling.
fn plain(operand: &str) -> String {
    let operand = without_prefixes(operand, &["sext(", "neg("]).trim_end_matches(')');
    let operand = without_suffixes(operand.split('|').nth(1).unwrap_or(operand), &[".l", ".h"]);
    let operand =
        operand.strip_prefix('-').filter(|name| name.starts_with(char::is_alphabetic)).unwrap_or(operand);
    let (sign, digits) = operand.strip_prefix('-').map_or((1, operand), |digits| (-1, digits));
    let integer = digits.strip_prefix("0x").map_or(digits.parse(), |hex| i64::from_str_radix(hex, 16));
    match (integer, operand.parse::<f32>()) {
        (Ok(integer), _) => (sign * integer).rem_euclid(1 << 32).to_string(),
        (_, Ok(float)) => format!("{float:.4}"),
        _ if matches!(operand, "vcc" | "exec") => format!("{operand}_lo"),
        // gfx9's names for four ordinary registers.
        _ if matches!(operand, "flat_scratch" | "flat_scratch_lo") => "s102".into(),
        _ if operand == "flat_scratch_hi" => "s103".into(),
        _ if matches!(operand, "xnack_mask" | "xnack_mask_lo") => "s104".into(),
        _ if operand == "xnack_mask_hi" => "s105".into(),
        _ => operand.split(':').next().unwrap_or_default().replace('[', ""),
    }
}

fn flag(set: bool, name: &str) -> String {
    if set { name.to_owned() } else { String::new() }
}

fn number(name: &str, value: impl Into<i64>) -> String {
    let value = value.into();
    flag(value != 0, &format!("{name}:{value}"))
}

fn selection(name: &str, part: Part) -> String {
    match part.bits {
        8 => format!("{name}_sel:BYTE_{}", part.start / 8),
        16 => format!("{name}_sel:WORD_{}", part.start / 16),
        _ => format!("{name}_sel:DWORD"),
    }
}

fn vector_modifiers(opcode: &Opcode, x: &Vector) -> Vec<String> {
    let mut words =
        vec![flag(x.clamp, "clamp"), ["", "mul:2", "mul:4", "div:2"][usize::from(x.output_scale)].into()];
    if let Some(Dpp::Row { row_mask, bank_mask, bound_control, .. }) = x.dpp {
        words.extend([format!("row_mask:{row_mask:#x}"), format!("bank_mask:{bank_mask:#x}")]);
        words.push(number("bound_ctrl", bound_control));
    }
    if let Some(sdwa) = x.sdwa {
        words.extend(
            ["src0", "src1"]
                .into_iter()
                .zip(sdwa.sources)
                .take(opcode.source_count())
                .map(|(name, part)| selection(name, part)),
        );
        if sdwa.destination.bits < 32 {
            words.extend([
                selection("dst", sdwa.destination),
                flag(sdwa.preserves, "dst_unused:UNUSED_PRESERVE"),
            ]);
        }
    }
    match x.truth_table {
        table @ 0..=10 => words.push(number("bitop3", table)),
        table => words.push(format!("bitop3:{table:#x}")),
    }
    words
}

/// The modifiers that LLVM prints after the operands, as it would print ours.
fn modifiers(family: &Family, instruction: &Instruction, theirs: &str) -> Vec<String> {
    let operation = instruction.opcode.operation;
    let returns = |caching: softgpu_isa::Caching| {
        let is_atomic = matches!(operation, Operation::Memory(MemoryOp::Atomic(_)));
        match family.name {
            "CDNA3" | "CDNA4" => vec![flag(caching.returns, "sc0"), flag(caching.beyond_group, "sc1")],
            "RDNA4" => vec![
                flag(
                    is_atomic
                        && caching.returns
                        && !["_RETURN", "th:0x", "ATOMIC_0x", "CASCADE"].iter().any(|th| theirs.contains(th)),
                    "RETURN",
                ),
                flag(caching.coherent && !caching.beyond_group, "scope:SCOPE_SE"),
            ],
            _ => vec![flag(caching.returns, "glc")],
        }
    };
    let words = match (instruction.fields, operation) {
        (Fields::Vector(x) | Fields::Packed(x), _) => vector_modifiers(instruction.opcode, &x),
        (Fields::Matrix(x), _) => {
            let pattern = if theirs.contains("neg:") { 0 } else { x.pattern };
            vec![number("cbsz", x.broadcast), number("abid", x.block), number("blgp", pattern)]
        }
        (
            Fields::Shared(x),
            Operation::Memory(MemoryOp::LoadTwo(_) | MemoryOp::StoreTwo(_) | MemoryOp::SwapTwo(_)),
        ) => {
            vec![number("offset0", x.offset & 255), number("offset1", x.offset >> 8)]
        }
        (Fields::Shared(_), Operation::Crossbar(CrossbarOp::Swizzle)) | (_, Operation::Cache(_)) => {
            Vec::new()
        }
        (Fields::Shared(x), _) => {
            vec![number("offset", x.offset), flag(x.gds && family.generation != Generation::Gfx9, "gds")]
        }
        // Hardware ignores the top bit of a flat offset, and LLVM prints it.
        (Fields::Flat(x), _) if x.segment == Segment::Flat && family.generation < Generation::Gfx12 => {
            let top = if family.generation == Generation::Gfx10 { 1 << 11 } else { 1 << 12 };
            let has_top = theirs.split(' ').any(|word| word == number("offset", x.offset + top));
            vec![flag(!has_top, &number("offset", x.offset))]
        }
        (Fields::Flat(x), _) => {
            [vec![number("offset", x.offset), flag(x.to_shared, "lds")], returns(x.caching)].concat()
        }
        (Fields::Buffer(x), _) => {
            // LLVM takes gfx12's offset for signed.
            let offset = number("offset", (x.offset << 8) as i32 >> 8);
            let addressing = [flag(x.index.is_some(), "idxen"), flag(x.vector_offset.is_some(), "offen")];
            [vec![offset, flag(x.to_shared, "lds")], addressing.to_vec(), returns(x.caching)].concat()
        }
        (Fields::Image(x), _) => {
            vec![
                flag(x.channels != 0, &format!("dmask:{:#x}", x.channels)),
                flag(x.a16, "a16"),
                flag(x.d16, "d16"),
            ]
        }
        _ => Vec::new(),
    };
    words.into_iter().filter(|word| !word.is_empty()).collect()
}

/// Whether each source has the sign modifiers and the half that LLVM prints on it.
fn sources_agree(opcode: &Opcode, vector: &Vector, printed: &[&str]) -> bool {
    let results =
        usize::from(vector.destination != Operand::Absent) + usize::from(vector.mask_destination.is_some());
    let selects = opcode.operation == Operation::Integer(IntegerOp::Select);
    printed.iter().skip(results).take(3).enumerate().all(|(index, text)| {
        let negated = text.starts_with("neg(")
            || (text.starts_with('-') && !text[1..].starts_with(|c: char| c.is_ascii_digit()));
        let has = |bits: u8| bits >> index & 1 != 0;
        let signs_count = opcode.sources[index].is_float() || (selects && index < 2);
        (!signs_count || (negated, text.contains('|')) == (has(vector.negate), has(vector.absolute)))
            && (!text.contains(".h") || has(vector.select))
            && (!text.contains(".l") || !has(vector.select))
    })
}

fn half_agrees(instruction: &Instruction, ours: &str, theirs: &str) -> bool {
    let words = |text| str::split(text, [' ', ',']).filter(|word| !word.is_empty()).collect::<Vec<_>>();
    let ours = words(ours);
    let theirs = words(theirs);
    let name = without_suffixes(theirs[0], &["_dpp", "_sdwa", "_e32", "_e64"]);
    // These spell their immediates symbolically, or have operands that nothing reads.
    let is_name_enough = match instruction.opcode.operation {
        Operation::Scalar(op) => {
            use ScalarOp::*;
            matches!(op, GetRegister | SetRegister | ReturningMessage | Call | SetIndex)
        }
        other => matches!(other, Operation::Control(_) | Operation::Refused(_)),
    };
    if is_name_enough {
        return name == ours[0];
    }
    let is_operand = |word: &&&str| {
        let flags = [
            "glc",
            "slc",
            "dlc",
            "gds",
            "tfe",
            "lwe",
            "clamp",
            "offen",
            "idxen",
            "unorm",
            "a16",
            "d16",
            "r128",
            "sc0",
            "sc1",
            "nt",
            "scc",
            "lds",
            "da",
            "nv",
            "row_mirror",
            "row_half_mirror",
        ];
        !flags.contains(word) && word.find(':').is_none_or(|colon| word[..colon].contains('['))
    };
    let printed: Vec<&str> =
        theirs[1..].iter().take_while(is_operand).copied().filter(|&word| word != "off").collect();
    let opcode = instruction.opcode;
    let has_halves = opcode.sources.iter().any(|kind| kind.bits() == 16)
        || matches!(
            opcode.operation,
            Operation::Dot(..) | Operation::PairFma | Operation::MixedFma(_) | Operation::Widen(_)
        );
    let narrow = |text: String| match text.parse::<u32>() {
        Ok(number) if instruction.size == 4 || has_halves => (number & 0xffff).to_string(),
        _ => text,
    };
    // We also print the fields that an opcode ignores or implies, so LLVM's are a subsequence of ours.
    let mut remaining = ours[1..].iter().map(|word| narrow(plain(word)));
    // LLVM spells address lists, and inline floats in 16-bit integers and scalars, in ways of its own.
    let listed = printed.iter().any(|word| word.starts_with('['))
        || (has_halves
            && (opcode.sources[0] != Kind::F16 || matches!(instruction.fields, Fields::Scalar(_)))
            && ours.iter().any(|word| word.contains('.')));
    let operands_agree =
        listed || printed.iter().all(|word| remaining.any(|ours| ours == narrow(plain(word))));
    let marks_agree = match &instruction.fields {
        Fields::Vector(vector) if opcode.form != Form::WritesExec => {
            sources_agree(instruction.opcode, vector, &printed)
        }
        _ => true,
    };
    name == ours[0] && operands_agree && marks_agree
}

fn agrees(family: &Family, instruction: &Instruction, size: usize, theirs: &str) -> bool {
    let ours = instruction.to_string();
    let is_named_only = matches!(instruction.opcode.operation, Operation::Control(_) | Operation::Refused(_));
    let is_printed = |wanted: &String| theirs.split(' ').any(|word| word == wanted);
    instruction.size as usize == size
        && (is_named_only || modifiers(family, instruction, theirs).iter().all(is_printed))
        && ours.split("::").zip(theirs.split("::")).all(|(a, b)| half_agrees(instruction, a, b))
}

/// LLVM reads one encoding at each multiple of `spacing` bytes.
pub fn compare(family: &Family, encodings: &[Encoding], spacing: usize) -> Outcome {
    let directory = tempfile::tempdir().unwrap();
    let code: Vec<u8> =
        encodings.iter().flat_map(|encoding| encoding.iter().chain(&NO_OP).take(spacing)).copied().collect();
    std::fs::write(directory.path().join("code"), code).unwrap();
    std::fs::write(directory.path().join("code.s"), ".incbin \"code\"\n").unwrap();
    let script = "llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=$0 -filetype=obj code.s -o code.o && llvm-objdump -dz code.o";
    let mut child = Command::new("sh")
        .args(["-c", script, family.processors[0]])
        .current_dir(&directory)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();

    let mut outcome = Outcome::default();
    for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
        let Some((text, (address, words))) =
            line.split_once("// ").and_then(|(text, rest)| Some((text.trim(), rest.split_once(':')?)))
        else {
            continue;
        };
        // LLVM 22 marks a literal that could have been an inline constant.
        let text = &match text.split_once("lit(") {
            Some((before, after)) => before.to_owned() + &after.replacen(')', "", 1),
            None => text.to_owned(),
        };
        let address = usize::from_str_radix(address, 16).unwrap();
        if address % spacing != 0 {
            continue;
        }
        let size =
            4 * words.split_whitespace().take_while(|word| u32::from_str_radix(word, 16).is_ok()).count();
        let encoding = &encodings[address / spacing];
        match decode(family, encoding) {
            // LLVM shows the prefix of a scaled product alone if it refuses the rest.
            _ if text.starts_with(".long")
                || text.starts_with("v_mfma_ld_scale")
                || line.contains("/*")
                || line.contains("; ") =>
            {
                outcome.rejected += 1
            }
            Ok(instruction) if agrees(family, &instruction, size, text) => {
                outcome.agreed += 1;
                outcome.names.insert(instruction.opcode.name);
                if let Fields::Dual(_, second, _) = instruction.fields {
                    outcome.names.insert(second.name);
                }
            }
            Ok(instruction) => outcome.disagreements.push(format!("{text} //{words}: we have {instruction}")),
            Err(error) => outcome.disagreements.push(format!("{text} //{words}: {error}")),
        }
    }
    assert!(child.wait().unwrap().success(), "llvm-mc and llvm-objdump should be on the path");
    let missed = encodings.len() - outcome.agreed - outcome.rejected - outcome.disagreements.len();
    if missed > 0 {
        outcome.disagreements.push(format!("LLVM read past the starts of {missed} encodings"));
    }
    outcome
}
