//! The driver's state for this process, and the way from a request to what serves it.

use std::ffi::CString;
use std::fs::File;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, OnceLock};

use libc::{EBADF, EBUSY, EINVAL, ENODEV, ENOTTY, EPERM};
use softgpu_device::topology::{FIRST_GPU_ID, gpu_id};
use softgpu_device::{
    ADDRESS_LIMIT, Bare, Chip, Config, Device, GPU_HZ, gpu_ticks, lock, memory_file, report,
};
use softgpu_engine::{PRIVATE_APERTURE_HIGH, SHARED_APERTURE_HIGH};

use crate::abi::*;
use crate::buffers::Buffers;
use crate::events::Events;
use crate::files::Identity;
use crate::queues::Queues;
use crate::{Result, require};

pub struct Driver {
    pub device: &'static Device,
    pub bare: &'static Bare,
    pub chip: &'static Chip,
    pub product_name: CString,
    config: Config,
    process: u32,
    /// What stands for `/dev/kfd`, and then for each render node.
    pub nodes: Vec<(File, Identity)>,
    pub buffers: Mutex<Buffers>,
    pub events: Events,
    pub queues: Mutex<Queues>,
}

static DRIVER: OnceLock<Option<Driver>> = OnceLock::new();

impl Driver {
    /// Starts the driver at the first call. A forked child has none of its threads, and so cannot use it.
    pub fn get() -> Result<&'static Self> {
        let driver = DRIVER.get_or_init(|| Self::start().map_err(report).ok());
        driver.as_ref().filter(|driver| driver.is_ours()).ok_or(ENODEV)
    }

    pub fn started() -> Option<&'static Self> {
        DRIVER.get()?.as_ref()
    }

    fn is_ours(&self) -> bool {
        self.process == std::process::id()
    }

    fn start() -> Result<Self, String> {
        let mut config = Config::from_environment()?;
        // Packets can then be compared for code that no engine runs.
        if config.engine != "null" {
            config.engine = "cpu".into();
        }
        let (device, bare) = Device::open_bare(&config, |bits| {
            Self::started().inspect(|driver| driver.events.serve_interrupt(bits));
        })?;
        device.on_page_fault(|fault| Self::started().is_some_and(|driver| driver.events.post_fault(fault)));
        let node = |_| {
            let file = memory_file("kfd", 0).ok()?;
            Identity::of_file(&file).map(|identity| (file, identity))
        };
        let nodes =
            (0..=device.gpus).map(node).collect::<Option<_>>().ok_or("cannot make the device nodes")?;
        // SAFETY: a preloaded library is never unloaded.
        unsafe { libc::atexit(write_statistics) };
        let (buffers, events, queues) = Default::default();
        let chip = device.chip;
        let product_name = CString::new(chip.product_name(&device.properties.name)).unwrap_or_default();
        Ok(Self {
            device,
            bare,
            chip,
            product_name,
            config,
            process: std::process::id(),
            nodes,
            buffers,
            events,
            queues,
        })
    }

    /// The place among the nodes of the one that a descriptor stands for.
    pub fn node_of(&self, descriptor: i32) -> Option<usize> {
        let identity = Identity::of(descriptor)?;
        self.nodes.iter().position(|node| node.1 == identity)
    }

    pub fn gpu(&self, id: u32) -> Result<usize> {
        Some(id.wrapping_sub(FIRST_GPU_ID) as usize).filter(|&gpu| gpu < self.device.gpus).ok_or(EINVAL)
    }

    pub fn serve(&'static self, call: &Call) -> Result<()> {
        require(self.is_ours(), EBADF)?;
        match call.request().ok_or(ENOTTY)? {
            // ROCr has its virtual memory calls from 1.15 on.
            request::GET_VERSION if self.device.profile.no_vmm => {
                call.answer(|version| *version = [1u32, 14])
            }
            request::GET_VERSION => call.answer(|version| *version = VERSION),
            request::GET_CLOCK_COUNTERS => call.serve(|it| self.read_clocks(it)),
            request::GET_PROCESS_APERTURES => call.serve(|it| self.list_apertures(it)),
            request::GET_TILE_CONFIG => call.serve(|it: &mut TileConfig| {
                (it.table_sizes, it.address_config) = ([0; 2], self.chip.address_config);
                self.gpu(it.gpu_id).map(drop)
            }),
            request::ACQUIRE_VM => call.serve(|&mut [descriptor, id]: &mut [u32; 2]| {
                require(self.node_of(descriptor as i32) == Some(self.gpu(id)? + 1), EINVAL)
            }),
            request::SET_XNACK_MODE => call.serve(|it| self.set_xnack(it)),
            request::RUNTIME_ENABLE => call.answer(|it: &mut RuntimeEnable| it.capabilities = 0),
            // Engines have no caches, and keep scratch and serve traps by themselves.
            request::SET_MEMORY_POLICY | request::SET_SCRATCH_BACKING_VA | request::SET_TRAP_HANDLER => {
                Ok(())
            }

            request::ALLOCATE => call.serve(|it| self.allocate(it)),
            request::FREE => call.serve(|&mut handle| self.free(handle)),
            request::MAP => call.serve(|it| self.change_mappings(it, Self::map)),
            request::UNMAP => call.serve(|it| self.change_mappings(it, Self::unmap)),
            request::AVAILABLE_MEMORY => call.serve(|it: &mut AvailableMemory| {
                self.gpu(it.gpu_id).map(|gpu| it.bytes = self.available_vram(gpu))
            }),
            request::GET_DMABUF_INFO => call.serve(|it| self.describe_dmabuf(it)),
            request::IMPORT_DMABUF => call.serve(|it: &mut ImportDmabuf| {
                self.import_dmabuf(self.gpu(it.gpu_id)?, it.descriptor, it.address)
                    .map(|(handle, _)| it.handle = handle)
            }),
            request::EXPORT_DMABUF => call.serve(|it| self.export_dmabuf(it)),
            request::IPC_EXPORT => call.serve(|it| self.export_by_name(it)),
            request::IPC_IMPORT => call.serve(|it| self.import_by_name(it)),
            request::SVM => call.serve(|it| self.serve_svm(it, call)),

            request::CREATE_QUEUE => call.serve(|it| self.create_queue(it)),
            request::DESTROY_QUEUE => call.serve(|&mut id| self.destroy_queue(id)),
            request::UPDATE_QUEUE => call.serve(|it| self.update_queue(it)),
            request::SET_CU_MASK => call.serve(|it| self.set_cu_mask(it)),
            request::ALLOCATE_QUEUE_GWS => call.serve(|it| self.allocate_gws(it)),

            request::CREATE_EVENT => call.serve(|it| self.create_event(it)),
            request::DESTROY_EVENT => call.serve(|&mut id| self.events.destroy(id)),
            request::RESET_EVENT => call.serve(|&mut id| self.events.reset(id)),
            // Both follow a change to what the device polls.
            request::SET_EVENT => call.serve(|&mut id| self.events.set(id)).inspect(|()| self.bare.stir()),
            request::WAIT_EVENTS => {
                self.bare.stir();
                call.serve(|it| self.events.wait(it))
            }
            _ => Err(ENOTTY),
        }
    }

    fn read_clocks(&self, clocks: &mut ClockCounters) -> Result<()> {
        const NANOSECOND_HZ: u64 = 1_000_000_000;
        let ticks = gpu_ticks();
        let now = ticks * (NANOSECOND_HZ / GPU_HZ);
        *clocks = ClockCounters { gpu: ticks, cpu: now, system: now, system_hz: NANOSECOND_HZ, ..*clocks };
        self.gpu(clocks.gpu_id).map(drop)
    }

    fn list_apertures(&self, request: &mut GetApertures) -> Result<()> {
        let aperture = |high: u32| [u64::from(high) << 32, u64::from(high) << 32 | u64::from(u32::MAX)];
        let of = |gpu| Apertures {
            lds: aperture(SHARED_APERTURE_HIGH),
            scratch: aperture(PRIVATE_APERTURE_HIGH),
            virtual_memory: [1 << 16, ADDRESS_LIMIT - 1],
            gpu_id: gpu_id(gpu),
        };
        let listed: Vec<_> = (0..self.device.gpus).take(request.count as usize).map(of).collect();
        request.count = if listed.is_empty() { self.device.gpus } else { listed.len() } as u32;
        request.list.write(&listed)
    }

    /// A negative mode asks for the present one.
    fn set_xnack(&self, mode: &mut u32) -> Result<()> {
        if (*mode as i32) < 0 {
            *mode = self.bare.retries_faults.load(SeqCst).into();
            return Ok(());
        }
        require(lock(&self.queues).is_empty(), EBUSY)?;
        require(*mode == 0 || self.chip.is_instinct(), EPERM)?;
        self.bare.retries_faults.store(*mode != 0, SeqCst);
        Ok(())
    }
}

extern "C" fn write_statistics() {
    if let Ok(Driver { device, config: Config { statistics: Some(path), .. }, .. }) = Driver::get() {
        device.write_statistics(path, &[]);
    }
}
