//! Buffer objects. Each has a memory file of its own, which also serves as its dma-buf.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd};
use std::sync::{Arc, Mutex, Once};

use libc::{EBADF, EBUSY, EFAULT, EINVAL, EMFILE, ENOMEM, EPERM};
use softgpu_device::topology::gpu_id;
use softgpu_device::{
    Agent, Bare, DOORBELL_BYTES, Device, Frames, MAX_GPUS, PAGE, Pool, SharedHandle, file_label, is_mapped,
    lock, memory_file,
};

use crate::abi::{IpcExport, IpcImport, UserArray};
use crate::gpus::{DOORBELL_MARK, doorbell_offset, gpu_with_id};
use crate::queues::Queues;
use crate::sys::{
    KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL as DOORBELLS, KFD_IOC_ALLOC_MEM_FLAGS_GTT as GTT,
    KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP as REGISTERS, KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC as PUBLIC,
    KFD_IOC_ALLOC_MEM_FLAGS_USERPTR as USER_PAGES, KFD_IOC_ALLOC_MEM_FLAGS_VRAM as VRAM,
    KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE as WRITABLE, *,
};
use crate::{Result, errno_of, require};

/// A buffer has exactly one of these flags.
const KINDS: u32 = VRAM | GTT | USER_PAGES | DOORBELLS | REGISTERS;

pub struct Buffers {
    device: &'static Device,
    bare: &'static Bare,
    /// Their memory cannot be unmapped.
    queues: Arc<Queues>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    by_handle: BTreeMap<u64, Buffer>,
    last_handle: u64,
    vram_used: [u64; MAX_GPUS],
}

struct Buffer {
    storage: Storage,
    /// The GPU that it was allocated on or imported into.
    gpu: usize,
    flags: u32,
    /// Its GPU addresses, which start at 0 if it has none of its own.
    range: Range<u64>,
    /// How much of the GPU's VRAM it stands for. An import stands for none.
    charge: u64,
    /// Where it is mapped, and for which GPU.
    mappings: Vec<(usize, u64)>,
    /// Where the process has mapped it for writing.
    cpu_address: Option<u64>,
}

enum Storage {
    File(File),
    User(u64),
    Doorbells,
}

impl Buffer {
    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn file(&self) -> Result<&File> {
        if let Storage::File(file) = &self.storage { Ok(file) } else { Err(EPERM) }
    }
}

impl Table {
    fn get(&mut self, handle: u64) -> Result<&mut Buffer> {
        self.by_handle.get_mut(&handle).ok_or(EINVAL)
    }

    fn add(&mut self, storage: Storage, gpu: usize, flags: u32, range: Range<u64>, charge: u64) -> u64 {
        self.last_handle += 1;
        self.vram_used[gpu] += charge;
        let buffer = Buffer { storage, gpu, flags, range, charge, mappings: Vec::new(), cpu_address: None };
        self.by_handle.insert(self.last_handle, buffer);
        self.last_handle
    }
}

pub fn mmap_offset(handle: u64) -> u64 {
    handle * PAGE
}

/// Real buffers cost no descriptors, so these are kept above those that the program may count on.
fn set_aside(file: File) -> File {
    static RAISE_LIMIT: Once = Once::new();
    // SAFETY: the record is writable, and the new descriptor is nobody else's.
    unsafe {
        RAISE_LIMIT.call_once(|| {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
                libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
            }
        });
        match libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, libc::FD_SETSIZE) {
            -1 => file,
            descriptor => File::from_raw_fd(descriptor),
        }
    }
}

/// A buffer's file, with the GPU, the flags and the size that it was allocated with.
struct BufferFile {
    file: File,
    gpu: usize,
    flags: u32,
    size: u64,
}

impl BufferFile {
    /// The file's name carries what an importer must know.
    fn create(gpu: usize, flags: u32, size: u64) -> Result<File> {
        memory_file(&format!("softgpu-buffer-{gpu}-{flags}"), size).map(set_aside).map_err(errno_of)
    }

    fn recognise(file: File) -> Option<Self> {
        let label = file_label(&file)?;
        let (gpu, flags) = label.strip_prefix("buffer-")?.split_once('-')?;
        Some(Self {
            gpu: gpu.parse().ok()?,
            flags: flags.parse().ok()?,
            size: file.metadata().ok()?.len(),
            file,
        })
    }

    fn of_descriptor(descriptor: c_int) -> Result<Self> {
        require(descriptor >= 0, EBADF)?;
        // SAFETY: it is only duplicated, which fails if it is not open.
        let owned = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned().map_err(|_| EBADF)?;
        Self::recognise(owned.into()).ok_or(EINVAL)
    }
}

impl Buffers {
    pub fn new(device: &'static Device, bare: &'static Bare, queues: Arc<Queues>) -> Self {
        Self { device, bare, queues, table: Mutex::default() }
    }

    fn vram_left(&self, buffers: &Table, gpu: usize) -> u64 {
        self.device.pool_size(Pool::coarse(Agent::Gpu(gpu))) - buffers.vram_used[gpu]
    }

    pub fn available_vram(&self, gpu: usize) -> u64 {
        self.vram_left(&lock(&self.table), gpu)
    }

    pub fn allocate(&self, request: &mut kfd_ioctl_alloc_memory_of_gpu_args) -> Result<()> {
        let kfd_ioctl_alloc_memory_of_gpu_args { va_addr: address, size, flags, .. } = *request;
        let gpu = gpu_with_id(self.device, request.gpu_id)?;
        let size = size.checked_next_multiple_of(PAGE).filter(|&size| size > 0).ok_or(EINVAL)?;
        let range = address..address.checked_add(size).ok_or(EINVAL)?;
        let buffers = &mut *lock(&self.table);
        let storage = match flags & KINDS {
            VRAM => {
                require(flags & PUBLIC == 0 || !self.device.profile.small_bar, EINVAL)?;
                require(size <= self.vram_left(buffers, gpu), ENOMEM)?;
                Storage::File(BufferFile::create(gpu, flags, size)?)
            }
            GTT | USER_PAGES if size > self.device.pool_size(Pool::HOST_FINE) => return Err(ENOMEM),
            GTT | REGISTERS => Storage::File(BufferFile::create(gpu, flags, size)?),
            USER_PAGES if is_mapped(request.mmap_offset, size) => Storage::User(request.mmap_offset),
            USER_PAGES => return Err(EFAULT),
            DOORBELLS if size == DOORBELL_BYTES => Storage::Doorbells,
            _ => return Err(EINVAL),
        };
        request.handle = buffers.add(storage, gpu, flags, range, if flags & VRAM != 0 { size } else { 0 });
        request.mmap_offset = mmap_offset(request.handle);
        Ok(())
    }

    pub fn free(&self, handle: u64) -> Result<()> {
        let buffers = &mut *lock(&self.table);
        require(buffers.get(handle)?.mappings.is_empty(), EBUSY)?;
        let buffer = buffers.by_handle.remove(&handle).ok_or(EINVAL)?;
        buffers.vram_used[buffer.gpu] -= buffer.charge;
        Ok(())
    }

    /// Applies `change` to a buffer at its own addresses, for each GPU that an earlier try has not dealt with.
    pub fn change_mappings(
        &self,
        request: &mut kfd_ioctl_map_memory_to_gpu_args,
        change: fn(&Self, u64, usize, Range<u64>) -> Result<()>,
    ) -> Result<()> {
        let range = lock(&self.table).get(request.handle)?.range.clone();
        require(range.start != 0 && request.n_devices > 0 && request.n_success <= request.n_devices, EINVAL)?;
        // SAFETY: both are the request's.
        let ids = unsafe { UserArray::new(request.device_ids_array_ptr, request.n_devices) }?.read();
        for &id in &ids[request.n_success as usize..] {
            change(self, request.handle, gpu_with_id(self.device, id)?, range.clone())?;
            request.n_success += 1;
        }
        Ok(())
    }

    /// Puts the start of a buffer at `range` in a GPU's tables.
    pub fn map(&self, handle: u64, gpu: usize, range: Range<u64>) -> Result<()> {
        let mut buffers = lock(&self.table);
        let buffer = buffers.get(handle)?;
        let is_foreign_vram = buffer.flags & VRAM != 0 && buffer.gpu != gpu;
        require(!(is_foreign_vram && self.device.profile.no_peers), EINVAL)?;
        require(range.end - range.start <= buffer.size(), EINVAL)?;
        if buffer.mappings.contains(&(gpu, range.start)) {
            return Ok(());
        }
        let frames = match &buffer.storage {
            Storage::User(host) => Frames::User(*host),
            Storage::File(_) if buffer.cpu_address == Some(range.start) => Frames::InPlace,
            Storage::File(file) if buffer.range == range => Frames::Hidden(file),
            Storage::File(file) => Frames::Part(file),
            Storage::Doorbells => Frames::InPlace,
        };
        // SAFETY: ROCr reserves the addresses of every buffer, and keeps its memory until it has unmapped it.
        unsafe { self.device.map_pages(gpu, range.clone(), frames, buffer.flags & WRITABLE != 0) }
            .map_err(errno_of)?;
        buffer.mappings.push((gpu, range.start));
        Ok(())
    }

    pub fn unmap(&self, handle: u64, gpu: usize, range: Range<u64>) -> Result<()> {
        require(!self.queues.any_lies_in(gpu, &range), EBUSY)?;
        let mut buffers = lock(&self.table);
        let mappings = &mut buffers.get(handle)?.mappings;
        mappings.remove(mappings.iter().position(|&mapping| mapping == (gpu, range.start)).ok_or(EINVAL)?);
        self.device.unmap_pages(gpu, range.start);
        Ok(())
    }

    pub fn unmap_everywhere(&self, handle: u64) -> Result<()> {
        let mut buffers = lock(&self.table);
        for (gpu, address) in buffers.get(handle)?.mappings.drain(..) {
            self.device.unmap_pages(gpu, address);
        }
        Ok(())
    }

    /// Serves `mmap` on a node. `map` makes the mapping that was asked for, of a descriptor from an offset on.
    pub fn map_for_cpu(
        &self,
        offset: u64,
        size: u64,
        is_writable: bool,
        map: impl FnOnce(c_int, u64) -> *mut c_void,
    ) -> Result<*mut c_void> {
        if (0..self.device.gpus).any(|gpu| offset == doorbell_offset(gpu)) {
            require(size == DOORBELL_BYTES, EINVAL)?;
            return Ok(map(self.bare.doorbells.as_raw_fd(), offset & !DOORBELL_MARK));
        }
        let mut buffers = lock(&self.table);
        let buffer = buffers.get(offset / PAGE)?;
        require(size <= buffer.size(), EINVAL)?;
        let address = map(buffer.file()?.as_raw_fd(), 0);
        buffer.cpu_address = (is_writable && address != libc::MAP_FAILED).then_some(address as u64);
        Ok(address)
    }

    /// Maps a buffer for the CPU, at an address of the system's choice.
    pub fn map_anywhere(&self, handle: u64) -> Result<Range<u64>> {
        let mut buffers = lock(&self.table);
        let buffer = buffers.get(handle)?;
        let size = buffer.size();
        let descriptor = buffer.file()?.as_raw_fd();
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: without MAP_FIXED the call replaces nothing.
        let address = unsafe {
            libc::mmap(std::ptr::null_mut(), size as usize, protection, libc::MAP_SHARED, descriptor, 0)
        };
        require(address != libc::MAP_FAILED, ENOMEM)?;
        buffer.cpu_address.get_or_insert(address as u64);
        Ok(address as u64..address as u64 + size)
    }

    /// Gives a buffer's size and its file, which is the same in every process that has the buffer.
    pub fn with_file<T>(&self, handle: u64, work: impl FnOnce(u64, &File) -> Result<T>) -> Result<T> {
        let mut buffers = lock(&self.table);
        let buffer = buffers.get(handle)?;
        work(buffer.size(), buffer.file()?)
    }

    pub fn gpu_of(&self, handle: u64) -> Result<usize> {
        Ok(lock(&self.table).get(handle)?.gpu)
    }

    pub fn export_dmabuf(&self, request: &mut kfd_ioctl_export_dmabuf_args) -> Result<()> {
        let command =
            if request.flags as c_int & libc::O_CLOEXEC != 0 { libc::F_DUPFD_CLOEXEC } else { libc::F_DUPFD };
        let mut buffers = lock(&self.table);
        // SAFETY: this only duplicates an open descriptor.
        let descriptor = unsafe { libc::fcntl(buffers.get(request.handle)?.file()?.as_raw_fd(), command, 0) };
        request.dmabuf_fd = descriptor as u32;
        require(descriptor >= 0, EMFILE)
    }

    pub fn describe_dmabuf(&self, info: &mut kfd_ioctl_get_dmabuf_info_args) -> Result<()> {
        let BufferFile { gpu, flags, size, .. } = BufferFile::of_descriptor(info.dmabuf_fd as c_int)?;
        *info = kfd_ioctl_get_dmabuf_info_args {
            size,
            metadata_size: 0,
            gpu_id: gpu_id(gpu),
            flags: flags & (KINDS | PUBLIC),
            ..*info
        };
        Ok(())
    }

    /// Returns the handle and the size.
    pub fn import_dmabuf(&self, gpu: usize, descriptor: c_int, address: u64) -> Result<(u64, u64)> {
        self.import(BufferFile::of_descriptor(descriptor)?, gpu, address)
    }

    fn import(
        &self,
        BufferFile { file, flags, size, .. }: BufferFile,
        gpu: usize,
        address: u64,
    ) -> Result<(u64, u64)> {
        let range = address..address.checked_add(size).ok_or(EINVAL)?;
        Ok((lock(&self.table).add(Storage::File(set_aside(file)), gpu, flags, range, 0), size))
    }

    /// The name's last word carries the caller's own flags to the importer.
    pub fn export_by_name(&self, request: &mut IpcExport) -> Result<()> {
        let handle = SharedHandle::new(lock(&self.table).get(request.handle)?.file()?).map_err(errno_of)?;
        request.name[..3].copy_from_slice(&handle.to_words());
        request.name[3] = request.flags;
        Ok(())
    }

    pub fn import_by_name(&self, request: &mut IpcImport) -> Result<()> {
        let [words @ .., flags] = request.name;
        let shared =
            BufferFile::recognise(SharedHandle::from_words(words).open().map_err(errno_of)?).ok_or(EINVAL)?;
        request.handle = self.import(shared, gpu_with_id(self.device, request.gpu_id)?, request.address)?.0;
        request.mmap_offset = mmap_offset(request.handle);
        request.flags = flags;
        Ok(())
    }
}
