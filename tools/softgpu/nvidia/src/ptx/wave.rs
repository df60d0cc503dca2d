//! Operations that involve the whole wave, and what a wave is told when it starts.
//!
//! A wave is a warp. In a wave of 64, thread `t` holds lanes `t` and `t + 32`, its two halves.

use softgpu_engine::{DispatchPacket, WALL_CLOCK_HZ};
use softgpu_ir::Width::{B32, B64, Bool};
use softgpu_ir::{Binary, Clock, Input, Op, Value};

use super::arithmetic::{binary, select};
use super::function::Emitter;
use super::support::ask_host;
use super::text::{Guard, Register, define, emit, parameter};
use crate::parameters::state;

pub const WARP: u32 = 32;

impl Emitter<'_> {
    /// `None` if the operation is not one of these.
    pub fn across_lanes(&mut self, value: Value, half: usize) -> Option<Register> {
        Some(match self.function[value].op {
            Op::Input(input) => self.input(input, half),
            Op::Ballot(mask) => {
                let [low, high] = [0, 1].map(|half| self.get(mask, half));
                let low = define!(self.text, B32, "vote.sync.ballot.b32", "{low}, -1");
                if self.halves == 1 {
                    return Some(low);
                }
                let high = define!(self.text, B32, "vote.sync.ballot.b32", "{high}, -1");
                define!(self.text, B64, "mov.b64", "{{{low}, {high}}}")
            }
            Op::LaneBit(bits) => {
                let mut word = self.get(bits, half);
                if word.width == B64 {
                    let shifted = define!(self.text, B64, "shr.u64", "{word}, {}", half as u32 * WARP);
                    word = define!(self.text, B32, "cvt.u32.u64", "{shifted}");
                }
                let own = define!(self.text, B32, "and.b32", "{word}, %own_bit");
                define!(self.text, Bool, "setp.ne.b32", "{own}, 0")
            }
            Op::Any(mask) => self.any(mask),
            Op::Shuffle(source, _) if !self.function[source].ty.per_lane => self.get(source, 0),
            Op::Shuffle(source, lane) => self.shuffle(source, lane, half),
            Op::Clock(Clock::Cycles) => define!(self.text, B64, "mov.u64", "%clock64"),
            Op::Clock(Clock::RealTime) => {
                let nanoseconds = define!(self.text, B64, "mov.u64", "%globaltimer");
                define!(self.text, B64, "div.u64", "{nanoseconds}, {}", 1_000_000_000 / WALL_CLOCK_HZ)
            }
            _ => return None,
        })
    }

    fn shuffle(&mut self, source: Value, lane: Value, half: usize) -> Register {
        let known_half = match self.halves {
            1 => Some(0),
            _ => self.same_in_half(lane, half, |lane| lane / u64::from(WARP)),
        };
        let lane = self.get(lane, half);
        let mut from = |half: u64| {
            let word = self.get(source, half as usize);
            define!(self.text, B32, "shfl.sync.idx.b32", "{word}, {lane}, 31, -1")
        };
        if let Some(half) = known_half {
            return from(half);
        }
        let [low, high] = [0, 1].map(from);
        let is_low = define!(self.text, Bool, "setp.lt.u32", "{lane}, {WARP}");
        select(self.text, is_low, low, high)
    }

    /// What `property` gives for the value, if that is known to be the same in all lanes of this half.
    pub fn same_in_half(&self, value: Value, half: usize, property: impl Fn(u64) -> u64) -> Option<u64> {
        let lanes = self.lane_tables.get(&value)?.chunks(WARP as usize).nth(half)?;
        let first = property(lanes[0]);
        lanes.iter().all(|&bits| property(bits) == first).then_some(first)
    }

    pub fn any(&mut self, mask: Value) -> Register {
        let [low, high] = [0, 1].map(|half| self.get(mask, half));
        let either = if low == high { low } else { binary(self.text, Binary::Or, low, high) };
        define!(self.text, Bool, "vote.sync.any.pred", "{either}, -1")
    }

    /// Brings the warp's threads back in step, and orders their accesses to memory.
    pub fn sync_warp(&mut self) {
        if self.is_converged {
            self.unordered = [false; 2];
            emit!(self.text, "bar.warp.sync -1");
        }
    }

    pub fn sleep(&mut self) {
        emit!(self.text, "nanosleep.u32 40");
        let address = parameter!(self.text, B64, cancelled);
        // Loading that word would double the time of a polling loop, so only every 64th sleep does.
        emit!(self.text, "add.u32 %naps, %naps, 1");
        let phase = define!(self.text, B32, "and.b32", "%naps, 63");
        let is_due = define!(self.text, Bool, "setp.eq.b32", "{phase}, 0");
        let word = define!(self.text, B32, "mov.b32", "0");
        emit!(self.text, "@{is_due} ld.relaxed.gpu.global.b32 {word}, [{address}]");
        let own = define!(self.text, Bool, "setp.ne.b32", "{word}, 0");
        let cancelled = define!(self.text, Bool, "vote.sync.any.pred", "{own}, -1");
        emit!(self.text, "@{cancelled} exit");
    }

    pub fn interrupt(&mut self, message: Value) {
        self.needs.host = true;
        let message = self.get(message, 0);
        let is_first = define!(self.text, Bool, "setp.eq.u32", "%own_bit, 1");
        self.text.out_of_line(Guard(Some(is_first)), |text| {
            let queue = parameter!(text, B64, queue);
            ask_host(text, state::INTERRUPT, queue, message, message);
        });
        self.sync_warp();
    }

    /// Ends the waves that a partial group at the edge of the grid does not have.
    pub fn drop_absent_waves(&mut self) {
        let [index, count] = [Input::WaveIndex, Input::WaveCount].map(|input| self.input(input, 0));
        let is_absent = define!(self.text, Bool, "setp.ge.u32", "{index}, {count}");
        emit!(self.text, "@{is_absent} exit");
    }

    fn input(&mut self, input: Input, half: usize) -> Register {
        let lanes = self.function.wave_size.lanes();
        match input {
            Input::ImageBase => self.image_base(),
            Input::KernargAddress => {
                let packet = self.input(Input::PacketAddress, 0);
                define!(self.text, B64, "add.s64", "{packet}, {}", size_of::<DispatchPacket>())
            }
            Input::PacketAddress => {
                self.needs.device_kernargs = true;
                parameter!(self.text, B64, device_kernargs)
            }
            Input::QueueAddress => parameter!(self.text, B64, queue),
            Input::DispatchId => parameter!(self.text, B64, dispatch_id),
            Input::ScratchSize => parameter!(self.text, B32, packet.private_segment_size),
            Input::GroupId(axis) => {
                let index =
                    define!(self.text, B32, "mov.u32", "%ctaid.{}", ["x", "y", "z"][usize::from(axis)]);
                if !self.shape.needs_several_launches {
                    return index;
                }
                let first = parameter!(self.text, B32, first_group, 4 * usize::from(axis));
                binary(self.text, Binary::Add, first, index)
            }
            Input::WaveIndex => define!(self.text, B32, "shr.u32", "%thread, {}", WARP.ilog2()),
            Input::WaveCount => {
                let items = self.group_items();
                let rounded = define!(self.text, B32, "add.s32", "{items}, {}", lanes - 1);
                define!(self.text, B32, "shr.u32", "{rounded}, {}", lanes.ilog2())
            }
            Input::LaneId => {
                let thread = define!(self.text, B32, "and.b32", "%thread, {}", WARP - 1);
                define!(self.text, B32, "or.b32", "{thread}, {}", half as u32 * WARP)
            }
            Input::LiveLanes => {
                let item = self.item(half);
                let items = self.group_items();
                define!(self.text, Bool, "setp.lt.u32", "{item}, {items}")
            }
            Input::LocalId(axis) => {
                let mut rest = self.item(half);
                for lower in 0..axis {
                    rest = define!(self.text, B32, "div.u32", "{rest}, {}", self.group_extent(lower));
                }
                define!(self.text, B32, "rem.u32", "{rest}, {}", self.group_extent(axis))
            }
        }
    }

    /// The work-item's number in its group.
    fn item(&mut self, half: usize) -> Register {
        let [wave, lane] = [Input::WaveIndex, Input::LaneId].map(|input| self.input(input, half));
        define!(self.text, B32, "mad.lo.s32", "{wave}, {}, {lane}", self.function.wave_size.lanes())
    }

    fn group_items(&mut self) -> Register {
        let [x, y, z] = [0, 1, 2].map(|axis| self.group_extent(axis));
        let area = binary(self.text, Binary::Mul, x, y);
        binary(self.text, Binary::Mul, area, z)
    }

    fn group_extent(&mut self, axis: u8) -> Register {
        let whole = define!(self.text, B32, "mov.u32", "{}", self.shape.size[usize::from(axis)]);
        if !self.shape.has_partial_groups {
            return whole;
        }
        let group = self.input(Input::GroupId(axis), 0);
        let grid = parameter!(self.text, B32, packet.grid_size, 4 * usize::from(axis));
        let before = binary(self.text, Binary::Mul, group, whole);
        let rest = binary(self.text, Binary::Sub, grid, before);
        binary(self.text, Binary::UMin, rest, whole)
    }
}
