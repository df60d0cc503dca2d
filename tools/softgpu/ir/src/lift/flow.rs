//! Finds the code that a wave can reach, and cuts it into blocks.
//!
//! Calls are inlined by walking the callee once for each chain of callers.

use std::ops::Range;

use rustc_hash::FxHashMap;
use softgpu_isa::{
    Condition, ControlOp, Family, Fields, Instruction, MoveOp, NULL, Operand, Operation, Scalar, ScalarOp,
    Vector, decode,
};

use super::atomic::is_retried;
use super::mode::HardwareField;
use super::targets::{Guess, Guesses};
use crate::{BlockId, Dominators, FloatMode, LiftError};

/// Calls are no longer inlined once a function has this many instructions.
const INLINE_LIMIT: usize = 300_000;
/// Where functions are lifted as they are reached, no call is inlined if all of them would add more instructions.
/// A library's kernel may hold calls to hundreds of functions, of which a launch reaches one.
const LAZY_INLINE_LIMIT: usize = 40_000;
/// How many instructions cost less to run with no lane active than to branch around.
const SHORT_SKIP: usize = 6;
/// `s_trap` with this id is a breakpoint, which does nothing without a debugger.
const DEBUG_TRAP: u16 = 3;

/// An instruction in one calling context, under one mode.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub offset: u64,
    pub mode: FloatMode,
    /// The inlined call that this lies in.
    call: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Next {
    Goto(Site),
    Branch {
        taken: Site,
        not_taken: Site,
    },
    /// A jump that probably leads here.
    Guessed(Site),
    /// A jump out of the function.
    Jump,
    Stop,
}

pub struct Step {
    pub site: Site,
    pub instruction: Instruction,
    pub next: Next,
}

#[derive(Default)]
pub struct Region {
    /// Empty in the entry, before each loop, and where a wrong guess leaves the function.
    pub steps: Range<usize>,
    /// The taken side first.
    pub successors: Vec<BlockId>,
    pub predecessors: Vec<BlockId>,
}

/// Blocks are in reverse post-order, and a loop's header has just one earlier predecessor.
pub struct Flow {
    pub steps: Vec<Step>,
    pub regions: Vec<Region>,
    pub dominators: Dominators,
}

struct Call {
    callee: u64,
    link: Operand,
    resume: Site,
    guesses: Guesses,
}

struct Walker<'a> {
    family: &'a Family,
    image: &'a [u8],
    steps: Vec<Step>,
    seen: FxHashMap<Site, usize>,
    calls: Vec<Call>,
    /// Calls are inlined while there are no more steps than this.
    inline_limit: usize,
}

pub fn discover(
    family: &Family,
    image: &[u8],
    offset: u64,
    mode: FloatMode,
    lazily: bool,
) -> Result<Flow, LiftError> {
    let start = Site { offset, mode, call: None };
    let mut walker = Walker::new(family, image, INLINE_LIMIT);
    if !walker.walk(start, if lazily { LAZY_INLINE_LIMIT } else { usize::MAX })? {
        walker = Walker::new(family, image, 0);
        walker.walk(start, usize::MAX)?;
    }
    let regions = order(walker.cut());
    let dominators =
        Dominators::of_graph(regions.len(), |block| regions[block.index()].successors.iter().copied());
    Ok(Flow { steps: walker.steps, regions, dominators })
}

fn relative(end: u64, words: u16) -> u64 {
    end.wrapping_add_signed(4 * i64::from(words as i16))
}

impl<'a> Walker<'a> {
    fn new(family: &'a Family, image: &'a [u8], inline_limit: usize) -> Self {
        Self { family, image, steps: Vec::new(), seen: FxHashMap::default(), calls: Vec::new(), inline_limit }
    }

    /// Finds all steps, and says so, unless more than `most_inlined` of them lie in callees.
    fn walk(&mut self, start: Site, most_inlined: usize) -> Result<bool, LiftError> {
        let mut pending = vec![(start, Guesses::default())];
        let mut inlined = 0;
        while let Some((site, mut guesses)) = pending.pop() {
            if self.seen.contains_key(&site) {
                continue;
            }
            inlined += usize::from(site.call.is_some());
            if inlined > most_inlined {
                return Ok(false);
            }
            let instruction = self.decode(site.offset)?;
            let next = self.next(site, &instruction, &mut guesses);
            self.seen.insert(site, self.steps.len());
            self.steps.push(Step { site, instruction, next });
            match next {
                Next::Goto(site) | Next::Guessed(site) => pending.push((site, guesses)),
                Next::Branch { taken, not_taken } => {
                    pending.extend([(taken, guesses.clone()), (not_taken, guesses)])
                }
                Next::Jump | Next::Stop => {}
            }
        }
        Ok(true)
    }

    fn decode(&self, offset: u64) -> Result<Instruction, LiftError> {
        let code = self.image.get(offset as usize..).ok_or(LiftError::OutsideImage { offset })?;
        decode(self.family, code)
            .map_err(|error| LiftError::Illegal { offset, instruction: error.to_string() })
    }

    fn next(&mut self, site: Site, instruction: &Instruction, guesses: &mut Guesses) -> Next {
        let after = Site { offset: site.offset + u64::from(instruction.size), ..site };
        let next = match (instruction.opcode.operation, instruction.fields) {
            (Operation::Control(ControlOp::Illegal), _) => Next::Stop,
            (Operation::Control(op), Fields::Control(immediate)) => self.after_control(op, immediate, after),
            (Operation::Scalar(op), Fields::Scalar(fields)) => self.after_scalar(op, fields, after, guesses),
            _ if is_retried(instruction.opcode) => Next::Branch { taken: site, not_taken: after },
            _ => Next::Goto(after),
        };
        guesses.follow(instruction, after.offset, site.mode);
        next
    }

    /// `after` is the instruction that follows in the code.
    fn after_control(&self, op: ControlOp, immediate: u16, after: Site) -> Next {
        let target = Site { offset: relative(after.offset, immediate), ..after };
        let under = |mode| Next::Goto(Site { mode, ..after });
        match op {
            ControlOp::Jump => Next::Goto(target),
            ControlOp::Branch(Condition::ExecEmpty) if self.is_short_skip(after.offset, target.offset) => {
                Next::Goto(after)
            }
            ControlOp::Branch(_) if target != after => Next::Branch { taken: target, not_taken: after },
            ControlOp::End | ControlOp::Halt => Next::Stop,
            ControlOp::Trap if immediate & 0xff != DEBUG_TRAP => Next::Stop,
            ControlOp::SetHalt if immediate & 1 != 0 => Next::Stop,
            ControlOp::RoundMode => under(after.mode.with_rounding(immediate.into())),
            ControlOp::DenormalMode => under(after.mode.with_denormals(immediate.into())),
            ControlOp::IndexingMode => under(after.mode.with_indexing(immediate.into())),
            ControlOp::IndexingOff => under(after.mode.with_indexing(0)),
            _ => Next::Goto(after),
        }
    }

    fn after_scalar(&mut self, op: ScalarOp, fields: Scalar, after: Site, guesses: &mut Guesses) -> Next {
        let Scalar { destination, sources: [source, immediate, _] } = fields;
        match (op, guesses.of(source), immediate) {
            (ScalarOp::SetIndex, _, Operand::Literal(operands)) => {
                Next::Goto(Site { mode: after.mode.with_indexing(operands), ..after })
            }
            (ScalarOp::SetRegister, Some(Guess::Number(bits)), Operand::Literal(immediate))
                if let HardwareField { register: HardwareField::MODE, start, count } =
                    HardwareField::new(immediate) =>
            {
                Next::Goto(Site { mode: after.mode.with(start, count, bits), ..after })
            }
            (ScalarOp::Call, Some(Guess::Number(words)), _) => {
                self.call(relative(after.offset, words as u16), destination, after, guesses)
            }
            (ScalarOp::SwapPc, Some(Guess::Code(callee)), _) => {
                self.call(callee.into(), destination, after, guesses)
            }
            (ScalarOp::SetPc, Some(Guess::Code(offset)), _) if self.decode(offset.into()).is_ok() => {
                Next::Guessed(Site { offset: offset.into(), ..after })
            }
            // A jump through the link register is trusted to be the return: it may have been saved in scratch.
            (ScalarOp::SetPc, ..)
                if let Some(call) = after.call.map(|call| &self.calls[call])
                    && call.link == source =>
            {
                *guesses = call.guesses.clone();
                Next::Goto(Site { mode: after.mode, ..call.resume })
            }
            (ScalarOp::SetPc | ScalarOp::SwapPc, ..) => Next::Jump,
            _ => Next::Goto(after),
        }
    }

    fn call(&mut self, callee: u64, link: Option<u8>, resume: Site, guesses: &mut Guesses) -> Next {
        let mut callers = std::iter::successors(resume.call, |&call| self.calls[call].resume.call);
        let recursive = callers.any(|call| self.calls[call].callee == callee);
        if recursive || self.steps.len() >= self.inline_limit || self.decode(callee).is_err() {
            return Next::Jump;
        }
        let link = link.map_or(Operand::Absent, Operand::Scalar);
        self.calls.push(Call { callee, link, resume, guesses: std::mem::take(guesses) });
        Next::Guessed(Site { offset: callee, mode: resume.mode, call: Some(self.calls.len() - 1) })
    }

    /// Whether a few instructions that change only active lanes lead from `offset` to `target`.
    fn is_short_skip(&self, mut offset: u64, target: u64) -> bool {
        for _ in 0..=SHORT_SKIP {
            if offset == target {
                return true;
            }
            let Ok(instruction) = self.decode(offset) else { break };
            offset += u64::from(instruction.size);
            match (instruction.fields, instruction.opcode.operation) {
                (Fields::Control(words), Operation::Control(ControlOp::Jump)) => {
                    offset = relative(offset, words)
                }
                (_, Operation::Control(ControlOp::Nothing | ControlOp::WaitLoads(_)))
                | (Fields::Dual(..), _) => {}
                (_, Operation::Move(MoveOp::WriteLane)) => break,
                (
                    Fields::Vector(Vector {
                        destination: Operand::Vector(_),
                        mask_destination: None | Some(NULL),
                        ..
                    }),
                    _,
                ) => {}
                _ => break,
            }
        }
        false
    }

    fn successors(&self, step: usize) -> impl Iterator<Item = usize> {
        let sites = match self.steps[step].next {
            Next::Goto(site) | Next::Guessed(site) => [Some(site), None],
            Next::Branch { taken, not_taken } => [Some(taken), Some(not_taken)],
            Next::Jump | Next::Stop => [None, None],
        };
        sites.into_iter().flatten().map(|site| self.seen[&site])
    }

    /// Cuts the steps into regions; the first is the entry.
    fn cut(&self) -> Vec<Region> {
        let mut leads = vec![false; self.steps.len() + 1];
        for (index, step) in self.steps.iter().enumerate() {
            if !matches!(step.next, Next::Goto(_)) || self.successors(index).ne([index + 1]) {
                leads[index + 1] = true;
                self.successors(index).for_each(|successor| leads[successor] = true);
            }
        }
        let bounds: Vec<usize> = (0..leads.len()).filter(|&index| index == 0 || leads[index]).collect();
        let region_at = |step| BlockId(bounds.partition_point(|&start| start <= step) as u32);

        let mut regions = vec![Region { successors: vec![region_at(0)], ..Region::default() }];
        let mut escapes = 0;
        for pair in bounds.windows(2) {
            let mut successors: Vec<_> = self.successors(pair[1] - 1).map(region_at).collect();
            if let Next::Guessed(_) = self.steps[pair[1] - 1].next {
                successors.push(BlockId((bounds.len() + escapes) as u32));
                escapes += 1;
            }
            regions.push(Region { steps: pair[0]..pair[1], successors, predecessors: Vec::new() });
        }
        regions.resize_with(regions.len() + escapes, Region::default);
        regions
    }
}

/// Sorts regions into reverse post-order, and puts an empty one before each loop's header.
fn order(mut regions: Vec<Region>) -> Vec<Region> {
    let mut visited = vec![false; regions.len()];
    let mut sorted = Vec::new();
    let mut stack = vec![(0, 0)];
    while let Some((region, tried)) = stack.pop() {
        visited[region] = true;
        match regions[region].successors.get(tried) {
            Some(next) if visited[next.index()] => stack.push((region, tried + 1)),
            Some(next) => stack.extend([(region, tried + 1), (next.index(), 0)]),
            None => sorted.push(region),
        }
    }
    sorted.reverse();

    let mut rank = vec![0; regions.len()];
    sorted.iter().enumerate().for_each(|(position, &region)| rank[region] = position);
    let mut heads_loop = vec![false; regions.len()];
    for (from, region) in regions.iter().enumerate() {
        region.successors.iter().for_each(|to| heads_loop[to.index()] |= rank[to.index()] <= rank[from]);
    }
    let mut ids = vec![0; regions.len()];
    let mut count = 0;
    for &region in &sorted {
        count += 1 + u32::from(heads_loop[region]);
        ids[region] = count - 1;
    }

    let mut ordered = Vec::new();
    for &from in &sorted {
        if heads_loop[from] {
            ordered.push(Region { successors: vec![BlockId(ids[from])], ..Region::default() });
        }
        let mut region = std::mem::take(&mut regions[from]);
        for to in &mut region.successors {
            *to =
                BlockId(ids[to.index()] - u32::from(heads_loop[to.index()] && rank[to.index()] > rank[from]));
        }
        ordered.push(region);
    }
    for from in 0..ordered.len() {
        for to in ordered[from].successors.clone() {
            ordered[to.index()].predecessors.push(BlockId(from as u32));
        }
    }
    ordered
}
