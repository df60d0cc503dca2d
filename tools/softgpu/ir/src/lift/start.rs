//! The state in which a wave enters a function, and in which it leaves one.

use code_object::KernelDescriptor;
use softgpu_isa::{EXEC, NULL};

use super::atomic::SETTLED_LANES;
use super::registers::{FIRST_VECTOR, REGISTERS, SCC, State, register_at};
use crate::build::{Builder, Val};
use crate::*;

pub struct Start {
    pub offset: u64,
    pub wave_size: WaveSize,
    pub mode: FloatMode,
    pub vector_count: usize,
    kernel: Option<KernelDescriptor>,
}

/// The registers that are always zero between functions stay out of the register file.
fn is_carried(index: usize) -> bool {
    !(usize::from(SETTLED_LANES)..=usize::from(NULL)).contains(&index)
}

impl Start {
    pub fn new(image: &[u8], entry: Entry) -> Result<Self, LiftError> {
        let at = match entry {
            Entry::Kernel { descriptor } => descriptor,
            Entry::Resume { offset, wave_size, mode } => {
                return Ok(Self { offset, wave_size, mode, vector_count: Register::VECTORS, kernel: None });
            }
        };
        let bytes = image.get(at as usize..).and_then(<[u8]>::first_chunk);
        let kernel = KernelDescriptor::from_bytes(bytes.ok_or(LiftError::OutsideImage { offset: at })?);
        let wave_size = if kernel.wavefront_size32() { WaveSize::W32 } else { WaveSize::W64 };
        let mode = FloatMode::at_start_of(&kernel);
        let vector_count = (((kernel.granulated_vgpr_count() + 1) * 256 / wave_size.lanes()) as usize)
            .min(Register::VECTORS);
        Ok(Self { offset: kernel.entry(at), wave_size, mode, vector_count, kernel: Some(kernel) })
    }

    pub fn state<'b>(&self, ir: &'b Builder, options: Options) -> State<'b> {
        let mut state = State::undefined(ir);
        state.set(SETTLED_LANES.into(), ir.constant(Width::B64, 0));
        let Some(kernel) = &self.kernel else {
            for index in (0..REGISTERS).filter(|&index| is_carried(index)) {
                state.words[index] = ir.add(Op::ReadRegister(register_at(index)));
            }
            state.words[SCC] = state.words[SCC].differs(0);
            return state;
        };
        let group = Group {
            ir,
            lanes: self.wave_size.lanes().into(),
            size: options.group_size.map(|size| size.map(|side| side.max(1).into())),
        };
        set_scalars(&mut state, kernel, &group);
        let dimensions = kernel.vgpr_workitem_id().min(2) as u8;
        let ids = (0..=dimensions).map(|dimension| group.local_id(dimension) << (10 * u64::from(dimension)));
        state.words[FIRST_VECTOR] = ids.fold(ir.word(0), |packed, id| packed | id);
        state.words[usize::from(EXEC) + 1] = ir.word(0);
        state.set(EXEC.into(), group.live_lanes().ballot());
        state
    }
}

fn set_scalars<'b>(state: &mut State<'b>, kernel: &KernelDescriptor, group: &Group<'b>) {
    let ir = group.ir;
    // Scratch is addressed directly, so its buffer descriptor and its set-up pair stay undefined.
    let user = [
        (kernel.sgpr_private_segment_buffer(), None, 4),
        (kernel.sgpr_dispatch_ptr(), Some(Input::PacketAddress), 2),
        (kernel.sgpr_queue_ptr(), Some(Input::QueueAddress), 2),
        (kernel.sgpr_kernarg_segment_ptr(), Some(Input::KernargAddress), 2),
        (kernel.sgpr_dispatch_id(), Some(Input::DispatchId), 2),
        (kernel.sgpr_flat_scratch_init(), None, 2),
        (kernel.sgpr_private_segment_size(), Some(Input::ScratchSize), 1),
    ];
    let mut next = 0;
    for (_, input, words) in user.into_iter().filter(|&(enabled, ..)| enabled) {
        if let Some(input) = input {
            state.set(next, ir.input(input));
        }
        next += words;
    }

    let wave = ir.input(Input::WaveIndex);
    let summary = (wave.equals(0).to_word() << 31) | (wave << 20) | ir.input(Input::WaveCount);
    let [x, y, z] = [0, 1, 2].map(|dimension| ir.input(Input::GroupId(dimension)));
    let wanted = [
        kernel.sgpr_workgroup_id_x(),
        kernel.sgpr_workgroup_id_y(),
        kernel.sgpr_workgroup_id_z(),
        kernel.sgpr_workgroup_info(),
    ];
    let enabled = wanted.into_iter().zip([x, y, z, summary]).filter(|&(enabled, _)| enabled);
    for (index, (_, value)) in (kernel.user_sgpr_count() as usize..).zip(enabled) {
        state.set(index, value);
    }
}

struct Group<'b> {
    ir: &'b Builder,
    lanes: u64,
    size: Option<[u64; 3]>,
}

impl<'b> Group<'b> {
    fn first_item(&self) -> Val<'b> {
        self.ir.input(Input::WaveIndex) * self.lanes
    }

    fn live_lanes(&self) -> Val<'b> {
        match self.size {
            Some([x, y, z]) if (x * y * z).is_multiple_of(self.lanes) => self.ir.truth(true),
            _ => self.ir.input(Input::LiveLanes),
        }
    }

    fn local_id(&self, dimension: u8) -> Val<'b> {
        let Some(size) = self.size else {
            return self.ir.input(Input::LocalId(dimension));
        };
        let (inner, outer) = size.split_at(dimension.into());
        let (stride, side) = (inner.iter().product::<u64>(), outer[0]);
        let id = |item| match divide(item, stride) {
            row if outer[1..] == [1, 1][..outer.len() - 1] => row,
            row if side.is_power_of_two() => row & (side - 1),
            row => row - divide(row, side) * side,
        };
        let lane = self.ir.input(Input::LaneId);
        if side == 1 {
            self.ir.word(0)
        } else if stride.is_multiple_of(self.lanes) {
            id(self.first_item()) & (MAX_GROUP_SIZE - 1)
        } else if stride == 1 && side.is_multiple_of(self.lanes) {
            (id(self.first_item()) & (MAX_GROUP_SIZE - self.lanes)) + lane
        } else {
            id(self.first_item() + lane) & (MAX_GROUP_SIZE - 1)
        }
    }
}

/// Exact for work-item numbers, which are below [`MAX_GROUP_SIZE`].
fn divide(item: Val<'_>, divisor: u64) -> Val<'_> {
    if divisor.is_power_of_two() {
        item >> u64::from(divisor.trailing_zeros())
    } else {
        (item * (1u64 << 21).div_ceil(divisor)) >> 21
    }
}

/// Writes back the registers that differ from what the register file holds.
pub fn save<'b>(ir: &'b Builder, state: &State<'b>) {
    let words: Vec<_> = state
        .words
        .iter()
        .map(|&word| if word.width() == Width::Bool { word.to_word() } else { word })
        .collect();
    for (index, word) in words.into_iter().enumerate() {
        let register = register_at(index);
        if is_carried(index) && word.op() != Op::Undefined && word.op() != Op::ReadRegister(register) {
            ir.add(Op::WriteRegister(register, word.id));
        }
    }
}
