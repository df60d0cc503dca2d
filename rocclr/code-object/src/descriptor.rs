//! The kernel descriptor.

/// The 64 bytes that a dispatch packet's kernel object points to: how the hardware starts the kernel's waves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelDescriptor {
    pub group_segment_fixed_size: u32,
    pub private_segment_fixed_size: u32,
    pub kernarg_size: u32,
    /// From the descriptor's own address to the first instruction.
    pub entry_offset: i64,
    pub compute_pgm_rsrc3: u32,
    pub compute_pgm_rsrc1: u32,
    pub compute_pgm_rsrc2: u32,
    pub kernel_code_properties: u16,
    pub kernarg_preload: u16,
}

/// Rows are `name: word[bit]` for a flag and `name: word[first bit; width]` for a number.
macro_rules! fields {
    ($($(#[$doc:meta])* $name:ident: $word:ident[$shift:literal $(; $width:literal)?],)*) => {
        $(fields!(@one $(#[$doc])* $name $word $shift $($width)?);)*
    };
    (@one $(#[$doc:meta])* $name:ident $word:ident $shift:literal) => {
        $(#[$doc])*
        pub fn $name(&self) -> bool {
            self.$word >> $shift & 1 == 1
        }
    };
    (@one $(#[$doc:meta])* $name:ident $word:ident $shift:literal $width:literal) => {
        $(#[$doc])*
        pub fn $name(&self) -> u32 {
            u32::from(self.$word) >> $shift & ((1 << $width) - 1)
        }
    };
}

impl KernelDescriptor {
    pub const SIZE: usize = 64;

    pub fn from_bytes(bytes: &[u8; Self::SIZE]) -> Self {
        fn at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
            std::array::from_fn(|index| bytes[offset + index])
        }
        Self {
            group_segment_fixed_size: u32::from_le_bytes(at(bytes, 0)),
            private_segment_fixed_size: u32::from_le_bytes(at(bytes, 4)),
            kernarg_size: u32::from_le_bytes(at(bytes, 8)),
            entry_offset: i64::from_le_bytes(at(bytes, 16)),
            compute_pgm_rsrc3: u32::from_le_bytes(at(bytes, 44)),
            compute_pgm_rsrc1: u32::from_le_bytes(at(bytes, 48)),
            compute_pgm_rsrc2: u32::from_le_bytes(at(bytes, 52)),
            kernel_code_properties: u16::from_le_bytes(at(bytes, 56)),
            kernarg_preload: u16::from_le_bytes(at(bytes, 58)),
        }
    }

    /// The first instruction's address, given the descriptor's.
    pub fn entry(&self, descriptor_address: u64) -> u64 {
        descriptor_address.wrapping_add_signed(self.entry_offset)
    }

    pub fn wavefront_size(&self) -> u32 {
        if self.wavefront_size32() { 32 } else { 64 }
    }

    fields! {
        /// Blocks of vector registers, less one. The block size depends on the processor and wave size.
        granulated_vgpr_count: compute_pgm_rsrc1[0; 6],
        granulated_sgpr_count: compute_pgm_rsrc1[6; 4],
        /// The initial low byte of the MODE register: two rounding modes, then two denormal modes.
        float_mode: compute_pgm_rsrc1[12; 8],
        /// Before gfx12.
        dx10_clamp: compute_pgm_rsrc1[21],
        /// Before gfx12.
        ieee_mode: compute_pgm_rsrc1[23],
        fp16_overflow: compute_pgm_rsrc1[26],
        workgroup_processor_mode: compute_pgm_rsrc1[29],

        private_segment: compute_pgm_rsrc2[0],
        /// The work-group ids follow this many scalar registers, which may be more than the enabled ones fill.
        user_sgpr_count: compute_pgm_rsrc2[1; 5],
        sgpr_workgroup_id_x: compute_pgm_rsrc2[7],
        sgpr_workgroup_id_y: compute_pgm_rsrc2[8],
        sgpr_workgroup_id_z: compute_pgm_rsrc2[9],
        sgpr_workgroup_info: compute_pgm_rsrc2[10],
        /// 0 for the x id alone, 1 for x and y, 2 for all three.
        vgpr_workitem_id: compute_pgm_rsrc2[11; 2],

        /// On gfx90a and gfx94x the first accumulation register is vector register 4 * (this + 1).
        accum_offset: compute_pgm_rsrc3[0; 6],

        sgpr_private_segment_buffer: kernel_code_properties[0],
        sgpr_dispatch_ptr: kernel_code_properties[1],
        sgpr_queue_ptr: kernel_code_properties[2],
        sgpr_kernarg_segment_ptr: kernel_code_properties[3],
        sgpr_dispatch_id: kernel_code_properties[4],
        sgpr_flat_scratch_init: kernel_code_properties[5],
        sgpr_private_segment_size: kernel_code_properties[6],
        wavefront_size32: kernel_code_properties[10],
        uses_dynamic_stack: kernel_code_properties[11],

        /// In 4-byte words.
        kernarg_preload_length: kernarg_preload[0; 7],
        /// In 4-byte words.
        kernarg_preload_offset: kernarg_preload[7; 9],
    }
}
