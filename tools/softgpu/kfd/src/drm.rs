//! The functions of libdrm that ROCr calls. A device's handle is its node's place, and a buffer's is the driver's.
//!
//! They fail with a negated `errno`. Only C calls them, under libdrm's contract.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::{CStr, c_char, c_int, c_ulong};
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::Mutex;

use libc::{EINVAL, ENOENT};
use softgpu_device::{GPU_HZ, PAGE, lock};

use crate::buffers::mmap_offset;
use crate::driver::Driver;
use crate::files;
use crate::sys::*;
use crate::{Result, guarded, require};

/// The mappings that `amdgpu_bo_cpu_map` has made, by buffer.
static CPU_MAPPINGS: Mutex<BTreeMap<u64, Range<u64>>> = Mutex::new(BTreeMap::new());

/// A place for a result, which the caller may have left uninitialised.
type Out<'a, T> = Option<&'a mut std::mem::MaybeUninit<T>>;

fn put<T>(out: Out<T>, value: T) -> Result<c_int> {
    out.ok_or(EINVAL)?.write(value);
    Ok(0)
}

fn entry(body: impl FnOnce(&'static Driver) -> Result<c_int>) -> c_int {
    guarded(|| body(Driver::get()?)).unwrap_or_else(|errno| -errno)
}

impl Driver {
    fn gpu_of_node(&self, node: usize) -> Result<usize> {
        node.checked_sub(1).filter(|&gpu| gpu < self.device.gpus).ok_or(EINVAL)
    }
}

#[unsafe(no_mangle)]
extern "C" fn drmOpenRender(minor: c_int) -> c_int {
    entry(|_| {
        let node = files::render_node(minor.try_into().map_err(|_| ENOENT)?)?;
        Ok(node.open()?.into_raw_fd())
    })
}

#[unsafe(no_mangle)]
extern "C" fn drmCommandWriteRead(
    _: c_int,
    command: c_ulong,
    arguments: Option<&mut drm_amdgpu_gem_mmap>,
    _: c_ulong,
) -> c_int {
    entry(|driver| {
        let arguments = arguments.filter(|_| command == DRM_AMDGPU_GEM_MMAP.into()).ok_or(EINVAL)?;
        // SAFETY: this is the member that the caller fills in.
        let handle = unsafe { arguments.in_.handle }.into();
        arguments.out.addr_ptr = mmap_offset(handle);
        driver.buffers.gpu_of(handle).map(|_| 0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(
    descriptor: c_int,
    major: Out<u32>,
    minor: Out<u32>,
    node: Out<usize>,
) -> c_int {
    entry(|driver| {
        put(major, 3)?;
        put(minor, 61)?;
        put(node, driver.node_of(descriptor).filter(|&node| node > 0).ok_or(EINVAL)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(node: usize) -> c_int {
    entry(|driver| driver.gpu_of_node(node).map(|_| 0))
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(node: usize) -> c_int {
    entry(|driver| driver.gpu_of_node(node).map(|_| driver.nodes[node].file.as_raw_fd()))
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_: usize) -> *const c_char {
    Driver::started().map_or(std::ptr::null(), |driver| driver.product_name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_query_gpu_info(node: usize, info: Out<amdgpu_gpu_info>) -> c_int {
    entry(|driver| {
        driver.gpu_of_node(node)?;
        let chip = driver.device.chip;
        // The frequencies are in kHz.
        let answer = amdgpu_gpu_info {
            asic_id: chip.device_id,
            family_id: chip.asic_family,
            max_engine_clk: u64::from(driver.device.properties.clock_mhz) * 1000,
            max_memory_clk: u64::from(chip.memory_mhz) * 1000,
            gpu_counter_freq: (GPU_HZ / 1000) as u32,
            ..Default::default()
        };
        put(info, answer)
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_import(
    node: usize,
    kind: u32,
    descriptor: c_int,
    result: Out<amdgpu_bo_import_result>,
) -> c_int {
    entry(|driver| {
        require(kind == amdgpu_bo_handle_type_dma_buf_fd && result.is_some(), EINVAL)?;
        let (handle, alloc_size) = driver.buffers.import_dmabuf(driver.gpu_of_node(node)?, descriptor, 0)?;
        put(result, amdgpu_bo_import_result { buf_handle: handle as amdgpu_bo_handle, alloc_size })
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_export(handle: u64, kind: u32, exported: Out<u32>) -> c_int {
    entry(|driver| {
        driver.buffers.gpu_of(handle)?;
        require(kind == amdgpu_bo_handle_type_kms, EINVAL)?;
        put(exported, handle as u32)
    })
}

/// The extended attribute of a buffer's file that holds its metadata. Memory files have them from Linux 6.6.
/// ROCr 7 keeps the handle of an exported buffer there, and importers check it.
const METADATA: &CStr = c"user.metadata";

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_set_metadata(handle: u64, metadata: Option<&amdgpu_bo_metadata>) -> c_int {
    entry(|driver| {
        let metadata = metadata.ok_or(EINVAL)?;
        let size = metadata.size_metadata as usize;
        require(size <= size_of_val(&metadata.umd_metadata), EINVAL)?;
        driver.buffers.with_file(handle, |_, file| {
            // SAFETY: the name is a C string, and the value has that length.
            let status = unsafe {
                libc::fsetxattr(
                    file.as_raw_fd(),
                    METADATA.as_ptr(),
                    metadata.umd_metadata.as_ptr().cast(),
                    size,
                    0,
                )
            };
            require(status == 0, libc::EOPNOTSUPP).map(|()| 0)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_query_info(handle: u64, info: Out<amdgpu_bo_info>) -> c_int {
    entry(|driver| {
        driver.buffers.with_file(handle, |size, file| {
            let mut answer = amdgpu_bo_info { alloc_size: size, phys_alignment: PAGE, ..Default::default() };
            let words = &mut answer.metadata.umd_metadata;
            // SAFETY: the name is a C string, and there is that much room.
            let length = unsafe {
                libc::fgetxattr(
                    file.as_raw_fd(),
                    METADATA.as_ptr(),
                    words.as_mut_ptr().cast(),
                    size_of_val(words),
                )
            };
            answer.metadata.size_metadata = length.max(0) as u32;
            put(info, answer)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_cpu_map(handle: u64, address: Out<u64>) -> c_int {
    entry(|driver| {
        let mut mappings = lock(&CPU_MAPPINGS);
        let range = match mappings.entry(handle) {
            Entry::Occupied(mapped) => mapped.into_mut(),
            Entry::Vacant(unmapped) => unmapped.insert(driver.buffers.map_anywhere(handle)?),
        };
        put(address, range.start)
    })
}

/// As in libdrm, the flags are ignored: every mapping can be read and written.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_va_op(
    handle: u64,
    offset: u64,
    size: u64,
    address: u64,
    _flags: u64,
    operation: u32,
) -> c_int {
    entry(|driver| {
        let end = address.checked_add(size).and_then(|end| end.checked_next_multiple_of(PAGE));
        let gpu = driver.buffers.gpu_of(handle)?;
        let range = address..end.ok_or(EINVAL)?;
        match (operation, offset) {
            (AMDGPU_VA_OP_MAP, 0) => driver.buffers.map(handle, gpu, range),
            (AMDGPU_VA_OP_UNMAP, _) => driver.buffers.unmap(handle, gpu, range),
            _ => Err(EINVAL),
        }
        .map(|()| 0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_free(handle: u64) -> c_int {
    entry(|driver| {
        driver.buffers.unmap_everywhere(handle)?;
        if let Some(range) = lock(&CPU_MAPPINGS).remove(&handle) {
            // SAFETY: the mapping was made for this buffer, and ends with it.
            unsafe { libc::munmap(range.start as _, (range.end - range.start) as usize) };
        }
        driver.buffers.free(handle).map(|()| 0)
    })
}
