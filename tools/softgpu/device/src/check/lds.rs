//! One group's LDS: what has been written, and which waves have touched each word since the last barrier.
//!
//! A wave's lanes run in step, so its own accesses never race, unless one instruction stores two values to one place.

use softgpu_engine::Access;

use super::shadow::{relative, words};

/// One lane's access.
#[derive(Clone, Copy)]
pub struct Visit {
    pub instruction: u64,
    pub access: Access,
    /// The work-item's number in its group.
    pub item: u16,
    pub wave: u8,
    /// A compare-and-swap, whose loop starts with a plain read.
    pub compares: bool,
    /// An atomic whose result may tell the wave that others are done.
    pub listens: bool,
}

#[derive(Clone, Copy)]
struct Mark {
    visit: Visit,
    /// How many barriers its wave had passed.
    epoch: u32,
    bytes: u8,
}

#[derive(Clone, Copy, Default)]
struct Word {
    write: Option<Mark>,
    atomic: Option<Mark>,
    /// From two different waves, so that one of them is not the next writer.
    reads: [Option<Mark>; 2],
    initialised: u8,
    /// What the lanes of instruction number `stored_by` put there. Memory has it only when they all have been seen.
    stored: [u8; 4],
    stored_by: u32,
}

#[derive(Clone, Copy, Default)]
struct Wave {
    epoch: u32,
    /// One bit for each wave that it has heard from through atomics, in this epoch.
    heard: u32,
}

#[derive(Default)]
pub struct Lds {
    words: Vec<Word>,
    waves: [Wave; 32],
    instructions: u32,
}

#[derive(Default)]
pub struct Outcome {
    pub unwritten: u64,
    pub rival: Option<Visit>,
}

impl Lds {
    pub fn barrier(&mut self, wave: u32) {
        let wave = &mut self.waves[wave as usize];
        *wave = Wave { epoch: wave.epoch + 1, heard: 0 };
    }

    /// The visits that follow are the lanes of one instruction.
    pub fn begin_instruction(&mut self, size: usize) {
        self.instructions += 1;
        self.words.resize(size.div_ceil(4), Word::default());
    }

    /// `bytes` picks among those from `address` on, which lie in `contents`. `data` is what a store writes there.
    pub fn visit(
        &mut self,
        visit: Visit,
        address: u64,
        bytes: u64,
        contents: &[u8],
        data: &[u8; 16],
    ) -> Outcome {
        let (Wave { epoch, heard }, mut outcome) = (self.waves[usize::from(visit.wave)], Outcome::default());
        for (start, bytes) in words(address, bytes) {
            let word = &mut self.words[start as usize / 4];
            let is_recent = |mark: &Mark| mark.epoch == epoch;
            let rivals = |mark: &Mark| {
                let excused = [(visit, mark.visit), (mark.visit, visit)]
                    .iter()
                    .any(|(one, other)| one.compares && other.access == Access::Read);
                let is_stranger = mark.visit.wave != visit.wave && heard >> mark.visit.wave & 1 == 0;
                is_recent(mark) && mark.bytes & bytes != 0 && is_stranger && !excused
            };
            let marked = |earlier: Option<Mark>| {
                let own = earlier.filter(|mark| is_recent(mark) && mark.visit.wave == visit.wave);
                Some(Mark { visit, epoch, bytes: bytes | own.map_or(0, |mark| mark.bytes) })
            };
            let Word { write, atomic, reads: [first, second], initialised, .. } = *word;
            let earlier = match visit.access {
                Access::Read => {
                    let is_taken =
                        first.is_some_and(|mark| is_recent(&mark) && mark.visit.wave != visit.wave);
                    let read = &mut word.reads[usize::from(is_taken)];
                    *read = marked(*read);
                    [write, atomic, None, None]
                }
                Access::Atomic => {
                    if let Some(other) = atomic.filter(|mark| visit.listens && is_recent(mark)) {
                        let other = usize::from(other.visit.wave);
                        self.waves[usize::from(visit.wave)].heard |= 1 << other | self.waves[other].heard;
                    }
                    word.atomic = marked(atomic);
                    [write, first, second, None]
                }
                Access::Write => {
                    let is_again = word.stored_by == self.instructions;
                    let (mut changed, mut clashes) = (false, false);
                    for byte in (0..4).filter(|byte| bytes >> byte & 1 != 0) {
                        let at = start as usize + byte;
                        let new = data[at - address as usize];
                        changed |= new != contents[at] || initialised >> byte & 1 == 0;
                        clashes |= is_again
                            && write.is_some_and(|mark| mark.bytes >> byte & 1 != 0)
                            && word.stored[byte] != new;
                        word.stored[byte] = new;
                    }
                    // Storing what is already there, as when every thread sets a flag, can change no result.
                    if !changed {
                        word.write = write.filter(|mark| !rivals(mark));
                        continue;
                    }
                    outcome.rival = outcome.rival.or(write.filter(|_| clashes).map(|mark| mark.visit));
                    word.write = marked(write.filter(|_| is_again));
                    word.stored_by = self.instructions;
                    [write, atomic, first, second]
                }
            };
            outcome.rival =
                outcome.rival.or(earlier.into_iter().flatten().find(rivals).map(|mark| mark.visit));
            if visit.access != Access::Write {
                outcome.unwritten |= relative(address, start, bytes & !initialised);
            }
            if visit.access != Access::Read {
                word.initialised |= bytes;
            }
        }
        outcome
    }
}
