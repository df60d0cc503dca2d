//! Unpacks the factors of matrix instructions whose types the compiled code does not convert itself.

use softgpu_ir::Element;

use super::Call;
use crate::product::tiles::VECTOR_BYTES;
use crate::product::{self, Unpacked, vector};
use crate::schedule::WORKSPACE_BYTES;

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
