//! Matrix products, whose factors lie in the group's workspace.

use std::arch::x86_64::__m256i;

use softgpu_ir::Element;

use super::Call;
use crate::product::tiles::{COLUMNS, ROWS, Tiles, VECTOR_BYTES};
use crate::product::{self, Unpacked, vector};
use crate::schedule::WORKSPACE_BYTES;

/// The inputs are the addends and the results the sums, tile by tile.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
pub(super) fn accumulate(call: Call, tiles: &Tiles) {
    let addends = &call.site.inputs.as_chunks::<{ ROWS * COLUMNS }>().0[..tiles.starts.len()];
    let results = &call.site.results.as_chunks::<{ ROWS * COLUMNS }>().0[..tiles.starts.len()];
    // SAFETY: all inputs and results are vectors, and the compiler has kept the factors inside the workspace.
    unsafe {
        tiles.accumulate(
            call.wave.inputs().workspace,
            |tile| addends[tile].map(|slot| call.at::<__m256i>(slot).read()),
            |tile, sums| {
                for (&slot, sum) in results[tile].iter().zip(sums) {
                    call.at::<__m256i>(slot).write(sum);
                }
            },
        );
    }
}

/// The inputs are a factor's pieces, word by word.
#[inline(never)]
#[target_feature(enable = "avx2,fma,f16c")]
pub(super) fn unpack(call: Call, element: Element, to: Unpacked) {
    // SAFETY: the workspace has this size and is aligned, and no other wave runs now.
    let workspace = unsafe {
        std::slice::from_raw_parts_mut(call.wave.inputs().workspace.cast(), WORKSPACE_BYTES / VECTOR_BYTES)
    };
    let sources = (0..call.site.inputs.len()).step_by(to.width);
    product::unpack(
        element,
        sources,
        to.width,
        |input| vector(call.piece(input)),
        &mut workspace[to.start..],
    );
}
