//! Writes LLVM assembly. Text, unlike the C API's builders, is the same in every version of LLVM.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Int(u32),
    Float(u32),
    Pointer,
}

/// With no lanes, a scalar.
#[derive(Clone, Copy, PartialEq)]
pub struct Ty {
    pub element: Element,
    pub lanes: usize,
}

pub const I1: Ty = Ty::int(1, 0);
pub const I32: Ty = Ty::int(32, 0);
pub const I64: Ty = Ty::int(64, 0);
pub const PTR: Ty = Ty { element: Element::Pointer, lanes: 0 };

impl Ty {
    pub const fn int(bits: u32, lanes: usize) -> Self {
        Self { element: Element::Int(bits), lanes }
    }

    pub fn bits(self) -> u32 {
        match self.element {
            Element::Int(bits) | Element::Float(bits) => bits,
            Element::Pointer => 64,
        }
    }

    pub fn as_int(self, bits: u32) -> Self {
        Self::int(bits, self.lanes)
    }

    pub fn as_float(self, bits: u32) -> Self {
        Self { element: Element::Float(bits), ..self }
    }

    pub fn times(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }

    /// As the names of overloaded intrinsics spell it.
    pub fn suffix(self) -> String {
        let element = match self.element {
            Element::Int(bits) => format!("i{bits}"),
            Element::Float(bits) => format!("f{bits}"),
            Element::Pointer => "p0".into(),
        };
        if self.lanes == 0 { element } else { format!("v{}{element}", self.lanes) }
    }

    pub fn named(self, name: impl Into<Rc<str>>) -> Term {
        Term { ty: self, name: name.into() }
    }

    /// An integer constant, the same in all lanes.
    pub fn of(self, value: i64) -> Term {
        match self.lanes {
            0 => self.named((value << (64 - self.bits()) >> (64 - self.bits())).to_string()),
            _ if value == 0 => self.named("zeroinitializer"),
            lanes => self.each(std::iter::repeat_n(value, lanes)),
        }
    }

    /// A vector of integer constants.
    pub fn each(self, values: impl IntoIterator<Item = i64>) -> Term {
        let values: Vec<_> = values.into_iter().map(|value| self.times(0).of(value).to_string()).collect();
        self.times(values.len()).named(format!("<{}>", values.join(",")))
    }
}

impl Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.lanes, self.element) {
            (0, Element::Int(bits)) => write!(out, "i{bits}"),
            (0, Element::Float(16)) => out.write_str("half"),
            (0, Element::Float(32)) => out.write_str("float"),
            (0, Element::Float(_)) => out.write_str("double"),
            (0, Element::Pointer) => out.write_str("ptr"),
            (lanes, _) => write!(out, "<{lanes} x {}>", self.times(0)),
        }
    }
}

/// An operand. It displays with its type.
#[derive(Clone)]
pub struct Term {
    pub ty: Ty,
    pub name: Rc<str>,
}

impl Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.ty, self.name)
    }
}

#[derive(Default)]
pub struct Text {
    /// The instructions since it was last taken.
    pub out: String,
    pub declarations: BTreeSet<String>,
    /// The label of the block being written.
    pub block: String,
    names: usize,
}

/// Alternative ways to a result, of which the first whose condition holds is taken.
#[derive(Default)]
pub struct Paths {
    join: Option<String>,
    results: Vec<(String, Vec<Term>)>,
    /// A path without a condition has been written, so no later one can be reached.
    pub complete: bool,
}

impl Paths {
    pub fn is_empty(&self) -> bool {
        self.results.is_empty()
    }
}

impl Text {
    pub fn line(&mut self, line: fmt::Arguments) {
        writeln!(self.out, "{line}").expect("a string takes any text");
    }

    pub fn fresh(&mut self, ty: Ty) -> Term {
        self.names += 1;
        ty.named(format!("%t{}", self.names))
    }

    pub fn assign(&mut self, ty: Ty, instruction: fmt::Arguments) -> Term {
        let result = self.fresh(ty);
        self.line(format_args!("{} = {instruction}", result.name));
        result
    }

    pub fn label(&mut self) -> String {
        self.names += 1;
        format!("l{}", self.names)
    }

    pub fn begin(&mut self, label: &str) {
        self.line(format_args!("{label}:"));
        self.block = label.into();
    }

    pub fn binary(&mut self, op: &str, a: &Term, b: &Term) -> Term {
        self.assign(a.ty, format_args!("{op} {a}, {}", b.name))
    }

    /// An integer constant of the type, without spelling out its lanes.
    pub fn constant(&mut self, ty: Ty, value: i64) -> Term {
        if value == 0 { ty.of(0) } else { self.splat(&ty.times(0).of(value), ty.lanes) }
    }

    pub fn binary_with(&mut self, op: &str, a: &Term, b: i64) -> Term {
        let b = self.constant(a.ty, b);
        self.binary(op, a, &b)
    }

    /// `op` is `icmp` or `fcmp` with its predicate.
    pub fn compare(&mut self, op: &str, a: &Term, b: &Term) -> Term {
        self.assign(a.ty.as_int(1), format_args!("{op} {a}, {}", b.name))
    }

    pub fn compare_with(&mut self, op: &str, a: &Term, b: i64) -> Term {
        let b = self.constant(a.ty, b);
        self.compare(op, a, &b)
    }

    pub fn select(&mut self, condition: &Term, a: &Term, b: &Term) -> Term {
        self.assign(a.ty, format_args!("select {condition}, {a}, {b}"))
    }

    pub fn cast(&mut self, op: &str, a: &Term, to: Ty) -> Term {
        if a.ty == to { a.clone() } else { self.assign(to, format_args!("{op} {a} to {to}")) }
    }

    /// Zero-extends or truncates.
    pub fn resize(&mut self, a: &Term, bits: u32) -> Term {
        self.cast(if a.ty.bits() < bits { "zext" } else { "trunc" }, a, a.ty.as_int(bits))
    }

    pub fn float(&mut self, a: &Term) -> Term {
        self.cast("bitcast", a, a.ty.as_float(a.ty.bits()))
    }

    pub fn int(&mut self, a: &Term) -> Term {
        self.cast("bitcast", a, a.ty.as_int(a.ty.bits()))
    }

    /// The conjunction of the conditions that are present.
    pub fn all(&mut self, conditions: impl IntoIterator<Item = Option<Term>>) -> Option<Term> {
        conditions.into_iter().flatten().reduce(|a, b| self.binary("and", &a, &b))
    }

    pub fn mask_bits(&mut self, mask: &Term) -> Term {
        self.cast("bitcast", mask, Ty::int(mask.ty.lanes.max(1) as u32, 0))
    }

    pub fn any_lane(&mut self, mask: &Term) -> Term {
        let bits = self.mask_bits(mask);
        self.compare_with("icmp ne", &bits, 0)
    }

    pub fn every_lane(&mut self, mask: &Term) -> Term {
        let bits = self.mask_bits(mask);
        self.compare_with("icmp eq", &bits, -1)
    }

    /// Leaves a vector as it is.
    pub fn splat(&mut self, a: &Term, lanes: usize) -> Term {
        if a.ty.lanes == lanes {
            return a.clone();
        }
        let one = a.ty.times(1);
        let all = a.ty.times(lanes);
        let one = self.assign(one, format_args!("insertelement {one} poison, {a}, i32 0"));
        self.assign(all, format_args!("shufflevector {one}, {} poison, {}", one.ty, I32.times(lanes).of(0)))
    }

    pub fn extract(&mut self, a: &Term, lane: &Term) -> Term {
        if a.ty.lanes == 0 {
            a.clone()
        } else {
            self.assign(a.ty.times(0), format_args!("extractelement {a}, {lane}"))
        }
    }

    /// Picks from the lanes of `a` followed by those of `b`. `None` picks anything.
    pub fn shuffle_two(
        &mut self,
        a: &Term,
        b: &Term,
        picks: impl IntoIterator<Item = Option<usize>>,
    ) -> Term {
        let picks: Vec<_> = picks.into_iter().collect();
        if picks.iter().copied().eq((0..a.ty.lanes).map(Some)) {
            return a.clone();
        }
        let spell = |pick: &Option<usize>| pick.map_or("i32 undef".into(), |lane| format!("i32 {lane}"));
        let lanes = picks.len();
        let picks = picks.iter().map(spell).collect::<Vec<_>>().join(",");
        self.assign(a.ty.times(lanes), format_args!("shufflevector {a}, {b}, <{lanes} x i32> <{picks}>"))
    }

    pub fn shuffle(&mut self, a: &Term, picks: impl IntoIterator<Item = usize>) -> Term {
        self.shuffle_two(a, &a.ty.named("poison"), picks.into_iter().map(Some))
    }

    /// Lengthens a vector with lanes that hold anything.
    pub fn pad(&mut self, a: &Term, lanes: usize) -> Term {
        self.shuffle_two(a, &a.ty.named("poison"), (0..lanes).map(|lane| (lane < a.ty.lanes).then_some(lane)))
    }

    /// Joins vectors of one type.
    pub fn concatenate(&mut self, pieces: &[Term]) -> Term {
        if let [only] = pieces {
            return only.clone();
        }
        let (front, back) = pieces.split_at(pieces.len().div_ceil(2));
        let front = self.concatenate(front);
        let back = self.concatenate(back);
        let padded = self.pad(&back, front.ty.lanes);
        self.shuffle_two(&front, &padded, (0..front.ty.lanes + back.ty.lanes).map(Some))
    }

    /// Calls an intrinsic. `None` stands for `void`.
    pub fn call(&mut self, result: Option<Ty>, name: &str, arguments: &[&Term]) -> Term {
        let list = |spell: fn(&Term) -> String| {
            arguments.iter().map(|term| spell(term)).collect::<Vec<_>>().join(", ")
        };
        let spelled = result.map_or("void".into(), |ty| ty.to_string());
        self.declarations
            .insert(format!("declare {spelled} @llvm.{name}({})\n", list(|term| term.ty.to_string())));
        let call = format_args!("call {spelled} @llvm.{name}({})", list(Term::to_string));
        match result {
            Some(ty) => self.assign(ty, call),
            None => {
                self.line(call);
                I1.of(0)
            }
        }
    }

    /// Calls an intrinsic that is overloaded on its first argument, and returns that type.
    pub fn intrinsic(&mut self, name: &str, arguments: &[&Term]) -> Term {
        let ty = arguments[0].ty;
        self.call(Some(ty), &format!("{name}.{}", ty.suffix()), arguments)
    }

    /// `pointer` plus `index` elements of `1 << scale` bytes. A narrow index is signed.
    pub fn indexed(&mut self, pointer: &Term, index: &Term, scale: u32) -> Term {
        self.assign(
            PTR.times(index.ty.lanes),
            format_args!("getelementptr i{}, {pointer}, {index}", 8 << scale),
        )
    }

    pub fn offset(&mut self, pointer: &Term, bytes: i64) -> Term {
        if bytes == 0 { pointer.clone() } else { self.indexed(pointer, &I64.of(bytes), 0) }
    }

    pub fn load(&mut self, ty: Ty, pointer: &Term, bytes: i64) -> Term {
        let pointer = self.offset(pointer, bytes);
        self.assign(ty, format_args!("load {ty}, {pointer}, align 1"))
    }

    pub fn store(&mut self, value: &Term, pointer: &Term, bytes: i64) {
        let pointer = self.offset(pointer, bytes);
        self.line(format_args!("store {value}, {pointer}, align 1"));
    }

    /// Loads through one pointer or a vector of them. Lanes outside the mask get zero.
    pub fn load_masked(&mut self, ty: Ty, pointer: &Term, mask: &Term) -> Term {
        let kind = if pointer.ty.lanes == 0 { "load" } else { "gather" };
        let name = format!("masked.{kind}.{}.{}", ty.suffix(), pointer.ty.suffix());
        self.call(Some(ty), &name, &[pointer, &I32.of(1), mask, &ty.of(0)])
    }

    pub fn store_masked(&mut self, value: &Term, pointer: &Term, mask: &Term) {
        let kind = if pointer.ty.lanes == 0 { "store" } else { "scatter" };
        let name = format!("masked.{kind}.{}.{}", value.ty.suffix(), pointer.ty.suffix());
        self.call(None, &name, &[value, pointer, &I32.of(1), mask]);
    }

    /// Starts a path, and returns the label at which the next one starts if there is a condition.
    pub fn open_path(&mut self, condition: Option<&Term>, likely: bool) -> Option<String> {
        let condition = condition?;
        let taken = self.label();
        let next = self.label();
        let weights = if likely { ", !prof !0" } else { "" };
        self.line(format_args!("br {condition}, label %{taken}, label %{next}{weights}"));
        self.begin(&taken);
        Some(next)
    }

    pub fn close_path(&mut self, paths: &mut Paths, next: Option<String>, results: Vec<Term>) {
        paths.results.push((self.block.clone(), results));
        paths.complete = next.is_none();
        if next.is_some() || paths.join.is_some() {
            let join = paths.join.get_or_insert_with(|| self.label()).clone();
            self.line(format_args!("br label %{join}"));
            self.begin(&next.unwrap_or(join));
        }
    }

    pub fn merge(&mut self, mut paths: Paths) -> Vec<Term> {
        assert!(paths.complete);
        if paths.join.is_none() {
            return paths.results.remove(0).1;
        }
        let phi = |(index, first): (usize, &Term)| {
            let incoming =
                paths.results.iter().map(|(label, terms)| format!("[{}, %{label}]", terms[index].name));
            self.assign(
                first.ty,
                format_args!("phi {} {}", first.ty, incoming.collect::<Vec<_>>().join(", ")),
            )
        };
        paths.results[0].1.iter().enumerate().map(phi).collect()
    }
}
