//! Turns EXEC handling back into the branches that it was compiled from.
//!
//! The IR runs a whole wave through every block, with idle lanes masked off. On the card that costs a vote at
//! each branch and a select at each write. Wherever it provably changes no result, each thread branches by
//! its own bit instead. It then knows that its bit is set, and the masks and selects fold away.

mod conditions;
mod demand;
mod halves;
mod idle;
mod low_halves;
mod masks;
mod sections;
mod uniform;

use softgpu_ir::formula::{Formula, Formulas};
use softgpu_ir::{BlockId, Function, Node, Op, Space, Terminator, Type, Value, WaveSize, Width};

use self::conditions::{append, gather_votes};
use self::halves::split_pairs;
use self::idle::Skip;
use self::masks::Masks;
pub use self::sections::Section;
use self::uniform::mark_uniform_values;
use crate::graph::{Graph, remove_dead_code};
use crate::matrices::layout::FactorCopies;
use crate::matrices::use_card_layouts;

/// A function as one thread runs it: a branch's condition may differ among the threads of a warp.
pub struct ThreadCode {
    pub function: Function,
    /// Whether the whole warp is in a block whenever any of it is.
    pub converged: Vec<bool>,
    /// In a wave of 64, these hold all the blocks that are not converged.
    pub sections: Vec<Section>,
    /// What the layouts of its products' operands depend on.
    pub copies: FactorCopies,
}

/// Turns a function for a whole wave into one for each thread.
pub fn thread(mut wave: Function) -> ThreadCode {
    split_pairs(&mut wave);
    mark_uniform_values(&mut wave);
    gather_votes(&mut wave);
    remove_dead_code(&mut wave);
    let mut copies = FactorCopies::default();
    if wave.body_values().any(|value| matches!(wave[value].op, Op::Product(..))) {
        // Needless selections would hide where the operands come from.
        wave = Pass::new(&mut wave).fold(&[]);
        copies = use_card_layouts(&mut wave);
    }
    let mut pass = Pass::new(&mut wave);
    let wave = pass.wave;

    let mut refused = vec![false; wave.blocks.len()];
    loop {
        let (mut function, skips) = pass.skip_all_but(&refused);
        let mut converged = vec![true; function.blocks.len()];
        for member in skips.iter().flat_map(|skip| &skip.region) {
            converged[member.index()] = false;
        }
        let rejected = skips_needing_wave(&function, &skips);
        let sections = match wave.wave_size {
            _ if !rejected.is_empty() => Err(rejected),
            WaveSize::W32 => Ok(Vec::new()),
            WaveSize::W64 => sections::find(&function, &skips, &converged),
        };
        match sections {
            Ok(sections) => {
                low_halves::share_low_halves(&mut function);
                sections::separate_lanes(&mut function, &sections);
                return ThreadCode { function, converged, sections, copies };
            }
            // Proofs for inner branches may rest on these, so all is done again.
            Err(blocks) => {
                for block in blocks {
                    refused[block.index()] = true;
                }
            }
        }
    }
}

/// The branches whose regions turn out to need the whole wave.
fn skips_needing_wave(function: &Function, skips: &[Skip]) -> Vec<BlockId> {
    let votes = blocks_with(function, |node| needs_vote(function, node));
    let in_lds = |node: &Node| node.op.access().is_some_and(|access| access.space == Space::Shared);
    let writes = blocks_with(function, |node| in_lds(node) && !matches!(node.op, Op::Load { .. }));
    let reads = blocks_with(function, |node| in_lds(node) && !matches!(node.op, Op::Store { .. }));
    let needs_whole_wave = |skip: &&Skip| {
        let has = |blocks: &[bool]| skip.region.iter().any(|member| blocks[member.index()]);
        // Lanes that talk through LDS count on moving in step, and nothing brings together the threads
        // that part a second time inside a region.
        let is_inner = |other: &Skip| other.block != skip.block && skip.region.contains(&other.block);
        has(&votes) || (has(&writes) && has(&reads) && skips.iter().any(is_inner))
    };
    skips.iter().filter(needs_whole_wave).map(|skip| skip.block).collect()
}

/// Whether an operation involves all lanes, so that the warp must be together for it.
fn needs_wave(node: &Node) -> bool {
    use Op::*;
    matches!(
        node.op,
        Ballot(_) | Shuffle(..) | Product(..) | Fence(_) | Barrier | Sleep | Clock(_) | Interrupt(_)
    )
}

fn needs_vote(function: &Function, node: &Node) -> bool {
    match node.op {
        Op::Load { access, .. } => !node.ty.per_lane && function.constant(access.mask).is_none(),
        op => matches!(op, Op::Any(_)),
    }
}

fn blocks_with(function: &Function, wanted: impl Fn(&Node) -> bool) -> Vec<bool> {
    function.blocks.iter().map(|block| block.body.iter().any(|&value| wanted(&function[value]))).collect()
}

struct Pass<'a> {
    wave: &'a Function,
    graph: Graph,
    /// Of `wave`, so they hold for every lane.
    masks: Masks,
    logic: Formulas,
    /// The constants `false` and `true`.
    truths: [Value; 2],
}

impl<'a> Pass<'a> {
    fn new(wave: &'a mut Function) -> Self {
        let truths = [0, 1].map(|bits| append(wave, BlockId::ENTRY, Op::Constant(bits), Type::BOOL));
        wave[BlockId::ENTRY].body.rotate_right(truths.len());
        let graph = Graph::new(wave);
        let mut logic = Formulas::new();
        let masks = Masks::new(wave, &graph, &mut logic);
        Self { wave, graph, masks, logic, truths }
    }

    /// Takes every skip that can be proved. Each makes more known inside its region, and so may allow others.
    fn skip_all_but(&mut self, refused: &[bool]) -> (Function, Vec<Skip>) {
        let mut skips: Vec<Skip> = Vec::new();
        loop {
            let function = self.fold(&skips);
            let is_wide = function.wave_size == WaveSize::W64;
            let mut needs_wave =
                blocks_with(&function, |node| needs_wave(node) || (is_wide && node.op.has_effect()));
            for (block, needs_wave) in function.blocks.iter().zip(&mut needs_wave) {
                *needs_wave |= matches!(block.terminator, Terminator::Jump { .. });
            }
            let open = function.block_ids().filter(|block| !refused[block.index()]);
            let mut found: Vec<Skip> =
                open.filter_map(|block| Skip::find(&function, block, &needs_wave)).collect();
            if !found.is_empty() {
                let graph = Graph::new(&function);
                let masks = Masks::new(&function, &graph, &mut self.logic);
                found.retain(|skip| skip.is_sound(&function, &graph, &masks, &mut self.logic));
            }
            if found.is_empty() {
                return (function, skips);
            }
            skips.append(&mut found);
        }
    }

    /// Whether the thread's bit of `mask` equals `Any(mask)`: the bit can be clear only for a reason that
    /// all lanes share. Compilers test uniform conditions this way, as `EXEC & condition`.
    fn own_bit_equals_vote(&mut self, own: &Masks, block: BlockId, mask: Value) -> bool {
        let possible = self.logic.exists(self.masks.of(mask), &|atom| self.wave[atom].ty.per_lane);
        let given = self.logic.and(own.within(block), possible);
        self.logic.agree(given, own.of(mask), Formula::TRUE)
    }

    /// The function with `skips` taken thread by thread, less all that this makes needless.
    fn fold(&mut self, skips: &[Skip]) -> Function {
        let mut function = self.wave.clone();
        for skip in skips {
            if let Terminator::Branch { condition, .. } = &mut function[skip.block].terminator
                && let Op::Any(mask) = self.wave[*condition].op
            {
                *condition = mask;
            }
        }
        let own = Masks::new(&function, &self.graph, &mut self.logic);
        let wave = self.wave;
        let mut votes = vec![None; wave.nodes.len()];
        for block in wave.block_ids() {
            for &value in &wave[block].body {
                if let Op::Any(mask) = wave[value].op
                    && self.own_bit_equals_vote(&own, block, mask)
                {
                    votes[value.index()] = Some(mask);
                }
                function[value].op =
                    self.with_simplest_operands(&own, &votes, own.within(block), wave[value].op);
            }
            let mut terminator = function[block].terminator.clone();
            for edge in terminator.edges_mut() {
                let given = own.along(&function, &mut self.logic, block, edge);
                for value in &mut edge.arguments {
                    *value = self.simplest(&own, &votes, given, *value);
                }
            }
            if let Terminator::Branch { condition, .. } = &mut terminator {
                *condition = self.simplest(&own, &votes, own.within(block), *condition);
            }
            function[block].terminator = terminator;
        }
        remove_dead_code(&mut function);
        function
    }

    fn with_simplest_operands(
        &mut self,
        own: &Masks,
        votes: &[Option<Value>],
        mut given: Formula,
        mut op: Op,
    ) -> Op {
        let mask = op.access().map(|access| access.mask);
        op.for_each_operand_mut(|operand| *operand = self.simplest(own, votes, given, *operand));
        // Only lanes under its mask give a memory operation their operands.
        if let Some(mask) = mask {
            given = self.logic.and(given, own.of(mask));
            op.for_each_operand_mut(|operand| {
                if self.wave[*operand].ty.width != Width::Bool && self.wave[*operand].ty.per_lane {
                    *operand = self.simplest(own, votes, given, *operand);
                }
            });
        }
        if let Op::Select(condition, a, b) = &mut op {
            let truth = own.of(*condition);
            for (arm, truth) in [(a, truth), (b, self.logic.not(truth))] {
                let given = self.logic.and(given, truth);
                *arm = self.simplest(own, votes, given, *arm);
            }
        }
        op
    }

    /// The earliest value that equals `value` wherever `given` holds.
    fn simplest(&mut self, own: &Masks, votes: &[Option<Value>], given: Formula, mut value: Value) -> Value {
        loop {
            let node = self.wave[value];
            if node.ty.width == Width::Bool
                && let Some(truth) = self.logic.decide(given, own.of(value))
            {
                return self.truths[usize::from(truth)];
            }
            value = match (node.op, votes[value.index()]) {
                (_, Some(mask)) => mask,
                (Op::Select(condition, a, b), _) => match self.logic.decide(given, own.of(condition)) {
                    Some(true) => a,
                    Some(false) => b,
                    None => return value,
                },
                _ => return value,
            };
        }
    }
}
