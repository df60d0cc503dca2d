//! Linear fills.

use rocclr::memory::Grain;
use rocclr::{Command, Extent, Fill, Place};

use super::Completion::{self, Awaited, Queued};
use crate::prelude::*;
use crate::stream::per_thread_twins;

#[inline]
pub(crate) fn fill(
    hip: &Hip,
    place: Place,
    extent: Extent,
    pattern: &[u8],
    stream: StreamHandle,
    completion: Completion,
) -> Result<()> {
    let stream = hip.stream(stream)?;
    if extent.is_empty() {
        return Ok(());
    }
    let fill = Fill::new(place, extent, pattern)?;
    completion.check_capturable(stream)?;
    stream.submit(Command::Fill(&fill))?;
    // AMD's runtime lets the host run on only from the base of ordinary device memory.
    let target = fill.allocation();
    let unseen_by_host =
        !target.is_on_host() && target.grain == Grain::Coarse && target.address == place.address;
    if completion == Awaited && (!unseen_by_host || target.is_synchronous()) {
        stream.synchronize()?;
    }
    Ok(())
}

fn fill_elements(
    hip: &Hip,
    address: Address,
    element: &[u8],
    count: usize,
    stream: StreamHandle,
    completion: Completion,
) -> Result<()> {
    let size = count.checked_mul(element.len()).ok_or(hipErrorInvalidValue)?;
    fill(hip, Place::linear(address), Extent::linear(size), element, stream, completion)
}

macro_rules! fills {
    ($($awaited:ident, $queued:ident: $value:ty as $element:ty;)*) => {$(
        #[entry]
        pub fn $awaited(hip: &Hip, address: Address, value: $value, count: usize) -> Result<()> {
            fill_elements(hip, address, &(value as $element).to_le_bytes(), count, StreamHandle::NULL, Awaited)
        }

        #[entry]
        pub fn $queued(hip: &Hip, address: Address, value: $value, count: usize, stream: StreamHandle) -> Result<()> {
            fill_elements(hip, address, &(value as $element).to_le_bytes(), count, stream, Queued)
        }
    )*};
}

fills! {
    hipMemset, hipMemsetAsync: c_int as u8;
    hipMemsetD8, hipMemsetD8Async: u8 as u8;
    hipMemsetD16, hipMemsetD16Async: u16 as u16;
    hipMemsetD32, hipMemsetD32Async: c_int as u32;
}

#[entry]
pub fn hipMemset_spt(hip: &Hip, address: Address, value: c_int, size: usize) -> Result<()> {
    fill_elements(hip, address, &[value as u8], size, StreamHandle::PER_THREAD, Awaited)
}

per_thread_twins! {
    hipMemsetAsync_spt = hipMemsetAsync(address: Address, value: c_int, size: usize; stream;);
}

fn fill_rows(
    hip: &Hip,
    place: Place,
    element: &[u8],
    [width, height]: [usize; 2],
    stream: StreamHandle,
    completion: Completion,
) -> Result<()> {
    let width = width
        .checked_mul(element.len())
        .filter(|&width| width <= place.row_pitch)
        .ok_or(hipErrorInvalidValue)?;
    fill(hip, place, Extent { width, height, depth: 1 }, element, stream, completion)
}

macro_rules! row_fills {
    ($($awaited:ident, $queued:ident: $element:ty;)*) => {$(
        #[entry]
        pub fn $awaited(hip: &Hip, address: Address, row_pitch: usize, value: $element, width: usize, height: usize) -> Result<()> {
            let place = Place { row_pitch, ..Place::linear(address) };
            fill_rows(hip, place, &value.to_le_bytes(), [width, height], StreamHandle::NULL, Awaited)
        }

        #[entry]
        pub fn $queued(
            hip: &Hip, address: Address, row_pitch: usize, value: $element, width: usize, height: usize, stream: StreamHandle,
        ) -> Result<()> {
            let place = Place { row_pitch, ..Place::linear(address) };
            fill_rows(hip, place, &value.to_le_bytes(), [width, height], stream, Queued)
        }
    )*};
}

row_fills! {
    hipMemsetD2D8, hipMemsetD2D8Async: u8;
    hipMemsetD2D16, hipMemsetD2D16Async: u16;
    hipMemsetD2D32, hipMemsetD2D32Async: u32;
}
