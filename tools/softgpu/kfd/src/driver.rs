//! The driver's state for this process, and the way from a request to what serves it.

use std::ffi::{CString, c_int};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

use libc::{EBADF, EBUSY, EINVAL, ENODEV, ENOTTY, EPERM};
use softgpu_device::topology::gpu_id;
use softgpu_device::{ADDRESS_LIMIT, Bare, Config, Device, GPU_HZ, gpu_ticks, report};
use softgpu_engine::{PRIVATE_APERTURE_HIGH, SHARED_APERTURE_HIGH};

use crate::abi::{Call, KFD_REQUEST_IPC_EXPORT, KFD_REQUEST_IPC_IMPORT, UserArray};
use crate::buffers::Buffers;
use crate::events::Events;
use crate::gpus::gpu_with_id;
use crate::nodes::{self, Node};
use crate::queues::Queues;
use crate::sys::*;
use crate::{Result, require, svm};

pub struct Driver {
    pub device: &'static Device,
    bare: &'static Bare,
    pub product_name: CString,
    config: Config,
    process: u32,
    /// What stands for `/dev/kfd`, and then for each render node.
    pub nodes: Vec<Node>,
    pub buffers: Buffers,
    events: Arc<Events>,
    queues: Arc<Queues>,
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
        let nodes: Option<_> = (0..=device.gpus).map(|_| Node::new()).collect();
        let nodes = nodes.ok_or("cannot make the device nodes")?;
        // SAFETY: a preloaded library is never unloaded.
        unsafe { libc::atexit(write_statistics) };
        let events = Arc::new(Events::default());
        let queues = Arc::new(Queues::new(device, events.clone()));
        Ok(Self {
            device,
            bare,
            product_name: CString::new(device.chip.product_name(&device.properties.name)).unwrap_or_default(),
            config,
            process: std::process::id(),
            nodes,
            buffers: Buffers::new(device, bare, queues.clone()),
            events,
            queues,
        })
    }

    /// The place among the nodes of the one that a descriptor stands for.
    pub fn node_of(&self, descriptor: c_int) -> Option<usize> {
        nodes::position(&self.nodes, descriptor)
    }

    pub fn serve(&self, call: &Call) -> Result<()> {
        require(self.is_ours(), EBADF)?;
        let Self { device, buffers, events, queues, .. } = self;
        match call.request().ok_or(ENOTTY)? {
            KFD_REQUEST_GET_VERSION => call.answer(|version| *version = self.version()),
            KFD_REQUEST_GET_CLOCK_COUNTERS => call.serve(|request| self.read_clocks(request)),
            KFD_REQUEST_GET_PROCESS_APERTURES_NEW => call.serve(|request| self.list_apertures(request)),
            KFD_REQUEST_GET_TILE_CONFIG => call.serve(|request: &mut kfd_ioctl_get_tile_config_args| {
                request.num_tile_configs = 0;
                request.num_macro_tile_configs = 0;
                request.gb_addr_config = device.chip.address_config;
                gpu_with_id(device, request.gpu_id).map(drop)
            }),
            KFD_REQUEST_ACQUIRE_VM => call.serve(|request: &mut kfd_ioctl_acquire_vm_args| {
                let gpu = gpu_with_id(device, request.gpu_id)?;
                require(self.node_of(request.drm_fd as c_int) == Some(gpu + 1), EINVAL)
            }),
            KFD_REQUEST_SET_XNACK_MODE => call.serve(|request| self.set_xnack(request)),
            KFD_REQUEST_RUNTIME_ENABLE => {
                call.answer(|request: &mut kfd_ioctl_runtime_enable_args| request.capabilities_mask = 0)
            }
            // Engines have no caches, and keep scratch and serve traps by themselves.
            KFD_REQUEST_SET_MEMORY_POLICY
            | KFD_REQUEST_SET_SCRATCH_BACKING_VA
            | KFD_REQUEST_SET_TRAP_HANDLER => Ok(()),

            KFD_REQUEST_ALLOC_MEMORY_OF_GPU => call.serve(|request| buffers.allocate(request)),
            KFD_REQUEST_FREE_MEMORY_OF_GPU => {
                call.serve(|request: &mut kfd_ioctl_free_memory_of_gpu_args| buffers.free(request.handle))
            }
            KFD_REQUEST_MAP_MEMORY_TO_GPU => {
                call.serve(|request| buffers.change_mappings(request, Buffers::map))
            }
            // Its arguments are laid out as those for mapping are.
            KFD_REQUEST_UNMAP_MEMORY_FROM_GPU => {
                call.serve(|request| buffers.change_mappings(request, Buffers::unmap))
            }
            KFD_REQUEST_AVAILABLE_MEMORY => {
                call.serve(|request: &mut kfd_ioctl_get_available_memory_args| {
                    request.available = buffers.available_vram(gpu_with_id(device, request.gpu_id)?);
                    Ok(())
                })
            }
            KFD_REQUEST_GET_DMABUF_INFO => call.serve(|request| buffers.describe_dmabuf(request)),
            KFD_REQUEST_IMPORT_DMABUF => call.serve(|request: &mut kfd_ioctl_import_dmabuf_args| {
                let gpu = gpu_with_id(device, request.gpu_id)?;
                (request.handle, _) =
                    buffers.import_dmabuf(gpu, request.dmabuf_fd as c_int, request.va_addr)?;
                Ok(())
            }),
            KFD_REQUEST_EXPORT_DMABUF => call.serve(|request| buffers.export_dmabuf(request)),
            KFD_REQUEST_IPC_EXPORT => call.serve(|request| buffers.export_by_name(request)),
            KFD_REQUEST_IPC_IMPORT => call.serve(|request| buffers.import_by_name(request)),
            KFD_REQUEST_SVM => call.serve(|request| svm::serve(device, request, call)),

            KFD_REQUEST_CREATE_QUEUE => call.serve(|request| queues.create(request)),
            KFD_REQUEST_DESTROY_QUEUE => call.serve(|request| queues.destroy(request)),
            KFD_REQUEST_UPDATE_QUEUE => call.serve(|request| queues.update(request)),
            KFD_REQUEST_SET_CU_MASK => call.serve(|request| queues.set_cu_mask(request)),
            KFD_REQUEST_ALLOC_QUEUE_GWS => call.serve(|request| queues.allocate_gws(request)),

            KFD_REQUEST_CREATE_EVENT => call.serve(|request| self.create_event(request)),
            KFD_REQUEST_DESTROY_EVENT => {
                call.serve(|request: &mut kfd_ioctl_destroy_event_args| events.destroy(request.event_id))
            }
            KFD_REQUEST_RESET_EVENT => {
                call.serve(|request: &mut kfd_ioctl_reset_event_args| events.reset(request.event_id))
            }
            // Both follow a change to what the device polls.
            KFD_REQUEST_SET_EVENT => {
                call.serve(|request: &mut kfd_ioctl_set_event_args| events.set(request.event_id))?;
                self.bare.stir();
                Ok(())
            }
            KFD_REQUEST_WAIT_EVENTS => {
                self.bare.stir();
                call.serve(|request| events.wait(request))
            }
            _ => Err(ENOTTY),
        }
    }

    /// 1.17 is Linux 6.12's. ROCr has its virtual memory calls from 1.15 on.
    fn version(&self) -> kfd_ioctl_get_version_args {
        let minor_version = if self.device.profile.no_vmm { 14 } else { 17 };
        kfd_ioctl_get_version_args { major_version: 1, minor_version }
    }

    /// With its first event, a process names the buffer that is to hold the mailboxes.
    fn create_event(&self, request: &mut kfd_ioctl_create_event_args) -> Result<()> {
        let page = match request.event_page_offset {
            0 => None,
            handle => Some(self.buffers.map_anywhere(handle)?),
        };
        // SAFETY: it is a new mapping, which nothing removes.
        unsafe { self.events.create(request, page) }
    }

    fn read_clocks(&self, clocks: &mut kfd_ioctl_get_clock_counters_args) -> Result<()> {
        const NANOSECOND_HZ: u64 = 1_000_000_000;
        clocks.gpu_clock_counter = gpu_ticks();
        clocks.cpu_clock_counter = clocks.gpu_clock_counter * (NANOSECOND_HZ / GPU_HZ);
        clocks.system_clock_counter = clocks.cpu_clock_counter;
        clocks.system_clock_freq = NANOSECOND_HZ;
        gpu_with_id(self.device, clocks.gpu_id).map(drop)
    }

    /// With room for none, the request asks how many there are.
    fn list_apertures(&self, request: &mut kfd_ioctl_get_process_apertures_new_args) -> Result<()> {
        let lds_base = u64::from(SHARED_APERTURE_HIGH) << 32;
        let scratch_base = u64::from(PRIVATE_APERTURE_HIGH) << 32;
        let apertures = (0..self.device.gpus).map(|gpu| kfd_process_device_apertures {
            lds_base,
            lds_limit: lds_base | u64::from(u32::MAX),
            scratch_base,
            scratch_limit: scratch_base | u64::from(u32::MAX),
            gpuvm_base: 1 << 16,
            gpuvm_limit: ADDRESS_LIMIT - 1,
            gpu_id: gpu_id(gpu),
            pad: 0,
        });
        let room = request.num_of_nodes;
        // SAFETY: both are the request's.
        unsafe { UserArray::new(request.kfd_process_device_apertures_ptr, room) }?.write(apertures);
        let gpus = self.device.gpus as u32;
        request.num_of_nodes = if room == 0 { gpus } else { gpus.min(room) };
        Ok(())
    }

    /// A negative mode asks for the present one.
    fn set_xnack(&self, request: &mut kfd_ioctl_set_xnack_mode_args) -> Result<()> {
        if request.xnack_enabled < 0 {
            request.xnack_enabled = self.bare.retries_faults.load(SeqCst).into();
            return Ok(());
        }
        let is_enabled = request.xnack_enabled != 0;
        require(self.queues.is_empty(), EBUSY)?;
        require(!is_enabled || self.device.chip.is_instinct(), EPERM)?;
        self.bare.retries_faults.store(is_enabled, SeqCst);
        Ok(())
    }
}

extern "C" fn write_statistics() {
    if let Ok(Driver { device, config: Config { statistics: Some(path), .. }, .. }) = Driver::get() {
        device.write_statistics(path, &[]);
    }
}
