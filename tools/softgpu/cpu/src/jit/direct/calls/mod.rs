//! What compiled code leaves to the engine. A call's inputs and results lie in the frame, one slot for each scalar
//! and for each slice of a word. A result may have the slot of the input that is as far from the end of its list.

mod gather;
mod lanes;
mod products;
mod staged;

use softgpu_ir::{Atomic, Clock, Directed, Element, Fault, Fence, Probe, Rounding, Space, Width, eval};

pub use gather::Gather;
pub use staged::{Expression, Layout, Staged, Term};

use super::frame;
use super::graph::SLICE;
use crate::guard::{self, Span};
use crate::inspect::Description;
use crate::memory::MAX_LANES;
use crate::product::tiles::Tiles;
use crate::product::{Piece, Unpacked};
use crate::schedule::{Pause, Wave, read_clock};

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Load,
    Store,
    Atomic(Atomic),
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub space: Space,
    pub bytes: u8,
    pub action: Action,
    pub instruction: u32,
    /// The [guard](crate::guard)'s number for it.
    pub site: u32,
}

impl Transfer {
    fn parts(&self) -> usize {
        self.bytes.div_ceil(4).into()
    }

    /// The bytes from the first of the guard's spans to its site's.
    pub fn span(&self) -> i32 {
        (guard::slot(self.site, self.action != Action::Load) * size_of::<Span>()) as i32
    }

    /// Tells the wave's routines what they are about to serve.
    fn announce(&self, wave: &Wave) {
        wave.instruction.set(self.instruction);
        wave.site.set(self.site);
    }

    /// For a call that compiled code does not expect: it takes the wave to name the instruction that it last noted.
    fn in_passing(&self, wave: &Wave, serve: impl FnOnce()) {
        let noted = wave.instruction.get();
        self.announce(wave);
        serve();
        wave.instruction.set(noted);
    }
}

#[derive(Clone)]
pub enum Task {
    /// Takes the uniform part of the address, the mask, the words of the offset, and those of the data.
    /// An inspector is shown it first if it has a description.
    Lanes {
        transfer: Transfer,
        offset_words: u8,
        description: Option<Description>,
    },
    /// A uniform load that an inspector is shown. It takes the address and the mask, and gives scalars.
    ShownUniform {
        transfer: Transfer,
        description: Description,
    },
    Staged(Box<Staged>),
    Gather(Gather),
    /// A store whose lanes were not consecutive after all. It takes what `Lanes` does, with two words of offset, and
    /// gives a pointer to the `spare` memory below the frame.
    Scatter {
        transfer: Transfer,
        spare: i32,
    },
    Unpack(Element, Unpacked),
    /// Adds products from the workspace to its inputs, which like its results come tile by tile. The code does this
    /// itself, but like a call it needs all registers.
    Accumulate(Vec<Tiles>),
    /// Takes the source, and then the picks.
    Shuffle,
    /// Takes and gives both halves of each number, whatever its width.
    Directed(Directed, Rounding, Width),
    LocalId(u8),
    LiveLanes,
    Clock(Clock),
    Interrupt,
    Pause {
        why: Pause,
        instruction: u32,
    },
    GiveWay {
        instruction: u32,
    },
    ShowFence(Fence),
    Probe {
        probe: Probe,
        instruction: u32,
    },
    Raise {
        fault: Fault,
        instruction: u32,
    },
}

/// A call in compiled code. Inputs and results are offsets in the frame.
pub struct Site {
    task: Task,
    pub(super) inputs: Box<[i32]>,
    pub(super) results: Box<[i32]>,
}

impl Site {
    pub(super) fn new(task: Task) -> Self {
        Self { task, inputs: Box::default(), results: Box::default() }
    }
}

/// A call in progress. Only [`serve`] makes one, so the site's offsets are slots of the frame.
#[derive(Clone, Copy)]
struct Call<'a> {
    wave: &'a Wave,
    frame: *mut u8,
    site: &'a Site,
}

impl Call<'_> {
    #[inline(always)]
    fn at<T>(self, offset: i32) -> *mut T {
        self.frame.wrapping_offset(offset as isize).cast()
    }

    #[inline(always)]
    fn slices(self) -> usize {
        self.wave.lanes() / SLICE
    }

    #[inline(always)]
    fn scalar(self, input: usize) -> u64 {
        // SAFETY: every slot holds at least eight bytes.
        unsafe { self.at::<u64>(self.site.inputs[input]).read() }
    }

    #[inline(always)]
    fn piece(self, input: usize) -> Piece {
        // SAFETY: the frame goes on for a vector's bytes beyond every slot.
        unsafe { self.at::<Piece>(self.site.inputs[input]).read() }
    }

    /// The lanes of `slices` pieces from input number `first` on.
    #[inline(always)]
    fn word(self, first: usize, slices: std::ops::Range<usize>) -> [u32; MAX_LANES] {
        let mut lanes = [0; MAX_LANES];
        for (index, piece) in lanes.as_chunks_mut().0[slices].iter_mut().enumerate() {
            *piece = self.piece(first + index);
        }
        lanes
    }

    /// Word number `index` of those that start at input number `first`.
    #[inline(always)]
    fn nth_word(self, first: usize, index: usize) -> [u32; MAX_LANES] {
        self.word(first + index * self.slices(), 0..self.slices())
    }

    #[inline(always)]
    fn give_scalar(self, result: usize, bits: u64) {
        // SAFETY: as in `scalar`.
        unsafe { self.at::<u64>(self.site.results[result]).write(bits) }
    }

    #[inline(always)]
    fn give_piece(self, result: usize, piece: Piece) {
        // SAFETY: the task's results are vectors.
        unsafe { self.at::<Piece>(self.site.results[result]).write(piece) }
    }

    /// `words` follow each other without gaps.
    #[inline(always)]
    fn give_words(self, words: &[u32]) {
        for (result, &piece) in words.as_chunks().0[..self.site.results.len()].iter().enumerate() {
            self.give_piece(result, piece);
        }
    }
}

/// # Safety
/// `frame` must be that of the compiled code which holds `site`, and the CPU must have AVX2.
#[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2")]
pub unsafe extern "C" fn serve(wave: &Wave, frame: *mut u8, site: &Site) {
    let call = Call { wave, frame, site };
    match site.task {
        Task::Lanes { ref transfer, offset_words, description: None } => {
            lanes::access(call, transfer, offset_words)
        }
        Task::Staged(ref staged) => staged.perform(call),
        Task::Gather(ref gather) => gather.perform(call),
        Task::Scatter { ref transfer, spare } => {
            transfer.in_passing(wave, || lanes::access(call, transfer, 2));
            call.give_scalar(0, call.at::<u8>(spare) as u64);
        }
        Task::Unpack(element, to) => products::unpack(call, element, to),
        Task::GiveWay { instruction } => {
            // SAFETY: the counter is a word at the frame's start, which no other wave uses.
            let left = unsafe { &mut *call.at::<u32>(frame::GIVES_WAY) };
            if *left > 0 {
                *left -= 1;
                wave.instruction.set(instruction);
                wave.pause(Pause::Overwriting);
            }
        }
        Task::LiveLanes => call.give_scalar(0, wave.live_lanes()),
        _ => serve_rare(call),
    }
}

#[inline(never)]
#[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2")]
fn serve_rare(call: Call) {
    let wave = call.wave;
    let lanes = wave.lanes();
    let mut results = [0; 2 * MAX_LANES];
    match call.site.task {
        Task::Lanes { ref transfer, offset_words, description } => {
            lanes::one_by_one(call, transfer, offset_words, description.as_ref());
        }
        Task::ShownUniform { ref transfer, ref description } => {
            lanes::show_uniform(call, transfer, description)
        }
        Task::Shuffle => {
            let [source, picks] = [0, 1].map(|index| call.nth_word(0, index));
            call.give_words(&picks.map(|pick| source[pick as usize % MAX_LANES]));
        }
        Task::Directed(op, rounding, width) => {
            let halves: [_; 6] = std::array::from_fn(|index| call.nth_word(0, index));
            for lane in 0..lanes {
                let number = |index: usize| {
                    u64::from(halves[2 * index + 1][lane]) << 32 | u64::from(halves[2 * index][lane])
                };
                let result =
                    eval::directed(op, rounding, width, [0, 1, 2].map(|index| number(index) & width.ones()));
                results[lane] = result as u32;
                results[lanes + lane] = (result >> 32) as u32;
            }
            call.give_words(&results);
        }
        Task::LocalId(axis) => {
            wave.local_ids().zip(&mut results).for_each(|(id, result)| *result = id[usize::from(axis)]);
            call.give_words(&results);
        }
        Task::Clock(clock) => call.give_scalar(0, read_clock(clock)),
        Task::Interrupt => wave.interrupt(call.scalar(0) as u32),
        Task::Pause { why, instruction } => {
            wave.instruction.set(instruction);
            wave.pause(why);
        }
        Task::ShowFence(fence) => wave.show_fence(fence),
        Task::Probe { probe, instruction } => {
            wave.instruction.set(instruction);
            let values = call.word(1, 0..call.site.inputs.len() - 1);
            wave.probe(probe, call.scalar(0), &values[..lanes]);
        }
        Task::Raise { fault, instruction } => wave.raise(fault, instruction),
        Task::Accumulate(_) => unreachable!("the code does this itself"),
        Task::Staged(_)
        | Task::Gather(_)
        | Task::Scatter { .. }
        | Task::Unpack(..)
        | Task::GiveWay { .. }
        | Task::LiveLanes => {
            unreachable!("`serve` has these")
        }
    }
}
