//! Accesses to global memory: their bounds, whether they read what was written, and whether they are ordered.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use softgpu_engine::Access;

use super::blocks::{Block, Memory, Target};
use super::run::{Run, Site, describe, noun};
use super::shadow::{Cell, relative, share_of, words};
use super::{Checker, Kind, Note};
use crate::strict::{Clock, Work};
use crate::{Copy, Device, Lane, lock};

/// The sizes of a judge's caches.
const RECENT_TARGETS: usize = 16;
const ORDERED_SITES: usize = 64;

/// One lane's access.
#[derive(Clone, Copy)]
pub struct Touch<'a> {
    pub site: &'a Site,
    pub site_number: u32,
    pub item: u64,
    pub address: u64,
    /// One bit for each byte from `address` on that matters.
    pub bytes: u64,
    /// Those that a copy writes from uninitialised memory.
    pub undefined: u64,
}

#[derive(Default)]
pub struct Outcome {
    /// It must not be made.
    pub is_refused: bool,
    /// The bytes read that nothing has written.
    pub unwritten: u64,
    pub reaches_host: bool,
}

/// Judges the accesses that one thread makes for a run.
pub struct Judge<'a> {
    pub device: &'a Device,
    pub checker: &'a Checker,
    /// What reads and writes have reached lately.
    recent: [Vec<Target>; 2],
    /// Sites that are known to come before the run, by their low bits.
    ordered: [u32; ORDERED_SITES],
}

/// The mask of the first `count` bytes.
pub fn first(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count.min(64) as u32)
}

impl Touch<'_> {
    /// The first byte that matters, and how many there are up to the last.
    fn span(&self) -> (u64, u32) {
        let skipped = self.bytes.trailing_zeros();
        (self.address.wrapping_add(skipped.into()), 64 - self.bytes.leading_zeros() - skipped)
    }
}

impl<'a> Judge<'a> {
    pub fn new(device: &'a Device, checker: &'a Checker) -> Self {
        Self { device, checker, recent: Default::default(), ordered: [0; _] }
    }

    /// Its place in the recent targets of this kind of access, or else what is wrong.
    fn find(&mut self, gpu: usize, address: u64, write: bool) -> Result<usize, Target> {
        let recent = &mut self.recent[usize::from(write)];
        let holds = |target: &Target| match target {
            Target::Block(block) => block.range.contains(&address) && !block.is_stale.load(Relaxed),
            Target::Foreign(range) => range.contains(&address),
            _ => false,
        };
        if let Some(place) = recent.iter().rposition(holds) {
            return Ok(place);
        }
        match lock(&self.checker.blocks).find(self.device, gpu, address, write) {
            found @ (Target::Block(_) | Target::Foreign(_)) => {
                if recent.len() == RECENT_TARGETS {
                    recent.remove(0);
                }
                recent.push(found);
                Ok(recent.len() - 1)
            }
            problem => Err(problem),
        }
    }

    pub fn touch(&mut self, touch: Touch) -> Outcome {
        let (write, mut left, mut outcome) =
            (touch.site.access != Access::Read, touch.bytes, Outcome::default());
        // An access may run on from one mapping into the next.
        while left != 0 {
            let start = touch.address.wrapping_add(left.trailing_zeros().into());
            let place = match self.find(touch.site.run.gpu, start, write) {
                Ok(place) => place,
                Err(target) => return Outcome { is_refused: self.refuse(touch, target), ..outcome },
            };
            let (end, block) = match &self.recent[usize::from(write)][place] {
                Target::Block(block) => (block.range.end, Some(block)),
                Target::Foreign(range) => (range.end, None),
                _ => break,
            };
            let part = left & first(end - touch.address);
            left &= !part;
            let Some(block) = block else { continue };
            outcome.reaches_host |= matches!(block.memory, Memory::Host | Memory::Mapped);
            let Some(shadow) = block.shadow() else { continue };
            let mut unwritten = 0;
            for (word, bytes) in words(touch.address, part) {
                let cell = Cell::new(touch.site_number, touch.item, bytes);
                let earlier = match write {
                    true => shadow.write(word, cell, share_of(touch.address, word, touch.undefined)),
                    false => [shadow.read(word, cell), Cell::default()],
                };
                unwritten |= relative(touch.address, word, bytes & !earlier[0].initialised());
                for other in earlier.into_iter().filter(|other| other.bytes() & bytes != 0) {
                    // A copy has no accesses of its own size, so it is known by the word.
                    let touch = if touch.site.run.kernel.is_some() {
                        touch
                    } else {
                        Touch { address: word, bytes: bytes.into(), ..touch }
                    };
                    let known = &mut self.ordered[other.site() as usize % ORDERED_SITES];
                    if *known != other.site() && is_ordered(self.device, self.checker, touch, block, other) {
                        *known = other.site();
                    }
                }
            }
            if unwritten != 0 && block.memory == Memory::Device && touch.site.access != Access::Write {
                let untouched =
                    |byte: &u64| unwritten >> byte & 1 != 0 && block.looks_untouched(touch.address + byte);
                outcome.unwritten |= (0..64).filter(untouched).map(|byte| 1 << byte).sum::<u64>();
            }
        }
        outcome
    }

    /// Reports an access that has no right to its address. One to nothing is let through to fault.
    #[cold]
    fn refuse(&self, touch: Touch, target: Target) -> bool {
        let (kind, block, remark) = match &target {
            Target::Freed(block) => (Kind::UseAfterFree, Some(&**block), ""),
            Target::Near(block) => (Kind::OutOfBounds, Some(&**block), ""),
            Target::Closed(block) => {
                (Kind::OutOfBounds, Some(&**block), ", which this GPU has no such access to")
            }
            _ => (Kind::OutOfBounds, None, ", which is not memory that a GPU can reach"),
        };
        report(self.device, self.checker, kind, touch, block, remark, None);
        block.is_some()
    }

    #[cold]
    pub fn report_unwritten(&mut self, touch: Touch) {
        if let Ok(place) = self.find(touch.site.run.gpu, touch.span().0, false)
            && let Target::Block(block) = &self.recent[0][place]
        {
            report(self.device, self.checker, Kind::Uninitialised, touch, Some(block), "", None);
        }
    }
}

/// Whether all that `other`'s site did comes before this run. Otherwise the two race, unless they are meant to.
fn is_ordered(device: &Device, checker: &Checker, touch: Touch, block: &Block, other: Cell) -> bool {
    let (own, Some(earlier)) = (touch.site, checker.site(other.site())) else { return true };
    if own.run.is_after(&earlier.run) {
        return true;
    }
    let is_flag = lock(&checker.flags).contains(&touch.address);
    if (own.synchronises || is_flag) && own.access != Access::Write && earlier.access != Access::Read {
        let news = earlier.run.news();
        lock(&own.run.follows).join(&news);
        return true;
    }
    let both_atomic = own.access == Access::Atomic && earlier.access == Access::Atomic;
    if !(is_flag || own.synchronises || earlier.synchronises || both_atomic) {
        report(device, checker, Kind::StreamRace, touch, Some(block), "", Some((&earlier, other)));
    }
    false
}

#[cold]
fn report(
    device: &Device,
    checker: &Checker,
    kind: Kind,
    touch: Touch,
    block: Option<&Block>,
    remark: &str,
    other: Option<(&Site, Cell)>,
) {
    let Site { run, instruction, access, .. } = touch.site;
    // Either of two racing accesses may come first.
    let partner = other.map_or(0, |(site, _)| site.instruction);
    let places = [partner.min(*instruction), partner.max(*instruction), block.map_or(0, Block::origin)];
    checker.spool.report_once(kind, places, || {
        let (address, bytes) = touch.span();
        let place = block.map_or_else(|| format!("at {address:#x}"), |block| block.place(address));
        let other = other.map(|(site, cell)| {
            let lead = format!("with nothing to order it against {} by", noun(site.access));
            site.run.note(device, checker, &lead, site.instruction, cell.item().into())
        });
        let own = run.note(device, checker, "by", *instruction, touch.item);
        let notes: Vec<Note> =
            [own].into_iter().chain(other).chain(block.into_iter().flat_map(Block::notes)).collect();
        (format!("{} {place}{remark}", describe(*access, bytes)), notes)
    });
}

impl Checker {
    /// An engine has made a copy, which came after the work in `follows`.
    pub fn copied(&self, device: &Device, work: &Arc<Work>, follows: Clock, copy: &Copy) {
        let Some((gpu, _)) = copy.engine.filter(|(_, lane)| *lane != Lane::Migration) else { return };
        let run = Run::new(work.clone(), gpu, None, follows);
        let [reading, writing] = [Access::Read, Access::Write].map(|access| {
            let site = Site { run: run.clone(), instruction: 0, access, synchronises: false };
            (self.number_site(site.clone()), site)
        });
        let ([width, rows, slices], mut judge) = (copy.extent, Judge::new(device, self));
        for (row, slice) in (0..slices).flat_map(|slice| (0..rows).map(move |row| (row, slice))) {
            for done in (0..width).step_by(64) {
                let mut touch = |(site_number, site): &(u32, Site), side: crate::Surface, undefined| {
                    let (address, bytes) = (side.row(row, slice) + done, first(width - done));
                    judge.touch(Touch { site, site_number: *site_number, item: 0, address, bytes, undefined })
                };
                let undefined = touch(&reading, copy.from, 0).unwritten;
                touch(&writing, copy.to, undefined);
            }
        }
    }
}
