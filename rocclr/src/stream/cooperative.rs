//! Launches whose groups wait for one another, and so must all be resident at once.
//!
//! A device has one hardware queue for them. A stream of the runtime's own feeds it, joined on both sides to the
//! stream that asked.

use std::sync::Arc;

use platform_pal::hsa::{Block, Grain};

use super::ring::Lease;
use super::{Stream, StreamOptions};
use crate::occupancy::Occupancy;
use crate::program::{Environment, prebuilt};
use crate::sync::Mutex;
use crate::{Arguments, Command, Device, Error, ErrorKind, Geometry, Kernel, KernelRef, Launch, Result};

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

pub(super) struct CooperativeQueue {
    stream: Stream,
    /// Sets up the global wave sync unit, where grid sync uses it.
    expect_groups: Option<Arc<Kernel>>,
    /// Keeps the waits and the launch of one request together.
    turn: Mutex<()>,
}

impl CooperativeQueue {
    fn of(device: &'static Device) -> Result<&'static Self> {
        device.streams.cooperative.get_or_make(|| {
            let uses_wave_sync = matches!(device.info.version, [9, 0, _] | [10, ..]);
            let load = || prebuilt::load(device, &prebuilt::WAVE_SYNC)?.kernel("expect_groups");
            let expect_groups = uses_wave_sync.then(load).transpose()?;
            let stream = Stream::on(Lease::cooperative(device)?, device, StreamOptions::default())?;
            Ok(Self { stream, expect_groups, turn: Mutex::default() })
        })
    }
}

impl Kernel {
    /// As [`check`](Self::check), for a cooperative launch. Returns the number of groups.
    pub fn check_cooperative(&self, geometry: &Geometry, arguments: Arguments) -> Result<u32> {
        self.check(geometry, arguments)?;
        if !self.device().info.cooperative {
            return Err(Error::new(ErrorKind::NotSupported, "the device has no cooperative queue"));
        }
        let groups = product([0, 1, 2].map(|axis| geometry.grid[axis].div_ceil(geometry.group[axis])));
        let limit = Occupancy::of(self)?
            .cooperative_groups(product(geometry.group) as u32, geometry.dynamic_lds.into());
        if groups > limit.into() {
            let cause = format!("{} cannot have {groups} groups resident, only {limit}", self.metadata.name);
            return Err(Error::new(ErrorKind::NotResident, cause));
        }
        Ok(groups as u32)
    }
}

fn product(sizes: [u32; 3]) -> u64 {
    sizes.into_iter().fold(1, |product: u64, size| product.saturating_mul(size.into()))
}

impl Stream {
    #[cold]
    pub(super) fn launch_cooperatively(self, launch: &Launch) -> Result<()> {
        let kernel = self.resolve(launch.kernel)?;
        let groups = kernel.check_cooperative(&launch.geometry, launch.arguments)?;
        self.launch_grid(&kernel, launch, SyncRecord { groups: groups.into(), ..SyncRecord::default() }, None)
    }

    /// Launches grids, each on a device of its own, that can all wait for one another. None starts if one is refused.
    pub fn launch_together(grids: &[(Self, Launch)]) -> Result<()> {
        let mut checked = Vec::new();
        for (stream, launch) in grids {
            stream.check_not_diverted()?;
            let kernel = stream.resolve(launch.kernel)?;
            checked.push((kernel.check_cooperative(&launch.geometry, launch.arguments)?, kernel));
        }
        let Some((first, _)) = grids.first() else { return Ok(()) };
        let counter = Arc::new(first.device().host_block(size_of::<[u32; 2]>(), Grain::Fine)?);
        // SAFETY: the block is new, and holds two words.
        unsafe { (counter.address() as *mut [u32; 2]).write([0; 2]) };
        let mut record = SyncRecord {
            shared_counter: counter.address(),
            grids: grids.len() as u32,
            items_in_all_grids: grids.iter().map(|(_, launch)| product(launch.geometry.grid)).sum(),
            ..SyncRecord::default()
        };
        for ((stream, launch), (groups, kernel)) in grids.iter().zip(checked) {
            stream.launch_grid(
                &kernel,
                launch,
                SyncRecord { groups: groups.into(), ..record },
                Some(&counter),
            )?;
            record.grid += 1;
            record.items_in_earlier_grids += product(launch.geometry.grid);
        }
        Ok(())
    }

    fn launch_grid(
        self,
        kernel: &Arc<Kernel>,
        launch: &Launch,
        record: SyncRecord,
        counter: Option<&Arc<Block>>,
    ) -> Result<()> {
        let CooperativeQueue { stream, expect_groups, turn } = CooperativeQueue::of(self.device())?;
        let (bound, before) = (stream.bound(KernelRef::Loaded(kernel))?, self.fork()?);
        let _turn = turn.lock();
        stream.submit(Command::Wait(before))?;
        let after = stream.encode(|encoder| {
            // SAFETY: the queue keeps its own kernel and the stream's cache the other. The record is in scratch
            // space, and the counter is kept below.
            unsafe {
                if let Some(expect_groups) = expect_groups {
                    let (one, groups) =
                        (Geometry::new([1; 3], [1; 3]), Arguments::packed((&raw const record.groups).cast()));
                    encoder.launch(expect_groups, &one, groups, &Environment::default(), false)?;
                }
                let place =
                    encoder.scratch(size_of::<SyncRecord>(), Kernel::MIN_ALIGNMENT)?.cast::<SyncRecord>();
                place.write(record);
                let environment = Environment { grid_sync: place as usize, ..bound.environment };
                encoder.launch(kernel, &launch.geometry, launch.arguments, &environment, false)?;
            }
            counter.into_iter().for_each(|counter| encoder.keep(counter.clone()));
            bound.print_after(encoder)?;
            encoder.point()
        })?;
        self.submit(Command::Wait(after))
    }
}
