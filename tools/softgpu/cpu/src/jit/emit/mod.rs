//! Translates a function to LLVM assembly: a per-lane value is a vector of the wave's length.

mod access;
mod atomic;
mod control;
mod dot;
mod gather;
mod guard;
mod halves;
mod inspect;
mod overwrite;
mod product;
mod pure;
mod scalar;
mod scratch;
mod text;
mod window;

use std::collections::{HashMap, HashSet};
use std::mem::{offset_of, take};

use softgpu_ir::{Binary, BlockId, Convert, Fence, Function, Input, Op, Register, Type, Value, Width};

use super::heat::{self, Heat};
use super::runtime::{Call, ENTRY, Exchange, input_offset, needs_full_fences};
use super::shape::{Levels, SEGMENTS, Shape, Shapes};
use crate::host::Vectors;
use crate::inspect::Descriptions;
use crate::schedule::{Inputs, Pause, Wave};
use crate::unit::Unit;
use text::{I32, I64, PTR, Paths, Term, Text, Ty};

/// The label that an edge comes from, and its arguments as values and as terms.
type Arrival<'a> = (String, &'a [Value], Vec<Term>);

struct Translator<'a> {
    unit: &'a Unit,
    function: &'a Function,
    lanes: usize,
    text: Text,
    shapes: &'a Levels<'a>,
    /// Each value's terms: one, which its halves may follow, or the parts of a load.
    terms: Vec<Vec<Term>>,
    /// The instructions of each value, followed by those of its scalar forms, which are added on demand.
    code: Vec<String>,
    scalars: HashMap<(Value, scalar::Form), Term>,
    phis: Vec<scalar::Phi>,
    /// For each block, the edges that lead to it.
    arrivals: Vec<Vec<Arrival<'a>>>,
    polling: Vec<bool>,
    overwrites: HashSet<Value>,
    descriptions: Descriptions,
    /// How many accesses have been written.
    sites: u32,
    /// The block being written, and its heat.
    block: BlockId,
    heat: Heat,
    /// Whether a release must order earlier stores before later loads, which x86 does not do by itself.
    needs_full_fences: bool,
}

fn pointer(name: &str) -> Term {
    PTR.named(format!("%{name}"))
}

pub fn translate(unit: &Unit) -> String {
    let function = &super::simplified(&unit.function);
    let shapes = Levels::new(function, unit.bounds);
    let mut translator = Translator {
        unit,
        function,
        lanes: function.wave_size.lanes() as usize,
        text: Text::default(),
        shapes: &shapes,
        terms: vec![Vec::new(); function.nodes.len()],
        code: vec![String::new(); function.nodes.len()],
        scalars: HashMap::new(),
        phis: Vec::new(),
        arrivals: vec![Vec::new(); function.blocks.len()],
        polling: crate::waiting::polling_blocks(function),
        overwrites: crate::overwrites::find(function, unit.bounds),
        descriptions: Descriptions::new(function, unit.bounds),
        sites: 0,
        block: BlockId::ENTRY,
        heat: Heat::Hot,
        needs_full_fences: needs_full_fences(function),
    };
    let prologue = translator.prologue();
    let mut terminators = Vec::new();
    for (id, heat) in function.block_ids().zip(heat::of_blocks(function)) {
        translator.text.block = format!("b{}", id.0);
        translator.block = id;
        translator.heat = heat;
        for &value in function[id].parameters.iter().chain(&function[id].body) {
            translator.terms[value.index()] = translator.node(value);
            translator.code[value.index()] = take(&mut translator.text.out);
        }
        translator.terminator(id);
        terminators.push(take(&mut translator.text.out));
    }
    translator.complete_phis();
    translator.epilogue();
    let epilogue = take(&mut translator.text.out);

    let mut module = String::from("target triple = \"x86_64-unknown-linux-gnu\"\n");
    module += "target datalayout = \"e-m:e-i64:64-f80:128-n8:16:32:64-S128\"\n";
    module += &format!(
        "define {{i64, i64}} @{ENTRY}(ptr %wave, ptr %inputs, i64 %image, ptr %serve) #0 {{\n{prologue}"
    );
    for (id, terminator) in function.block_ids().zip(terminators) {
        module += &format!("b{}:\n", id.0);
        let values = function[id].parameters.iter().chain(&function[id].body);
        module.extend(values.map(|value| translator.code[value.index()].as_str()));
        module += &terminator;
    }
    module += &epilogue;
    module += "}\n!0 = !{!\"branch_weights\", i32 2000, i32 1}\n";
    module.extend(translator.text.declarations);
    let (cpu, features) = unit.vectors.llvm_target();
    module +=
        &format!("attributes #0 = {{ nounwind \"target-cpu\"=\"{cpu}\" \"target-features\"=\"{features}\" ");
    // The tuning makes LLVM keep gathers whole, which is far less code.
    module
        + "\"tune-cpu\"=\"icelake-server\" \"prefer-vector-width\"=\"512\" \"min-legal-vector-width\"=\"512\" }\n"
}

impl<'a> Translator<'a> {
    fn prologue(&mut self) -> String {
        self.reserve_matrices();
        let text = &mut self.text;
        text.line(format_args!("%exchange = alloca [{} x i8], align 64", size_of::<Exchange>()));
        let fields = [
            ("kernargs", PTR, "inputs", offset_of!(Inputs, kernargs)),
            ("lds", PTR, "inputs", offset_of!(Inputs, lds)),
            ("lds_size", I32, "inputs", offset_of!(Inputs, lds_size)),
            ("scratch_size", I32, "inputs", offset_of!(Inputs, scratch_size)),
            ("spans", PTR, "inputs", offset_of!(Inputs, spans)),
            ("scratch", PTR, "wave", offset_of!(Wave, scratch)),
            ("registers", PTR, "wave", offset_of!(Wave, registers)),
        ];
        for (name, ty, owner, offset) in fields {
            let field = text.offset(&pointer(owner), offset as i64);
            text.line(format_args!("%{name} = load {ty}, {field}"));
        }
        self.start_time_slice();
        self.reserve_give_ways();
        self.text.line(format_args!("br label %b0"));
        take(&mut self.text.out)
    }

    fn ty(&self, ty: Type) -> Ty {
        Ty::int(ty.width.bits(), if ty.per_lane { self.lanes } else { 0 })
    }

    fn term(&self, value: Value) -> Term {
        self.terms[value.index()][0].clone()
    }

    /// The value in every lane.
    fn wide(&mut self, value: Value) -> Term {
        self.text.splat(&self.term(value), self.lanes)
    }

    fn shapes(&self, level: usize) -> &'a Shapes {
        self.shapes.at(level)
    }

    fn known_lanes(&self, value: Value) -> Option<&'a [u64]> {
        self.shapes(0).get(value).and_then(Shape::known)
    }

    /// Writes one of the ways to a result, unless an earlier one is always taken.
    fn path(
        &mut self,
        paths: &mut Paths,
        condition: Option<Term>,
        likely: bool,
        body: impl FnOnce(&mut Self) -> Vec<Term>,
    ) {
        if !paths.complete {
            let next = self.text.open_path(condition.as_ref(), likely);
            let results = body(self);
            self.text.close_path(paths, next, results);
        }
    }

    fn serve(&mut self, call: Call, integer: &Term) -> Term {
        let call = call.encode();
        let integer = self.text.resize(integer, 64);
        self.text
            .assign(I64, format_args!("call i64 %serve(ptr %wave, i32 {call}, {integer}, ptr %exchange)"))
    }

    /// Where a row of the exchange lies in it.
    fn row(row: usize) -> i64 {
        (offset_of!(Exchange, rows) + row * size_of::<[u64; crate::memory::MAX_LANES]>()) as i64
    }

    /// A pure operation on operands that `operand` supplies.
    fn compute(&mut self, value: Value, mut operand: impl FnMut(&mut Self, Value) -> Term) -> Term {
        let function = self.function;
        let mut op = self.function[value].op;
        let is_plain = |value: Value| match (function.constant(value), function[value].ty.width) {
            (Some(bits), Width::B32) => f32::from_bits(bits as u32).abs() > 0.0,
            (bits, _) => bits.is_some_and(|bits| f64::from_bits(bits).abs() > 0.0),
        };
        let mut second_is_plain = false;
        if let Op::Binary(Binary::FMin | Binary::FMax, a, b) = &mut op {
            (*a, *b) = if is_plain(*a) { (*b, *a) } else { (*a, *b) };
            second_is_plain = is_plain(*b);
        }
        let mut operands = Vec::new();
        op.for_each_operand(|each| operands.push(operand(self, each)));
        let lanes = operands.iter().map(|term| term.ty.lanes).max().unwrap_or(0);
        for term in &mut operands[usize::from(matches!(op, Op::Select(..)))..] {
            *term = self.text.splat(term, lanes);
        }
        self.text.lanewise(op, &operands, second_is_plain)
    }

    fn node(&mut self, value: Value) -> Vec<Term> {
        let op = self.function[value].op;
        let ty = self.ty(self.function[value].ty);
        if let Some(lanes) = self.known_lanes(value).filter(|_| ty.lanes != 0 && op != Op::Parameter) {
            let constant = ty.each(lanes.iter().map(|&bits| bits as i64));
            return vec![self.text.assign(ty, format_args!("bitcast {constant} to {ty}"))];
        }
        let term = match op {
            Op::Constant(bits) => ty.of(bits as i64),
            Op::Undefined => ty.of(0),
            Op::Parameter => return self.parameter(value, ty),
            Op::Input(input) => self.input(input, ty),
            Op::Convert(half @ (Convert::Low | Convert::High), whole)
                if self.terms[whole.index()].len() == 3 =>
            {
                self.terms[whole.index()][if half == Convert::Low { 1 } else { 2 }].clone()
            }
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Fma(..)
            | Op::Compare(..)
            | Op::Select(..)
            | Op::Convert(..)
            | Op::Pack(..) => {
                let whole = self
                    .dot_product(value)
                    .unwrap_or_else(|| self.compute(value, |this, operand| this.term(operand)));
                return [self.text.splat(&whole, ty.lanes)]
                    .into_iter()
                    .chain(self.compute_halves(value).into_iter().flatten())
                    .collect();
            }
            Op::Directed(op, rounding, operands) => {
                for (row, operand) in operands.into_iter().enumerate() {
                    let operand = self.text.splat(&self.term(operand), ty.lanes);
                    let operand = self.text.resize(&operand, 64);
                    self.text.store(&operand, &pointer("exchange"), Self::row(row));
                }
                self.serve(
                    Call::Directed(op, rounding, self.function[value].ty.width),
                    &I64.of(ty.lanes.max(1) as i64),
                );
                let result = self.text.load(ty.as_int(64), &pointer("exchange"), Self::row(0));
                self.text.resize(&result, ty.bits())
            }
            Op::Approximate(..) => unreachable!("the engine does not ask for native floats"),
            Op::Ballot(mask) => {
                let mask = self.wide(mask);
                self.text.mask_bits(&mask)
            }
            Op::LaneBit(bits) => self.text.cast("bitcast", &self.term(bits), ty),
            Op::Any(mask) => self.text.any_lane(&self.term(mask)),
            Op::Shuffle(source, lane) => self.shuffle(source, lane, ty),
            Op::List(..) => return Vec::new(),
            Op::Product(product, list) => return self.product(product, list),
            Op::Part(load, index) => self.terms[load.index()][usize::from(index)].clone(),
            Op::Load { .. } | Op::Store { .. } | Op::Atomic { .. } => {
                if self.overwrites.contains(&value) {
                    self.give_way();
                }
                return self.access(value);
            }
            Op::Clock(clock) => self.serve(Call::Clock(clock), &I64.of(0)),
            Op::Interrupt(message) => self.serve(Call::Interrupt, &self.term(message)),
            Op::Sleep => {
                self.note_instruction(self.function[value].offset);
                self.serve(Call::Pause(Pause::Sleeping), &I64.of(0))
            }
            Op::Probe { probe, lanes, value: shown } => self.probe(value, probe, lanes, shown),
            Op::ReadRegister(register) => {
                self.text.load(ty, &pointer("registers"), 4 * Wave::register_offset(register) as i64)
            }
            Op::WriteRegister(register, from) => {
                let from =
                    if matches!(register, Register::Vector(_)) { self.wide(from) } else { self.term(from) };
                self.text.store(&from, &pointer("registers"), 4 * Wave::register_offset(register) as i64);
                return Vec::new();
            }
            Op::Fence(fence) => {
                let full = fence == Fence::Release && self.needs_full_fences;
                self.text.line(format_args!("fence {}", if full { "seq_cst" } else { "acq_rel" }));
                self.show_fence(fence);
                return Vec::new();
            }
            Op::Barrier => {
                self.note_instruction(self.function[value].offset);
                self.barrier();
                self.renew_give_ways();
                return Vec::new();
            }
        };
        vec![term]
    }

    fn input(&mut self, input: Input, ty: Ty) -> Term {
        match (input, input_offset(input)) {
            (Input::GroupId(0), Some(offset)) if self.unit.independent => {
                let first = self.text.load(ty, &pointer("inputs"), offset as i64);
                let done = self.text.load(ty, &pointer("wave"), offset_of!(Wave, groups_done) as i64);
                self.text.binary("add", &first, &done)
            }
            (_, Some(offset)) => self.text.load(ty, &pointer("inputs"), offset as i64),
            (Input::WaveIndex, _) => self.text.load(ty, &pointer("wave"), offset_of!(Wave, index) as i64),
            (Input::ImageBase, _) => I64.named("%image"),
            (Input::LocalId(axis), _) => {
                self.serve(Call::LocalId(axis), &I64.of(0));
                self.text.load(ty, &pointer("exchange"), Self::row(0))
            }
            (Input::LiveLanes, _) => {
                let bits = self.serve(Call::LiveLanes, &I64.of(0));
                let bits = self.text.resize(&bits, self.lanes as u32);
                self.text.cast("bitcast", &bits, ty)
            }
            _ => unreachable!("the lanes of {input:?} are known"),
        }
    }

    fn shuffle(&mut self, source: Value, lane: Value, ty: Ty) -> Term {
        let source = self.term(source);
        let lanes = self.lanes;
        if source.ty.lanes == 0 {
            return self.text.splat(&source, ty.lanes);
        }
        if let Some(picks) = self.known_lanes(lane).filter(|_| ty.lanes != 0) {
            return self.text.shuffle(&source, picks.iter().map(|&pick| pick as usize % lanes));
        }
        let lane = self.text.binary_with("and", &self.term(lane), lanes as i64 - 1);
        if ty.lanes == 0 {
            return self.text.extract(&source, &lane);
        }
        if self.unit.vectors == Vectors::Avx512 && lanes == 32 {
            let [low, high] = [0..16, 16..32].map(|half| self.text.shuffle(&source, half));
            let halves = [0..16, 16..32].map(|half| {
                let picks = self.text.shuffle(&lane, half);
                self.text.call(Some(low.ty), "x86.avx512.vpermi2var.d.512", &[&low, &picks, &high])
            });
            return self.text.concatenate(&halves);
        }
        self.text.store(&source, &pointer("exchange"), 0);
        let places = self.text.indexed(&pointer("exchange"), &lane, 2);
        let all = self.text.constant(ty.as_int(1), 1);
        self.text.load_masked(ty, &places, &all)
    }
}
