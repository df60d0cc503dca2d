//! Dot products of bytes, which quantised models spend their time in. The lifter spells them out as four
//! products; x86 multiplies and adds pairs of half words in one instruction.

use softgpu_ir::{Binary, Function, Op, Type, Value, Width};

use super::Translator;
use super::text::{I32, Term, Ty};

/// A word, and whether its bytes are signed.
type Bytes = (Value, bool);

/// The operand and the constant of a binary operation of this kind.
fn with_constant(function: &Function, value: Value, wanted: Binary) -> Option<(Value, u64)> {
    match function[value].op {
        Op::Binary(op, a, b) if op == wanted => Some((a, function.constant(b)?)),
        _ => None,
    }
}

/// The word that a value is the byte number `index` of.
fn byte_of(function: &Function, value: Value, index: u64) -> Option<Bytes> {
    let undo = |value, op, constant| match constant {
        0 => Some(value),
        _ => with_constant(function, value, op).filter(|found| found.1 == constant).map(|found| found.0),
    };
    let signed = undo(value, Binary::AShr, 24).and_then(|top| undo(top, Binary::Shl, 24 - 8 * index));
    let unsigned =
        || undo(undo(value, Binary::And, if index == 3 { 0 } else { 0xff })?, Binary::LShr, 8 * index);
    signed.map(|word| (word, true)).or_else(|| Some((unsigned()?, false)))
}

fn product_of(function: &Function, value: Value, index: u64) -> Option<[Bytes; 2]> {
    let Op::Binary(Binary::Mul, a, b) = function[value].op else { return None };
    let mut factors = [byte_of(function, a, index)?, byte_of(function, b, index)?];
    factors.sort();
    Some(factors)
}

/// The two words whose dot product a sum ends in, and what that is added to.
fn recognise(function: &Function, value: Value) -> Option<([Bytes; 2], Option<Value>)> {
    let (mut rest, mut words) = (value, None);
    for index in (0..4).rev() {
        let fits = |term| {
            product_of(function, term, index).filter(|found| words.is_none_or(|words| words == *found))
        };
        if index == 0 && fits(rest).is_some() {
            return Some((words?, None));
        }
        let Op::Binary(Binary::Add, a, b) = function[rest].op else { return None };
        (words, rest) =
            [(b, a), (a, b)].into_iter().find_map(|(term, rest)| Some((Some(fits(term)?), rest)))?;
    }
    Some((words?, Some(rest)))
}

impl Translator<'_> {
    pub(super) fn dot_product(&mut self, value: Value) -> Option<Term> {
        let is_word = self.function[value].ty == Type::lanes(Width::B32);
        let (words, addend) = recognise(self.function, value).filter(|_| is_word)?;
        let [a, b] = words.map(|(word, signed)| {
            let word = self.wide(word);
            let odd = self.text.cast("bitcast", &word, Ty::int(16, 2 * self.lanes));
            let even = self.text.binary_with("shl", &odd, 8);
            [even, odd].map(|bytes| self.text.binary_with(if signed { "ashr" } else { "lshr" }, &bytes, 8))
        });
        let mut sum = addend.map_or(I32.times(self.lanes).of(0), |addend| self.wide(addend));
        for (a, b) in a.iter().zip(&b) {
            let pairs = self.multiply_pairs(a, b);
            sum = self.text.binary("add", &sum, &pairs);
        }
        Some(sum)
    }

    fn multiply_pairs(&mut self, a: &Term, b: &Term) -> Term {
        let width = self.register_lanes();
        let name = if width == 16 { "x86.avx512.pmaddw.d.512" } else { "x86.avx2.pmadd.wd" };
        let register = |first: usize| {
            let [a, b] = [a, b].map(|halves| self.text.shuffle(halves, first..first + 2 * width));
            self.text.call(Some(I32.times(width)), name, &[&a, &b])
        };
        let registers: Vec<_> = (0..a.ty.lanes).step_by(2 * width).map(register).collect();
        self.text.concatenate(&registers)
    }
}
