//! How a request and its arguments reach the driver. Their layouts are in `sys`.

use std::ffi::{c_ulong, c_void};

use crate::sys::*;
use crate::{Result, require};

/// These two requests are only in the driver that AMD ships, so Linux's header lacks them.
pub const KFD_REQUEST_IPC_IMPORT: kfd_request = 0x80;
pub const KFD_REQUEST_IPC_EXPORT: kfd_request = 0x81;

#[derive(Default)]
#[repr(C)]
pub struct IpcImport {
    pub handle: u64,
    pub address: u64,
    pub mmap_offset: u64,
    pub name: [u32; 4],
    pub gpu_id: u32,
    pub flags: u32,
}

#[derive(Default)]
#[repr(C)]
pub struct IpcExport {
    pub handle: u64,
    pub name: [u32; 4],
    pub gpu_id: u32,
    pub flags: u32,
}

/// One `ioctl`.
pub struct Call {
    code: c_ulong,
    arguments: *mut c_void,
}

/// # Safety
/// Any bits must be a valid value.
pub unsafe trait Plain: Default {}

macro_rules! plain {
    ($($type:ty)*) => {$(
        // SAFETY: it holds only integers.
        unsafe impl Plain for $type {}
    )*};
}

plain! {
    IpcExport IpcImport u32 kfd_context_save_area_header kfd_event_data kfd_ioctl_acquire_vm_args
    kfd_ioctl_alloc_memory_of_gpu_args kfd_ioctl_alloc_queue_gws_args kfd_ioctl_create_event_args
    kfd_ioctl_create_queue_args kfd_ioctl_destroy_event_args kfd_ioctl_destroy_queue_args
    kfd_ioctl_export_dmabuf_args kfd_ioctl_free_memory_of_gpu_args kfd_ioctl_get_available_memory_args
    kfd_ioctl_get_clock_counters_args kfd_ioctl_get_dmabuf_info_args kfd_ioctl_get_process_apertures_new_args
    kfd_ioctl_get_tile_config_args kfd_ioctl_get_version_args kfd_ioctl_import_dmabuf_args
    kfd_ioctl_map_memory_to_gpu_args kfd_ioctl_reset_event_args kfd_ioctl_runtime_enable_args
    kfd_ioctl_set_cu_mask_args kfd_ioctl_set_event_args kfd_ioctl_set_xnack_mode_args kfd_ioctl_svm_args
    kfd_ioctl_update_queue_args kfd_ioctl_wait_events_args kfd_ioctl_svm_attribute
    kfd_process_device_apertures
}

impl Call {
    /// # Safety
    /// `arguments`, and the addresses in them, must be valid for what the request says. The kernel would answer
    /// `EFAULT`.
    pub unsafe fn new(code: c_ulong, arguments: *mut c_void) -> Self {
        Self { code, arguments }
    }

    pub fn request(&self) -> Option<kfd_request> {
        let [number, driver, ..] = self.code.to_le_bytes();
        (driver == AMDKFD_IOCTL_BASE).then_some(number.into())
    }

    fn size(&self) -> usize {
        (self.code >> 16 & 0x3fff) as usize
    }

    /// The `count` items that follow a `T` in the arguments.
    pub fn after<T, U: Plain>(&self, count: u32) -> Result<UserArray<U>> {
        require(size_of::<T>() + count as usize * size_of::<U>() <= self.size(), libc::EINVAL)?;
        // SAFETY: they lie within the arguments.
        unsafe { UserArray::new(self.arguments as u64 + size_of::<T>() as u64, count) }
    }

    /// Like the kernel, extends the arguments of an older caller with zeros, and copies them back even on failure.
    pub fn serve<T: Plain>(&self, serve: impl FnOnce(&mut T) -> Result<()>) -> Result<()> {
        require(!self.arguments.is_null(), libc::EFAULT)?;
        let mut arguments = T::default();
        let size = self.size().min(size_of::<T>());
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

/// An array that the caller of a request has.
pub struct UserArray<T> {
    first: *mut T,
    count: usize,
}

impl<T: Plain> UserArray<T> {
    /// # Safety
    /// The address and the count come from the arguments of a [`Call`] that is being served.
    pub unsafe fn new(address: u64, count: u32) -> Result<Self> {
        require(address != 0 || count == 0, libc::EFAULT)?;
        Ok(Self { first: address as *mut T, count: count as usize })
    }

    pub fn read(&self) -> Vec<T> {
        // SAFETY: `Call::new`'s promise.
        (0..self.count).map(|index| unsafe { self.first.add(index).read_unaligned() }).collect()
    }

    /// Writes as many as there is room for.
    pub fn write(&self, items: impl IntoIterator<Item = T>) {
        for (index, item) in (0..self.count).zip(items) {
            // SAFETY: `Call::new`'s promise.
            unsafe { self.first.add(index).write_unaligned(item) };
        }
    }
}
