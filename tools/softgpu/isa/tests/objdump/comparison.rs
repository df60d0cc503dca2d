//! Compares the decoder with `llvm-objdump`: the size, the mnemonic, the operands and the modifiers.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use softgpu_isa::{Dpp, Fields, Instruction, Opcode, Segment, Vector, decode};

/// An instruction's words, followed by anything.
pub type Encoding = [u8; 12];

#[derive(Default)]
pub struct Outcome {
    pub agreed: usize,
    /// What LLVM does not take for an instruction.
    pub rejected: usize,
    pub disagreements: Vec<String>,
}

/// A register's first number, or a constant's value, in one spelling.
fn plain(operand: &str) -> String {
    let operand = operand.strip_prefix("neg(").unwrap_or(operand).trim_end_matches(')');
    let operand = operand.split('|').nth(1).unwrap_or(operand).trim_end_matches(".l").trim_end_matches(".h");
    let operand =
        operand.strip_prefix('-').filter(|name| name.starts_with(char::is_alphabetic)).unwrap_or(operand);
    let (sign, digits) = operand.strip_prefix('-').map_or((1, operand), |digits| (-1, digits));
    let integer = digits.strip_prefix("0x").map_or(digits.parse(), |hex| i64::from_str_radix(hex, 16));
    match (integer, operand.parse::<f32>()) {
        (Ok(integer), _) => (sign * integer).rem_euclid(1 << 32).to_string(),
        (_, Ok(float)) => format!("{float:.4}"),
        _ if matches!(operand, "vcc" | "exec") => format!("{operand}_lo"),
        _ => operand.split(':').next().unwrap_or_default().replace('[', ""),
    }
}

/// The modifiers that LLVM prints after the operands, as it would print ours.
fn modifiers(instruction: &Instruction, encoding: &Encoding) -> Vec<String> {
    let flag = |set: bool, name: &str| if set { name.to_owned() } else { String::new() };
    let number = |name: &str, value: i32| flag(value != 0, &format!("{name}:{value}"));
    let words = match instruction.fields {
        Fields::Vector(x) | Fields::Packed(x) => {
            let masks = match x.dpp {
                Some(Dpp::Row { row_mask, bank_mask, bound_control, .. }) => {
                    vec![
                        format!("row_mask:{row_mask:#x}"),
                        format!("bank_mask:{bank_mask:#x}"),
                        number("bound_ctrl", bound_control.into()),
                    ]
                }
                _ => Vec::new(),
            };
            [
                masks,
                vec![
                    flag(x.clamp, "clamp"),
                    ["", "mul:2", "mul:4", "div:2"][usize::from(x.output_scale)].into(),
                ],
            ]
            .concat()
        }
        Fields::Shared(x) if instruction.opcode.stem.contains("2addr") => {
            vec![number("offset0", (x.offset & 255).into()), number("offset1", (x.offset >> 8).into())]
        }
        Fields::Shared(x) if instruction.opcode.stem != "swizzle" => {
            vec![number("offset", x.offset.into()), flag(x.gds, "gds")]
        }
        // Hardware ignores the top bit of a flat offset, and LLVM prints it.
        Fields::Flat(x) if x.segment == Segment::Flat && encoding[1] & 0x10 != 0 => Vec::new(),
        Fields::Flat(x) => vec![number("offset", x.offset), flag(x.glc, "glc")],
        Fields::Buffer(x) => {
            vec![
                number("offset", x.offset.into()),
                flag(x.glc, "glc"),
                flag(x.index.is_some(), "idxen"),
                flag(x.vector_offset.is_some(), "offen"),
            ]
        }
        Fields::Image(x) => vec![
            flag(x.channels != 0, &format!("dmask:{:#x}", x.channels)),
            flag(x.a16, "a16"),
            flag(x.d16, "d16"),
        ],
        _ => Vec::new(),
    };
    words.into_iter().filter(|word| !word.is_empty()).collect()
}

/// Whether each source has the sign modifiers and the half that LLVM prints on it.
fn sources_agree(opcode: &Opcode, vector: &Vector, printed: &[&str]) -> bool {
    let results = usize::from(vector.destination != softgpu_isa::Operand::Absent)
        + usize::from(vector.mask_destination.is_some());
    printed.iter().skip(results).take(3).enumerate().all(|(index, text)| {
        let negated = text.starts_with("neg(")
            || (text.starts_with('-') && !text[1..].starts_with(|c: char| c.is_ascii_digit()));
        let has = |bits: u8| bits >> index & 1 != 0;
        let signs_count = opcode.sources[index].is_float() || (opcode.stem == "cndmask" && index < 2);
        (!signs_count || (negated, text.contains('|')) == (has(vector.negate), has(vector.absolute)))
            && (!text.contains(".h") || has(vector.select))
            && (!text.contains(".l") || !has(vector.select))
    })
}

fn half_agrees(instruction: &Instruction, ours: &str, theirs: &str) -> bool {
    let words = |text| str::split(text, [' ', ',']).filter(|word| !word.is_empty()).collect::<Vec<_>>();
    let (ours, theirs) = (words(ours), words(theirs));
    let name = theirs[0].trim_end_matches("_dpp").trim_end_matches("_e32").trim_end_matches("_e64");
    // These spell their immediates symbolically.
    let symbolic =
        ["s_waitcnt", "s_sendmsg", "s_getreg", "s_setreg", "s_version", "s_call", "s_subvector", "s_atc"];
    if matches!(instruction.fields, Fields::Control(_))
        || symbolic.iter().any(|prefix| name.starts_with(prefix))
    {
        return name == ours[0];
    }
    let is_operand = |word: &&&str| {
        let flags = [
            "glc", "slc", "dlc", "gds", "tfe", "lwe", "clamp", "offen", "idxen", "unorm", "a16", "d16",
            "r128",
        ];
        !flags.contains(word) && word.find(':').is_none_or(|colon| word[..colon].contains('['))
    };
    let printed: Vec<&str> =
        theirs[1..].iter().take_while(is_operand).copied().filter(|&word| word != "off").collect();
    let narrow = |text: String| match text.parse::<u32>() {
        Ok(number) if instruction.size == 4 || instruction.opcode.named[1].bits() == 16 => {
            (number & 0xffff).to_string()
        }
        _ => text,
    };
    // We also print the fields that an opcode ignores or implies, so LLVM's are a subsequence of ours.
    let mut remaining = ours[1..].iter().map(|word| narrow(plain(word)));
    // LLVM spells address lists, and inline floats in 16-bit integers, in ways of its own.
    let listed = printed.iter().any(|word| word.starts_with('['))
        || (!instruction.opcode.named[1].is_float()
            && instruction.opcode.named[1].bits() == 16
            && ours.iter().any(|word| word.contains('.')));
    let operands_agree =
        listed || printed.iter().all(|word| remaining.any(|ours| ours == narrow(plain(word))));
    let marks_agree = match &instruction.fields {
        Fields::Vector(vector) if !name.starts_with("v_cmpx") => {
            sources_agree(instruction.opcode, vector, &printed)
        }
        _ => true,
    };
    name == ours[0] && operands_agree && marks_agree
}

fn agrees(instruction: &Instruction, encoding: &Encoding, size: usize, theirs: &str) -> bool {
    let ours = instruction.to_string();
    instruction.size as usize == size
        && modifiers(instruction, encoding).iter().all(|wanted| theirs.split(' ').any(|word| word == wanted))
        && ours.split("::").zip(theirs.split("::")).all(|(a, b)| half_agrees(instruction, a, b))
}

pub fn compare(encodings: &[Encoding]) -> Outcome {
    // Two no-ops after each encoding bring LLVM back into step, whatever it makes of the spare words.
    const NO_OPS: [u8; 8] = [0, 0, 0x80, 0xbf, 0, 0, 0x80, 0xbf];
    const SPACING: usize = size_of::<Encoding>() + NO_OPS.len();
    let directory = tempfile::tempdir().unwrap();
    let code: Vec<u8> =
        encodings.iter().flat_map(|encoding| encoding.iter().chain(&NO_OPS)).copied().collect();
    std::fs::write(directory.path().join("code"), code).unwrap();
    std::fs::write(directory.path().join("code.s"), ".incbin \"code\"\n").unwrap();
    let script = "llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx1100 -filetype=obj code.s -o code.o && llvm-objdump -dz code.o";
    let mut child = Command::new("sh")
        .args(["-c", script])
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
        let address = usize::from_str_radix(address, 16).unwrap();
        if address % SPACING != 0 {
            continue;
        }
        let size =
            4 * words.split_whitespace().take_while(|word| u32::from_str_radix(word, 16).is_ok()).count();
        let encoding = &encodings[address / SPACING];
        match decode(encoding) {
            _ if text.starts_with(".long") || line.contains("/*") || line.contains("; ") => {
                outcome.rejected += 1
            }
            Ok(instruction) if agrees(&instruction, encoding, size, text) => outcome.agreed += 1,
            Ok(instruction) => outcome.disagreements.push(format!("{text} //{words}: we have {instruction}")),
            Err(error) => outcome.disagreements.push(format!("{text} //{words}: {error}")),
        }
    }
    assert!(child.wait().unwrap().success(), "llvm-mc and llvm-objdump should be on the path");
    assert_eq!(outcome.agreed + outcome.rejected + outcome.disagreements.len(), encodings.len());
    outcome
}
