//! A kernel, with all the code that it can jump to.
//!
//! Nothing can be lifted while a kernel runs on the card, so the targets of function pointers and of returns
//! are found beforehand.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use softgpu_engine::{CodeImage, DispatchPacket, Fault, FaultKind};
use softgpu_ir::{
    Binary, Code, Entry, FloatMode, Function, Input, LiftError, Op, Options, Products, Terminator,
};

use crate::bounds::pointer_arguments;
use crate::divergence::{ThreadCode, thread};
use crate::target::Target;

/// The most blocks that one launch can have in each dimension.
pub const MAX_BLOCKS: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// Beyond this the driver would compile for minutes.
const MAX_PIECES: usize = 2048;

/// [`softgpu_ir::lift`], or whatever stands in for it to run IR that no machine code gives.
pub type Lifter = dyn Fn(Code, Entry, Options) -> Result<Function, LiftError> + Send + Sync;

/// Code is compiled for one size of group, which makes ids and bounds constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupShape {
    pub size: [u16; 3],
    pub has_partial_groups: bool,
    /// Whether the grid exceeds [`MAX_BLOCKS`].
    pub needs_several_launches: bool,
}

impl GroupShape {
    pub fn of(packet: &DispatchPacket) -> Self {
        let mut axes = packet.grid_size.into_iter().zip(packet.workgroup_size);
        let has_partial_groups = axes.any(|(grid, group)| grid % u32::from(group) != 0);
        let needs_several_launches =
            packet.group_count().into_iter().zip(MAX_BLOCKS).any(|(count, max)| count > max);
        Self { size: packet.workgroup_size, has_partial_groups, needs_several_launches }
    }

    /// A row of whole groups.
    pub const fn row(size: u16) -> Self {
        Self { size: [size, 1, 1], has_partial_groups: false, needs_several_launches: false }
    }
}

/// The code from the kernel's entry, or from one place that a wave may jump to, up to the next jumps.
pub struct Piece {
    pub code: ThreadCode,
    /// The offset and mode that it was lifted for, unless it is the kernel's entry.
    pub resumes: Option<(u64, FloatMode)>,
    /// The address of its code object, unless that is the kernel's.
    pub foreign_image: Option<u64>,
}

pub struct Program {
    pub shape: GroupShape,
    /// The kernel's entry comes first.
    pub pieces: Vec<Piece>,
    /// The kernarg words that go into addresses, by offset.
    pub pointers: BTreeSet<u32>,
}

fn code_of(image: &CodeImage) -> Code<'_> {
    Code { bytes: &image.bytes, processor: &image.processor }
}

impl Program {
    /// `loaded` is every code object whose functions the kernel might be handed.
    pub fn lift(
        lift: &Lifter,
        image: &CodeImage,
        descriptor: u64,
        shape: GroupShape,
        target: Target,
        loaded: &[Arc<CodeImage>],
    ) -> Result<Self, Fault> {
        let options = Options {
            group_size: (!shape.has_partial_groups).then_some(shape.size),
            native_floats: true,
            products: if target.is_ampere_or_later { Products::ForTensorCores } else { Products::None },
            lazily: false,
            probes: softgpu_ir::Probes::None,
        };
        let kernel = lift(code_of(image), Entry::Kernel { descriptor }, options).map_err(refusal)?;
        let wave_size = kernel.wave_size;
        let mut modes: Vec<FloatMode> = jump_modes(&kernel).collect();
        let mut targets: Vec<(&CodeImage, u64)> = Vec::new();
        if !modes.is_empty() {
            targets
                .extend(code_addresses(&kernel, image).chain(callable(image)).map(|offset| (image, offset)));
            for other in loaded {
                if other.address != image.address && other.processor == image.processor {
                    targets.extend(stored_functions(other).map(|offset| (&**other, offset)));
                }
            }
        }
        let mut program = Self::of(kernel, shape);

        // Each target is lifted once for each float mode that a wave may jump in. Lifting one may find more of both.
        let mut lifted = HashSet::new();
        while let Some((home, offset, mode)) = next_to_lift(&targets, &modes, &lifted) {
            lifted.insert((home.address + offset, mode));
            if lifted.len() > MAX_PIECES {
                let cause =
                    format!("the NVIDIA executor follows function pointers to at most {MAX_PIECES} places");
                return Err(Fault::new(FaultKind::OutOfResources, cause));
            }
            // Most targets are only guesses. A wave that does jump to one that failed is stopped there.
            let Ok(function) = lift(code_of(home), Entry::Resume { offset, wave_size, mode }, options) else {
                continue;
            };
            targets.extend(code_addresses(&function, home).map(|offset| (home, offset)));
            for mode in jump_modes(&function) {
                if !modes.contains(&mode) {
                    modes.push(mode);
                }
            }
            let foreign_image = (home.address != image.address).then_some(home.address);
            program.pieces.push(Piece {
                code: thread(function),
                resumes: Some((offset, mode)),
                foreign_image,
            });
        }
        Ok(program)
    }

    /// A kernel that does not jump.
    pub fn of(kernel: Function, shape: GroupShape) -> Self {
        let code = thread(kernel);
        let pointers = pointer_arguments(&code.function);
        Self { shape, pieces: vec![Piece { code, resumes: None, foreign_image: None }], pointers }
    }

    pub fn jumps(&self) -> bool {
        jump_modes(&self.pieces[0].code.function).next().is_some()
    }
}

/// The first pair of a target and a mode that is not among the `lifted` addresses and modes.
fn next_to_lift<'a>(
    targets: &[(&'a CodeImage, u64)],
    modes: &[FloatMode],
    lifted: &HashSet<(u64, FloatMode)>,
) -> Option<(&'a CodeImage, u64, FloatMode)> {
    for &(image, offset) in targets {
        for &mode in modes {
            if !lifted.contains(&(image.address + offset, mode)) {
                return Some((image, offset, mode));
            }
        }
    }
    None
}

fn refusal(error: LiftError) -> Fault {
    let (offset, detail) = error.into_parts();
    Fault { offset: Some(offset as i64), ..Fault::new(FaultKind::IllegalInstruction, detail) }
}

fn jump_modes(function: &Function) -> impl Iterator<Item = FloatMode> {
    function.blocks.iter().filter_map(|block| match block.terminator {
        Terminator::Jump { mode, .. } => Some(mode),
        _ => None,
    })
}

/// The places in the code whose addresses the function computes: callees, and where calls return to.
fn code_addresses(function: &Function, image: &CodeImage) -> impl Iterator<Item = u64> {
    function
        .body_values()
        .filter_map(|value| match function[value].op {
            Op::Binary(Binary::Add, base, offset) if function[base].op == Op::Input(Input::ImageBase) => {
                function.constant(offset)
            }
            _ => None,
        })
        .filter(|&offset| image.text.iter().any(|text| text.contains(&(offset as usize))))
}

fn callable(image: &CodeImage) -> impl Iterator<Item = u64> {
    image.functions.iter().filter(|function| function.descriptor.is_none()).map(|function| function.offset)
}

/// The functions whose addresses the image's variables hold, which is how they reach other code objects.
pub fn stored_functions(image: &CodeImage) -> impl Iterator<Item = u64> {
    let functions: HashSet<u64> = callable(image).collect();
    let words = if functions.is_empty() { &[] } else { image.bytes.as_chunks().0 };
    words
        .iter()
        .map(|&word| u64::from_le_bytes(word).wrapping_sub(image.address))
        .filter(move |offset| functions.contains(offset))
}
