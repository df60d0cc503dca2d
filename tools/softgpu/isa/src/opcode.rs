//! A row of the instruction table, and how a family finds its rows by number.

use std::sync::OnceLock;

use crate::family::Families;
use crate::{FAMILIES, Family, Kind, Operation, table};

#[derive(Debug, PartialEq, Eq)]
pub struct Opcode {
    /// The mnemonic, as LLVM spells it. It is for messages alone.
    pub name: &'static str,
    pub operation: Operation,
    /// For packed and matrix instructions, the types of the elements.
    pub sources: [Kind; 3],
    pub result: Kind,
    pub form: Form,
    pub(crate) numbers: &'static [(Families, u16)],
}

/// Where an instruction's operands are, if not simply in the fields of its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// The destination is also the third source.
    Accumulates,
    /// A word after the instruction is the source with this index.
    Literal(u8),
    /// The field of the last source is a number, and does not name an operand.
    Immediate,
    /// A vector instruction whose result goes to a scalar register.
    ScalarResult,
    WritesExec,
    FromAccumulator,
    ToAccumulator,
    BetweenAccumulators,
    /// A scalar access whose base is a buffer descriptor.
    ThroughDescriptor,
}

impl Opcode {
    pub fn source_count(&self) -> usize {
        self.sources.iter().take_while(|&&kind| kind != Kind::Void).count()
    }

    /// The type of what a memory instruction loads or stores.
    pub fn data(&self) -> Kind {
        if self.result == Kind::Void { self.sources[0] } else { self.result }
    }
}

/// A range of opcode numbers. Most belong to one encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vop3,
    Vop3p,
    Vopc,
    Vopd,
    /// Matrix instructions behind the prefix that gives them scales.
    Scaled,
    Ds,
    Flat,
    Global,
    Scratch,
    Buffer,
    TypedBuffer,
    Image,
    Sample,
}

/// One family's rows, by space and then by number.
type Index = Vec<Vec<Option<&'static Opcode>>>;

static INDICES: [OnceLock<Index>; FAMILIES.len()] = [const { OnceLock::new() }; FAMILIES.len()];

impl Family {
    fn index(&self) -> &'static Index {
        INDICES[self.member.trailing_zeros() as usize].get_or_init(|| self.build_index())
    }

    fn build_index(&self) -> Index {
        let mut index = vec![Vec::new(); table::SPACES.len()];
        for (space, rows) in table::SPACES {
            let by_number = &mut index[space as usize];
            for row in rows {
                for &(_, number) in row.numbers.iter().filter(|(families, _)| families & self.member != 0) {
                    let number = usize::from(number);
                    by_number.resize(by_number.len().max(number + 1), None);
                    let earlier = by_number[number].replace(row);
                    assert!(earlier.is_none(), "{} shares its opcode on {}", row.name, self.name);
                }
            }
        }
        index
    }

    pub(crate) fn opcode(&self, space: Space, number: u32) -> Option<&'static Opcode> {
        *self.index()[space as usize].get(number as usize)?
    }

    /// Every instruction that the family has.
    pub fn opcodes(&self) -> impl Iterator<Item = &'static Opcode> + use<> {
        self.index().iter().flatten().flatten().copied()
    }
}
