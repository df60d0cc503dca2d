//! Memory in rows and slices: allocating, copying and filling it.

use rocclr::graph::CaptureMode;
use rocclr::image::ROW_ALIGNMENT;
use rocclr::memory::Grain;
use rocclr::{Extent, Place};

use super::Completion::{self, Awaited, Queued};
use super::{CopyDescription, fill};
use crate::prelude::*;
use crate::stream::per_thread_twins;

/// The address and the row pitch; both are 0 for an empty box.
fn allocate(hip: &Hip, hipExtent { width, height, depth }: hipExtent) -> Result<(Address, usize)> {
    CaptureMode::check_unsafe_call()?;
    if (Extent { width, height, depth }).is_empty() {
        return Ok((0, 0));
    }
    // Any pitched allocation can back a texture.
    let pitch = width.checked_next_multiple_of(ROW_ALIGNMENT).ok_or(hipErrorInvalidValue)?;
    let size = pitch.saturating_mul(height).saturating_mul(depth);
    Ok((hip.current_device().allocate(size, Grain::Coarse, 0)?.address, pitch))
}

fn allocate_rows(hip: &Hip, out: Out<Address>, pitch: Out<usize>, width: usize, height: usize) -> Result<()> {
    out.required().and(pitch.required())?;
    let (address, row_pitch) = allocate(hip, hipExtent { width, height, depth: 1 })?;
    out.set(address).and(pitch.set(row_pitch))
}

#[entry]
pub fn hipMallocPitch(
    hip: &Hip,
    out: Out<Address>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
) -> Result<()> {
    allocate_rows(hip, out, pitch, width, height)
}

#[entry]
pub fn hipMemAllocPitch(
    hip: &Hip,
    out: Out<Address>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    element_bytes: c_uint,
) -> Result<()> {
    ensure(width != 0 && height != 0 && matches!(element_bytes, 4 | 8 | 16), hipErrorInvalidValue)?;
    allocate_rows(hip, out, pitch, width, height)
}

#[entry]
pub fn hipMalloc3D(hip: &Hip, out: Out<hipPitchedPtr>, extent: hipExtent) -> Result<()> {
    out.required()?;
    let (address, pitch) = allocate(hip, extent)?;
    out.set(hipPitchedPtr { ptr: address as *mut c_void, pitch, xsize: extent.width, ysize: extent.height })
}

/// # Safety
/// As for [`checked_copy`](crate::memory::checked_copy).
unsafe fn copy_rows(
    hip: &Hip,
    to: (Address, usize),
    from: (Address, usize),
    size: [usize; 2],
    kind: hipMemcpyKind,
    stream: StreamHandle,
    completion: Completion,
) -> Result<()> {
    // SAFETY: the caller's contract.
    unsafe { CopyDescription::from_rows(to, from, size, kind)?.submit(hip, stream, completion) }
}

#[entry]
pub fn hipMemcpy2DAsync(
    hip: &Hip,
    to: Address,
    to_pitch: usize,
    from: Address,
    from_pitch: usize,
    width: usize,
    height: usize,
    kind: hipMemcpyKind,
    stream: StreamHandle,
) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy_rows(hip, (to, to_pitch), (from, from_pitch), [width, height], kind, stream, Queued) }
        .recode(hipErrorContextIsDestroyed, hipErrorInvalidValue)
}

#[entry]
pub fn hipMemcpy3DAsync(hip: &Hip, copy: In<hipMemcpy3DParms>, stream: StreamHandle) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { CopyDescription::from_runtime(copy.get()?)?.submit(hip, stream, Queued) }
}

#[entry]
pub fn hipMemcpyParam2D(hip: &Hip, copy: In<hip_Memcpy2D>) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { CopyDescription::from_driver_2d(copy.get()?)?.submit(hip, StreamHandle::NULL, Awaited) }
}

#[entry]
pub fn hipDrvMemcpy2DUnaligned(hip: &Hip, copy: In<hip_Memcpy2D>) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { CopyDescription::from_driver_2d(copy.get()?)?.submit(hip, StreamHandle::NULL, Awaited) }
}

#[entry]
pub fn hipMemcpyParam2DAsync(hip: &Hip, copy: In<hip_Memcpy2D>, stream: StreamHandle) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { CopyDescription::from_driver_2d(copy.get()?)?.submit(hip, stream, Queued) }
}

#[entry]
pub fn hipDrvMemcpy3D(hip: &Hip, copy: In<HIP_MEMCPY3D>) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { CopyDescription::from_driver(copy.get()?)?.submit(hip, StreamHandle::NULL, Awaited) }
}

#[entry]
pub fn hipDrvMemcpy3DAsync(hip: &Hip, copy: In<HIP_MEMCPY3D>, stream: StreamHandle) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { CopyDescription::from_driver(copy.get()?)?.submit(hip, stream, Queued) }
}

fn fill_box(
    hip: &Hip,
    target: hipPitchedPtr,
    value: c_int,
    hipExtent { width, height, depth }: hipExtent,
    stream: StreamHandle,
    completion: Completion,
) -> Result<()> {
    let extent = Extent { width, height, depth };
    let rows = if target.ysize == 0 { height } else { target.ysize };
    ensure(extent.is_empty() || width <= target.pitch && height <= rows, hipErrorInvalidValue)?;
    let address = target.ptr as Address;
    let row_pitch = target.pitch;
    let place = Place { address, row_pitch, slice_pitch: row_pitch.saturating_mul(rows) };
    fill(hip, place, extent, &[value as u8], stream, completion)
}

fn fill_rows(
    hip: &Hip,
    (ptr, pitch): (*mut c_void, usize),
    value: c_int,
    [width, height]: [usize; 2],
    stream: StreamHandle,
    completion: Completion,
) -> Result<()> {
    let target = hipPitchedPtr { ptr, pitch, xsize: width, ysize: height };
    fill_box(hip, target, value, hipExtent { width, height, depth: 1 }, stream, completion)
}

#[entry]
pub fn hipMemset2DAsync(
    hip: &Hip,
    address: *mut c_void,
    pitch: usize,
    value: c_int,
    width: usize,
    height: usize,
    stream: StreamHandle,
) -> Result<()> {
    fill_rows(hip, (address, pitch), value, [width, height], stream, Queued)
}

#[entry]
pub fn hipMemset3DAsync(
    hip: &Hip,
    target: hipPitchedPtr,
    value: c_int,
    extent: hipExtent,
    stream: StreamHandle,
) -> Result<()> {
    fill_box(hip, target, value, extent, stream, Queued)
}

macro_rules! awaited_calls {
    ($($copy_2d:ident, $copy_3d:ident, $fill_2d:ident, $fill_3d:ident: $stream:expr;)*) => {$(
        #[entry]
        pub fn $copy_2d(
            hip: &Hip, to: Address, to_pitch: usize, from: Address, from_pitch: usize, width: usize, height: usize,
            kind: hipMemcpyKind,
        ) -> Result<()> {
            // SAFETY: HIP's contract for the program's pointers.
            unsafe { copy_rows(hip, (to, to_pitch), (from, from_pitch), [width, height], kind, $stream, Awaited) }
        }

        #[entry]
        pub fn $copy_3d(hip: &Hip, copy: In<hipMemcpy3DParms>) -> Result<()> {
            // SAFETY: HIP's contract for the program's pointers.
            unsafe { CopyDescription::from_runtime(copy.get()?)?.submit(hip, $stream, Awaited) }
        }

        #[entry]
        pub fn $fill_2d(hip: &Hip, address: *mut c_void, pitch: usize, value: c_int, width: usize, height: usize) -> Result<()> {
            fill_rows(hip, (address, pitch), value, [width, height], $stream, Awaited)
        }

        #[entry]
        pub fn $fill_3d(hip: &Hip, target: hipPitchedPtr, value: c_int, extent: hipExtent) -> Result<()> {
            fill_box(hip, target, value, extent, $stream, Awaited)
        }
    )*};
}

awaited_calls! {
    hipMemcpy2D, hipMemcpy3D, hipMemset2D, hipMemset3D: StreamHandle::NULL;
    hipMemcpy2D_spt, hipMemcpy3D_spt, hipMemset2D_spt, hipMemset3D_spt: StreamHandle::PER_THREAD;
}

per_thread_twins! {
    hipMemcpy2DAsync_spt = hipMemcpy2DAsync(to: Address, to_pitch: usize, from: Address, from_pitch: usize, width: usize, height: usize, kind: hipMemcpyKind; stream;);
    hipMemcpy3DAsync_spt = hipMemcpy3DAsync(copy: In<hipMemcpy3DParms>; stream;);
    hipMemset2DAsync_spt = hipMemset2DAsync(address: *mut c_void, pitch: usize, value: c_int, width: usize, height: usize; stream;);
    hipMemset3DAsync_spt = hipMemset3DAsync(target: hipPitchedPtr, value: c_int, extent: hipExtent; stream;);
}

/// The addresses say which device each end is on, so the ordinals are only checked.
fn between_peers(hip: &Hip, copy: In<hipMemcpy3DPeerParms>) -> Result<CopyDescription> {
    let &hipMemcpy3DPeerParms {
        srcArray,
        srcPos,
        srcPtr,
        srcDevice,
        dstArray,
        dstPos,
        dstPtr,
        dstDevice,
        extent,
    } = copy.get()?;
    hip.device(srcDevice)?;
    hip.device(dstDevice)?;
    let kind = hipMemcpyDefault;
    CopyDescription::from_runtime(&hipMemcpy3DParms {
        srcArray,
        srcPos,
        srcPtr,
        dstArray,
        dstPos,
        dstPtr,
        extent,
        kind,
    })
}

#[entry]
pub fn hipMemcpy3DPeer(hip: &Hip, copy: In<hipMemcpy3DPeerParms>) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { between_peers(hip, copy)?.submit(hip, StreamHandle::NULL, Awaited) }
}

#[entry]
pub fn hipMemcpy3DPeerAsync(hip: &Hip, copy: In<hipMemcpy3DPeerParms>, stream: StreamHandle) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { between_peers(hip, copy)?.submit(hip, stream, Queued) }
}
