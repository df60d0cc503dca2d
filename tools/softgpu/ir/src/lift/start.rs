//! The state in which a wave enters a function, and in which it leaves one.

use code_object::KernelDescriptor;
use softgpu_isa::{EXEC, FIRST_TEMPORARY, Family, Generation, NULL};

use super::atomic::SETTLED_LANES;
use super::buffer::scratch_descriptor;
use super::memory::kernarg_access;
use super::registers::{FIRST_VECTOR, SCC, State, register_at};
use crate::build::{Builder, Val};
use crate::*;

/// A kernel whose arguments are preloaded starts with this many bytes of code for firmware that cannot do that.
const PRELOAD_FALLBACK_BYTES: u64 = 256;
/// The most registers that firmware fills from the descriptor's choices.
const USER_SGPRS: usize = 32;

pub struct Start {
    pub family: &'static Family,
    pub offset: u64,
    pub wave_size: WaveSize,
    pub mode: FloatMode,
    pub vector_count: usize,
    kernel: Option<KernelDescriptor>,
}

const ORDINARY_VGPRS: usize = softgpu_isa::FIRST_ACCUMULATOR as usize;

/// The registers that are always zero between functions stay out of the register file.
fn is_carried(index: usize) -> bool {
    !(usize::from(SETTLED_LANES)..=usize::from(NULL)).contains(&index)
}

impl Start {
    pub fn new(family: &'static Family, image: &[u8], entry: Entry) -> Result<Self, LiftError> {
        let at = match entry {
            Entry::Kernel { descriptor } => descriptor,
            Entry::Resume { offset, wave_size, mode } => {
                return Ok(Self {
                    family,
                    offset,
                    wave_size,
                    mode,
                    vector_count: ORDINARY_VGPRS,
                    kernel: None,
                });
            }
        };
        let bytes = image.get(at as usize..).and_then(<[u8]>::first_chunk);
        let kernel = KernelDescriptor::from_bytes(bytes.ok_or(LiftError::OutsideImage { offset: at })?);
        let is_narrow = family.has_waves_of_32 && kernel.wavefront_size32();
        let wave_size = if is_narrow { WaveSize::W32 } else { WaveSize::W64 };
        let mode = FloatMode::at_start_of(family, &kernel);
        let vector_count = match family.generation {
            Generation::Gfx9 => (kernel.accum_offset() + 1) * 4,
            _ => (kernel.granulated_vgpr_count() + 1) * 256 / wave_size.lanes(),
        };
        let vector_count = ORDINARY_VGPRS.min(vector_count as usize);
        let preloads = family.preloads_arguments && kernel.kernarg_preload_length() != 0;
        let offset = kernel.entry(at).wrapping_add(if preloads { PRELOAD_FALLBACK_BYTES } else { 0 });
        Ok(Self { family, offset, wave_size, mode, vector_count, kernel: Some(kernel) })
    }

    pub fn is_kernel(&self) -> bool {
        self.kernel.is_some()
    }

    pub fn state<'b>(&self, ir: &'b Builder, options: Options) -> State<'b> {
        let mut state = State::undefined(ir, self.family);
        state.set(SETTLED_LANES.into(), ir.constant(Width::B64, 0));
        let Some(kernel) = &self.kernel else {
            for index in (0..state.words.len()).filter(|&index| is_carried(index)) {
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
        self.set_user_scalars(&mut state, kernel, &group);
        self.set_system_scalars(&mut state, kernel, ir);
        let dimensions = 0..=kernel.vgpr_workitem_id().min(2) as u8;
        if self.family.packs_local_ids {
            let ids = dimensions.map(|dimension| group.local_id(dimension) << (10 * u64::from(dimension)));
            state.words[FIRST_VECTOR] = ids.fold(ir.word(0), |packed, id| packed | id);
        } else {
            for dimension in dimensions {
                state.words[FIRST_VECTOR + usize::from(dimension)] = group.local_id(dimension);
            }
        }
        state.words[usize::from(EXEC) + 1] = ir.word(0);
        state.set(EXEC.into(), group.live_lanes().ballot());
        state
    }

    fn set_user_scalars<'b>(&self, state: &mut State<'b>, kernel: &KernelDescriptor, group: &Group<'b>) {
        let ir = group.ir;
        let mut words = Vec::new();
        if kernel.sgpr_private_segment_buffer() {
            words.extend(scratch_descriptor(self.wave_size).map(|word| ir.word(word)));
        }
        let pairs = [
            (kernel.sgpr_dispatch_ptr(), Some(Input::PacketAddress)),
            (kernel.sgpr_queue_ptr(), Some(Input::QueueAddress)),
            (kernel.sgpr_kernarg_segment_ptr(), Some(Input::KernargAddress)),
            (kernel.sgpr_dispatch_id(), Some(Input::DispatchId)),
            // Executors place scratch themselves, so nothing uses where the kernel thinks that it lies.
            (kernel.sgpr_flat_scratch_init(), None),
        ];
        for (_, input) in pairs.into_iter().filter(|&(enabled, _)| enabled) {
            let pair = input.map_or(ir.undefined(Width::B64), |input| ir.input(input));
            words.extend([pair.low(), pair.high()]);
        }
        if kernel.sgpr_private_segment_size() {
            words.push(ir.input(Input::ScratchSize));
        }
        if self.family.preloads_arguments {
            for step in 0..kernel.kernarg_preload_length() {
                let access = kernarg_access(ir, 4 * (kernel.kernarg_preload_offset() + step) as i32);
                let load = ir.add(Op::Load { access, bytes: 4 });
                words.push(ir.add(Op::Part(load.id, 0)));
            }
        }
        words.truncate(USER_SGPRS);
        state.words[..words.len()].copy_from_slice(&words);
    }

    fn set_system_scalars<'b>(&self, state: &mut State<'b>, kernel: &KernelDescriptor, ir: &'b Builder) {
        let wave = ir.input(Input::WaveIndex);
        let [x, y, z] = [0, 1, 2].map(|dimension| ir.input(Input::GroupId(dimension)));
        if self.family.ids_in_temporaries {
            let temporary = |number: usize| usize::from(FIRST_TEMPORARY) + number;
            // Without z, y has the whole register.
            let upper = if kernel.sgpr_workgroup_id_z() { (y & 0xffff) | (z << 16) } else { y };
            state.set(temporary(7), upper);
            state.set(temporary(8), wave << 25);
            state.set(temporary(9), x);
        }
        let summary = (wave.equals(0).to_word() << 31) | (wave << 20) | ir.input(Input::WaveCount);
        let wanted = [
            (kernel.sgpr_workgroup_id_x(), x),
            (kernel.sgpr_workgroup_id_y(), y),
            (kernel.sgpr_workgroup_id_z(), z),
            (kernel.sgpr_workgroup_info(), summary),
            // The wave's offset in the queue's scratch.
            (kernel.private_segment() && !self.family.architected_scratch, ir.word(0)),
        ];
        let enabled = wanted.into_iter().filter(|&(enabled, _)| enabled);
        for (index, (_, value)) in (kernel.user_sgpr_count() as usize..).zip(enabled) {
            state.set(index, value);
        }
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
        let stride = inner.iter().product::<u64>();
        let side = outer[0];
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
