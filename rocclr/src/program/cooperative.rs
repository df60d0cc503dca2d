//! Launches whose groups wait for one another, and so must all be resident at once.

use std::sync::Arc;

use platform_pal::hsa::{Block, Grain, Packet};

use super::occupancy::Occupancy;
use super::{Arguments, Environment, Geometry, Kernel, Launch, prebuilt};
use crate::device::{Device, Key};
use crate::error::{Error, ErrorKind, Result};
use crate::queue::{self, Point, Timeline};
use crate::sync::{Lazy, Mutex, rank};

/// What the device library's grid sync reads and counts in.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct SyncRecord {
    /// Two words that all the grids count in, or 0 for a grid that is alone.
    shared_counter: usize,
    grid: u32,
    grids: u32,
    items_in_earlier_grids: u64,
    items_in_all_grids: u64,
    counter: [u32; 2],
    groups: u64,
}

/// The arguments of `prepare_grid_sync`.
#[repr(C)]
struct Preparation {
    place: usize,
    record: SyncRecord,
}

/// A device's cooperative launches run one at a time, so one record serves them all.
struct GridSync {
    /// In VRAM. Each group does an atomic there at every sync, which over the bus is slow, and on a link without
    /// atomics may never finish.
    record: Block,
    prepare: Arc<Kernel>,
}

impl GridSync {
    fn of(device: &'static Device) -> Result<&'static Self> {
        static KEY: Key<Lazy<GridSync, { rank::OWN_KERNELS }>> = Key::new();
        device.state(&KEY).get_or_make(|| {
            queue::open_cooperative_ring(device)?;
            let prepare = prebuilt::load(device, &prebuilt::GRID_SYNC)?.kernel("prepare_grid_sync")?;
            let record = device.device_block(size_of::<SyncRecord>(), Grain::Coarse)?;
            Ok(Self { record, prepare })
        })
    }
}

/// As [`Kernel::check`], for a cooperative launch. Returns the number of groups.
pub fn check(kernel: &Kernel, geometry: &Geometry, arguments: Arguments) -> Result<u32> {
    kernel.check(geometry, arguments)?;
    if !kernel.device().info.cooperative {
        return Err(Error::new(ErrorKind::NotSupported, "the device has no cooperative queue"));
    }
    let groups = product([0, 1, 2].map(|axis| geometry.grid[axis].div_ceil(geometry.group[axis])));
    let group_size = product(geometry.group) as u32;
    let limit = Occupancy::of(kernel)?.cooperative_groups(group_size, geometry.dynamic_lds.into());
    if groups > limit.into() {
        let cause = format!("{} cannot have {groups} groups resident, only {limit}", kernel.metadata.name);
        return Err(Error::new(ErrorKind::NotResident, cause));
    }
    Ok(groups as u32)
}

fn product(sizes: [u32; 3]) -> u64 {
    sizes.into_iter().fold(1, |product: u64, size| product.saturating_mul(size.into()))
}

fn count_groups(timeline: Timeline, launch: &Launch) -> Result<u64> {
    let kernel = launch.kernel.resolve_on(timeline)?;
    check(&kernel, &launch.geometry, launch.arguments).map(u64::from)
}

#[cold]
pub(crate) fn launch(timeline: Timeline, launch: &Launch) -> Result<()> {
    let record = SyncRecord { groups: count_groups(timeline, launch)?, ..SyncRecord::default() };
    launch_grid(timeline, launch, record).map(drop)
}

/// Launches grids, each on a device of its own, that can all wait for one another. None starts if one is refused.
pub(crate) fn launch_together(grids: &[(Timeline, &Launch)]) -> Result<()> {
    /// The end of the last such launch on each device.
    static LAST: Key<Mutex<Vec<Point>, { rank::MULTI_GRID }>> = Key::new();

    let mut groups = Vec::new();
    for &(timeline, launch) in grids {
        groups.push(count_groups(timeline, launch)?);
        GridSync::of(timeline.device())?;
    }
    let Some(device) = grids.first().map(|(timeline, _)| timeline.device()) else { return Ok(()) };
    let counter = Arc::new(device.host_block(size_of::<[u32; 2]>(), Grain::Fine)?);
    // SAFETY: the block is new, and holds two words.
    unsafe { (counter.address() as *mut [u32; 2]).write([0; 2]) };
    let mut record = SyncRecord {
        shared_counter: counter.address(),
        grids: grids.len() as u32,
        items_in_all_grids: grids.iter().map(|(_, launch)| product(launch.geometry.grid)).sum(),
        ..SyncRecord::default()
    };
    let mut last = device.runtime().state(&LAST).lock();
    for (&(timeline, launch), groups) in grids.iter().zip(groups) {
        // Two such launches that began in another order on two devices would wait for each other for ever.
        if let Some(position) = last.iter().position(|end| end.device() == timeline.device()) {
            timeline.wait_for(last[position])?;
            last.swap_remove(position);
        }
        last.push(launch_grid(timeline, launch, SyncRecord { groups, ..record })?);
        timeline.keep(counter.clone())?;
        record.grid += 1;
        record.items_in_earlier_grids += product(launch.geometry.grid);
    }
    Ok(())
}

fn launch_grid(timeline: Timeline, launch: &Launch, record: SyncRecord) -> Result<Point> {
    let GridSync { record: place, prepare } = GridSync::of(timeline.device())?;
    let preparation = Preparation { place: place.address(), record };
    launch.encode_with(timeline, |bound, encoder| {
        let (size, alignment) = bound.kernel.kernarg_layout();
        let second_at = size.next_multiple_of(Kernel::MIN_ALIGNMENT);
        let kernargs = encoder.argument_space(second_at + prepare.kernarg_layout().0, alignment)?;
        let environment = Environment { grid_sync: place.address(), ..bound.environment };
        // SAFETY: the space has room for both layouts, and `prepare` takes a `Preparation`. The device keeps its own
        // kernel and the record, the timeline's cache keeps the other kernel, and the arena the arguments.
        unsafe {
            let arguments = Arguments::packed((&raw const preparation).cast());
            let first = prepare.encode(&Geometry::ONE_ITEM, arguments, &environment, kernargs.add(second_at));
            let second = bound.kernel.encode(&launch.geometry, launch.arguments, &environment, kernargs);
            encoder.flush_arguments();
            let ring_arguments = bound.kernel.ring_arguments(kernargs, encoder);
            encoder.dispatch_cooperatively(
                &[Packet::dispatch(&first), Packet::dispatch(&second)],
                ring_arguments,
            )
        }
    })
}
