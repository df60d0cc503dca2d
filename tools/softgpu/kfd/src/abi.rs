//! The driver's requests and their arguments, laid out as in Linux's `kfd_ioctl.h`.

use std::ffi::{c_ulong, c_void};
use std::marker::PhantomData;

use crate::{Result, require};

/// The interface's version, as in Linux 6.12.
pub const VERSION: [u32; 2] = [1, 17];

pub mod request {
    pub const GET_VERSION: u8 = 0x01;
    pub const CREATE_QUEUE: u8 = 0x02;
    pub const DESTROY_QUEUE: u8 = 0x03;
    pub const SET_MEMORY_POLICY: u8 = 0x04;
    pub const GET_CLOCK_COUNTERS: u8 = 0x05;
    pub const UPDATE_QUEUE: u8 = 0x07;
    pub const CREATE_EVENT: u8 = 0x08;
    pub const DESTROY_EVENT: u8 = 0x09;
    pub const SET_EVENT: u8 = 0x0a;
    pub const RESET_EVENT: u8 = 0x0b;
    pub const WAIT_EVENTS: u8 = 0x0c;
    pub const SET_SCRATCH_BACKING_VA: u8 = 0x11;
    pub const GET_TILE_CONFIG: u8 = 0x12;
    pub const SET_TRAP_HANDLER: u8 = 0x13;
    pub const GET_PROCESS_APERTURES: u8 = 0x14;
    pub const ACQUIRE_VM: u8 = 0x15;
    pub const ALLOCATE: u8 = 0x16;
    pub const FREE: u8 = 0x17;
    pub const MAP: u8 = 0x18;
    pub const UNMAP: u8 = 0x19;
    pub const SET_CU_MASK: u8 = 0x1a;
    pub const GET_DMABUF_INFO: u8 = 0x1c;
    pub const IMPORT_DMABUF: u8 = 0x1d;
    pub const ALLOCATE_QUEUE_GWS: u8 = 0x1e;
    pub const SVM: u8 = 0x20;
    pub const SET_XNACK_MODE: u8 = 0x21;
    pub const AVAILABLE_MEMORY: u8 = 0x23;
    pub const EXPORT_DMABUF: u8 = 0x24;
    pub const RUNTIME_ENABLE: u8 = 0x25;
    /// These two are only in the driver that AMD ships, and not in Linux's own.
    pub const IPC_IMPORT: u8 = 0x80;
    pub const IPC_EXPORT: u8 = 0x81;
}

/// One `ioctl`.
pub struct Call {
    code: c_ulong,
    arguments: *mut c_void,
}

/// # Safety
/// Any bits must be a valid value.
pub unsafe trait Plain: Copy + Default {}

// SAFETY: integers and arrays of them have no invalid values.
unsafe impl Plain for u32 {}
// SAFETY: as above.
unsafe impl Plain for u64 {}
// SAFETY: as above.
unsafe impl Plain for [u32; 2] {}

impl Call {
    /// # Safety
    /// `arguments`, and the addresses in them, must be valid for what the request says. The kernel would answer
    /// `EFAULT`.
    pub unsafe fn new(code: c_ulong, arguments: *mut c_void) -> Self {
        Self { code, arguments }
    }

    pub fn request(&self) -> Option<u8> {
        ((self.code >> 8) as u8 == b'K').then_some(self.code as u8)
    }

    pub fn size(&self) -> usize {
        (self.code >> 16 & 0x3fff) as usize
    }

    /// What follows a `T` in the arguments.
    pub fn after<T, U>(&self) -> UserArray<U> {
        UserArray(self.arguments as u64 + size_of::<T>() as u64, PhantomData)
    }

    /// Like the kernel, extends the arguments of an older caller with zeros, and copies them back even on failure.
    pub fn serve<T: Plain>(&self, serve: impl FnOnce(&mut T) -> Result<()>) -> Result<()> {
        require(!self.arguments.is_null(), libc::EFAULT)?;
        let (mut arguments, size) = (T::default(), self.size().min(size_of::<T>()));
        let theirs = self.arguments.cast::<u8>();
        // SAFETY: the caller has that many bytes, and any are valid for `T`.
        unsafe { theirs.copy_to((&raw mut arguments).cast(), size) };
        let result = serve(&mut arguments);
        if self.code >> 31 & 1 != 0 {
            // SAFETY: the request says that the arguments are writable.
            unsafe { theirs.copy_from((&raw const arguments).cast(), size) };
        }
        result
    }

    /// Serves a request that cannot fail.
    pub fn answer<T: Plain>(&self, answer: impl FnOnce(&mut T)) -> Result<()> {
        self.serve(|arguments| {
            answer(arguments);
            Ok(())
        })
    }
}

/// The address of an array that the caller of a request has.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct UserArray<T>(u64, PhantomData<T>);

impl<T: Plain> UserArray<T> {
    pub fn read(&self, count: u32) -> Result<Vec<T>> {
        require(self.0 != 0 || count == 0, libc::EFAULT)?;
        // SAFETY: `Call::new`'s promise.
        Ok((0..count as usize)
            .map(|index| unsafe { (self.0 as *const T).add(index).read_unaligned() })
            .collect())
    }

    pub fn write(&self, items: &[T]) -> Result<()> {
        require(self.0 != 0 || items.is_empty(), libc::EFAULT)?;
        for (index, item) in items.iter().enumerate() {
            // SAFETY: `Call::new`'s promise.
            unsafe { (self.0 as *mut T).add(index).write_unaligned(*item) };
        }
        Ok(())
    }
}

macro_rules! records {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Clone, Copy, Default)]
        #[repr(C)]
        pub struct $name { $(pub $field: $type),* }

        // SAFETY: it holds only integers.
        unsafe impl Plain for $name {}
    )*};
}

records! {
    ClockCounters { gpu: u64, cpu: u64, system: u64, system_hz: u64, gpu_id: u32 }
    Apertures { lds: [u64; 2], scratch: [u64; 2], virtual_memory: [u64; 2], gpu_id: u32 }
    GetApertures { list: UserArray<Apertures>, count: u32 }
    TileConfig { tables: [u64; 2], table_sizes: [u32; 2], gpu_id: u32, address_config: u32, banks: u32, ranks: u32 }
    RuntimeEnable { debug_record: u64, mode: u32, capabilities: u32 }

    Allocate { address: u64, size: u64, handle: u64, mmap_offset: u64, gpu_id: u32, flags: u32 }
    Map { handle: u64, gpu_ids: UserArray<u32>, count: u32, done: u32 }
    AvailableMemory { bytes: u64, gpu_id: u32 }
    DmabufInfo { size: u64, metadata: u64, metadata_size: u32, gpu_id: u32, flags: u32, descriptor: i32 }
    ImportDmabuf { address: u64, handle: u64, gpu_id: u32, descriptor: i32 }
    ExportDmabuf { handle: u64, flags: i32, descriptor: i32 }
    IpcExport { handle: u64, name: [u32; 4], gpu_id: u32, flags: u32 }
    IpcImport { handle: u64, address: u64, mmap_offset: u64, name: [u32; 4], gpu_id: u32, flags: u32 }
    Svm { address: u64, size: u64, operation: u32, count: u32 }
    SvmAttribute { kind: u32, value: u32 }

    CreateQueue {
        ring: u64, write_pointer: u64, read_pointer: u64, doorbell_offset: u64, ring_bytes: u32, gpu_id: u32, kind: u32,
        percentage: u32, priority: u32, id: u32, end_of_pipe: [u64; 2], save_area: UserArray<SaveAreaHeader>
    }
    SaveAreaHeader { parts: [u32; 6], error_reason: u64, error_event: u32 }
    UpdateQueue { ring: u64, id: u32, ring_bytes: u32, percentage: u32, priority: u32 }
    SetCuMask { id: u32, bits: u32 }
    AllocateGws { id: u32, count: u32, first: u32 }

    CreateEvent { page: u64, trigger_data: u32, kind: u32, auto_reset: u32, node: u32, id: u32, slot: u32 }
    WaitEvents { events: UserArray<EventData>, count: u32, wait_for_all: u32, timeout_ms: u32, result: u32 }
    EventData { detail: [u64; 4], extension: u64, id: u32 }
}
