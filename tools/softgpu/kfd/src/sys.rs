// Written by generate.sh. Do not edit.
use std::ffi::*;
#[repr(C)]
#[derive(Default)]
pub struct __IncompleteArrayField<T>(core::marker::PhantomData<T>, [T; 0]);
impl<T> __IncompleteArrayField<T> {
    #[inline]
    pub const fn new() -> Self {
        __IncompleteArrayField(core::marker::PhantomData, [])
    }
    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self as *const _ as *const T
    }
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self as *mut _ as *mut T
    }
    #[inline]
    pub unsafe fn as_slice(&self, len: usize) -> &[T] {
        core::slice::from_raw_parts(self.as_ptr(), len)
    }
    #[inline]
    pub unsafe fn as_mut_slice(&mut self, len: usize) -> &mut [T] {
        core::slice::from_raw_parts_mut(self.as_mut_ptr(), len)
    }
}
impl<T> core::fmt::Debug for __IncompleteArrayField<T> {
    fn fmt(&self, fmt: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        fmt.write_str("__IncompleteArrayField")
    }
}
pub const DRM_AMDGPU_GEM_MMAP: u32 = 1;
pub const AMDGPU_VA_OP_MAP: u32 = 1;
pub const AMDGPU_VA_OP_UNMAP: u32 = 2;
pub const KFD_IOC_QUEUE_TYPE_COMPUTE: u32 = 0;
pub const KFD_IOC_QUEUE_TYPE_SDMA: u32 = 1;
pub const KFD_IOC_QUEUE_TYPE_COMPUTE_AQL: u32 = 2;
pub const KFD_IOC_QUEUE_TYPE_SDMA_XGMI: u32 = 3;
pub const KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID: u32 = 4;
pub const KFD_MAX_QUEUE_PERCENTAGE: u32 = 100;
pub const KFD_MAX_QUEUE_PRIORITY: u32 = 15;
pub const KFD_IOC_EVENT_SIGNAL: u32 = 0;
pub const KFD_IOC_EVENT_NODECHANGE: u32 = 1;
pub const KFD_IOC_EVENT_DEVICESTATECHANGE: u32 = 2;
pub const KFD_IOC_EVENT_HW_EXCEPTION: u32 = 3;
pub const KFD_IOC_EVENT_SYSTEM_EVENT: u32 = 4;
pub const KFD_IOC_EVENT_DEBUG_EVENT: u32 = 5;
pub const KFD_IOC_EVENT_PROFILE_EVENT: u32 = 6;
pub const KFD_IOC_EVENT_QUEUE_EVENT: u32 = 7;
pub const KFD_IOC_EVENT_MEMORY: u32 = 8;
pub const KFD_IOC_WAIT_RESULT_COMPLETE: u32 = 0;
pub const KFD_IOC_WAIT_RESULT_TIMEOUT: u32 = 1;
pub const KFD_IOC_WAIT_RESULT_FAIL: u32 = 2;
pub const KFD_SIGNAL_EVENT_LIMIT: u32 = 4096;
pub const KFD_IOC_ALLOC_MEM_FLAGS_VRAM: u32 = 1;
pub const KFD_IOC_ALLOC_MEM_FLAGS_GTT: u32 = 2;
pub const KFD_IOC_ALLOC_MEM_FLAGS_USERPTR: u32 = 4;
pub const KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL: u32 = 8;
pub const KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP: u32 = 16;
pub const KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE: u32 = 2147483648;
pub const KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE: u32 = 1073741824;
pub const KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC: u32 = 536870912;
pub const KFD_IOC_ALLOC_MEM_FLAGS_NO_SUBSTITUTE: u32 = 268435456;
pub const KFD_IOC_ALLOC_MEM_FLAGS_AQL_QUEUE_MEM: u32 = 134217728;
pub const KFD_IOC_ALLOC_MEM_FLAGS_COHERENT: u32 = 67108864;
pub const KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED: u32 = 33554432;
pub const KFD_IOC_ALLOC_MEM_FLAGS_EXT_COHERENT: u32 = 16777216;
pub const KFD_IOC_ALLOC_MEM_FLAGS_CONTIGUOUS: u32 = 8388608;
pub const KFD_IOCTL_SVM_FLAG_HOST_ACCESS: u32 = 1;
pub const KFD_IOCTL_SVM_FLAG_COHERENT: u32 = 2;
pub const KFD_IOCTL_SVM_FLAG_HIVE_LOCAL: u32 = 4;
pub const KFD_IOCTL_SVM_FLAG_GPU_RO: u32 = 8;
pub const KFD_IOCTL_SVM_FLAG_GPU_EXEC: u32 = 16;
pub const KFD_IOCTL_SVM_FLAG_GPU_READ_MOSTLY: u32 = 32;
pub const KFD_IOCTL_SVM_FLAG_GPU_ALWAYS_MAPPED: u32 = 64;
pub const KFD_IOCTL_SVM_FLAG_EXT_COHERENT: u32 = 128;
pub const AMDKFD_IOCTL_BASE: u8 = 75u8;
pub const amdgpu_bo_handle_type_gem_flink_name: amdgpu_bo_handle_type = 0;
pub const amdgpu_bo_handle_type_kms: amdgpu_bo_handle_type = 1;
pub const amdgpu_bo_handle_type_dma_buf_fd: amdgpu_bo_handle_type = 2;
pub const amdgpu_bo_handle_type_kms_noimport: amdgpu_bo_handle_type = 3;
pub type amdgpu_bo_handle_type = c_uint;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct amdgpu_bo {
    _unused: [u8; 0],
}
pub type amdgpu_bo_handle = *mut amdgpu_bo;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct amdgpu_bo_metadata {
    pub flags: u64,
    pub tiling_info: u64,
    pub size_metadata: u32,
    pub umd_metadata: [u32; 64usize],
}
impl Default for amdgpu_bo_metadata {
    fn default() -> Self {
        let mut s = core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct amdgpu_bo_info {
    pub alloc_size: u64,
    pub phys_alignment: u64,
    pub preferred_heap: u32,
    pub alloc_flags: u64,
    pub metadata: amdgpu_bo_metadata,
}
impl Default for amdgpu_bo_info {
    fn default() -> Self {
        let mut s = core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct amdgpu_bo_import_result {
    pub buf_handle: amdgpu_bo_handle,
    pub alloc_size: u64,
}
impl Default for amdgpu_bo_import_result {
    fn default() -> Self {
        let mut s = core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct amdgpu_gpu_info {
    pub asic_id: u32,
    pub chip_rev: u32,
    pub chip_external_rev: u32,
    pub family_id: u32,
    pub ids_flags: u64,
    pub max_engine_clk: u64,
    pub max_memory_clk: u64,
    pub num_shader_engines: u32,
    pub num_shader_arrays_per_engine: u32,
    pub avail_quad_shader_pipes: u32,
    pub max_quad_shader_pipes: u32,
    pub cache_entries_per_quad_pipe: u32,
    pub num_hw_gfx_contexts: u32,
    pub rb_pipes: u32,
    pub enabled_rb_pipes_mask: u32,
    pub gpu_counter_freq: u32,
    pub backend_disable: [u32; 4usize],
    pub mc_arb_ramcfg: u32,
    pub gb_addr_cfg: u32,
    pub gb_tile_mode: [u32; 32usize],
    pub gb_macro_tile_mode: [u32; 16usize],
    pub pa_sc_raster_cfg: [u32; 4usize],
    pub pa_sc_raster_cfg1: [u32; 4usize],
    pub cu_active_number: u32,
    pub cu_ao_mask: u32,
    pub cu_bitmap: [[u32; 4usize]; 4usize],
    pub vram_type: u32,
    pub vram_bit_width: u32,
    pub ce_ram_size: u32,
    pub vce_harvest_config: u32,
    pub pci_rev_id: u32,
}
pub type __s32 = c_int;
pub type __u32 = c_uint;
pub type __u64 = c_ulonglong;
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct drm_amdgpu_gem_mmap_in {
    pub handle: __u32,
    pub _pad: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct drm_amdgpu_gem_mmap_out {
    pub addr_ptr: __u64,
}
#[repr(C)]
#[derive(Copy, Clone)]
pub union drm_amdgpu_gem_mmap {
    pub in_: drm_amdgpu_gem_mmap_in,
    pub out: drm_amdgpu_gem_mmap_out,
}
impl Default for drm_amdgpu_gem_mmap {
    fn default() -> Self {
        let mut s = core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_get_version_args {
    pub major_version: __u32,
    pub minor_version: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_create_queue_args {
    pub ring_base_address: __u64,
    pub write_pointer_address: __u64,
    pub read_pointer_address: __u64,
    pub doorbell_offset: __u64,
    pub ring_size: __u32,
    pub gpu_id: __u32,
    pub queue_type: __u32,
    pub queue_percentage: __u32,
    pub queue_priority: __u32,
    pub queue_id: __u32,
    pub eop_buffer_address: __u64,
    pub eop_buffer_size: __u64,
    pub ctx_save_restore_address: __u64,
    pub ctx_save_restore_size: __u32,
    pub ctl_stack_size: __u32,
    pub sdma_engine_id: __u32,
    pub metadata_ring_size: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_destroy_queue_args {
    pub queue_id: __u32,
    pub pad: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_update_queue_args {
    pub ring_base_address: __u64,
    pub queue_id: __u32,
    pub ring_size: __u32,
    pub queue_percentage: __u32,
    pub queue_priority: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_set_cu_mask_args {
    pub queue_id: __u32,
    pub num_cu_mask: __u32,
    pub cu_mask_ptr: __u64,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_get_available_memory_args {
    pub available: __u64,
    pub gpu_id: __u32,
    pub pad: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_get_clock_counters_args {
    pub gpu_clock_counter: __u64,
    pub cpu_clock_counter: __u64,
    pub system_clock_counter: __u64,
    pub system_clock_freq: __u64,
    pub gpu_id: __u32,
    pub pad: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_process_device_apertures {
    pub lds_base: __u64,
    pub lds_limit: __u64,
    pub scratch_base: __u64,
    pub scratch_limit: __u64,
    pub gpuvm_base: __u64,
    pub gpuvm_limit: __u64,
    pub gpu_id: __u32,
    pub pad: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_get_process_apertures_new_args {
    pub kfd_process_device_apertures_ptr: __u64,
    pub num_of_nodes: __u32,
    pub pad: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_create_event_args {
    pub event_page_offset: __u64,
    pub event_trigger_data: __u32,
    pub event_type: __u32,
    pub auto_reset: __u32,
    pub node_id: __u32,
    pub event_id: __u32,
    pub event_slot_index: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_destroy_event_args {
    pub event_id: __u32,
    pub pad: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_set_event_args {
    pub event_id: __u32,
    pub pad: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_reset_event_args {
    pub event_id: __u32,
    pub pad: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_memory_exception_failure {
    pub NotPresent: __u32,
    pub ReadOnly: __u32,
    pub NoExecute: __u32,
    pub imprecise: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_hsa_memory_exception_data {
    pub failure: kfd_memory_exception_failure,
    pub va: __u64,
    pub gpu_id: __u32,
    pub ErrorType: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_hsa_hw_exception_data {
    pub reset_type: __u32,
    pub reset_cause: __u32,
    pub memory_lost: __u32,
    pub gpu_id: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_hsa_signal_event_data {
    pub last_event_age: __u64,
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct kfd_event_data {
    pub __bindgen_anon_1: kfd_event_data__bindgen_ty_1,
    pub kfd_event_data_ext: __u64,
    pub event_id: __u32,
    pub pad: __u32,
}
#[repr(C)]
#[derive(Copy, Clone)]
pub union kfd_event_data__bindgen_ty_1 {
    pub memory_exception_data: kfd_hsa_memory_exception_data,
    pub hw_exception_data: kfd_hsa_hw_exception_data,
    pub signal_event_data: kfd_hsa_signal_event_data,
}
impl Default for kfd_event_data__bindgen_ty_1 {
    fn default() -> Self {
        let mut s = core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
impl Default for kfd_event_data {
    fn default() -> Self {
        let mut s = core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_wait_events_args {
    pub events_ptr: __u64,
    pub num_events: __u32,
    pub wait_for_all: __u32,
    pub timeout: __u32,
    pub wait_result: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_get_tile_config_args {
    pub tile_config_ptr: __u64,
    pub macro_tile_config_ptr: __u64,
    pub num_tile_configs: __u32,
    pub num_macro_tile_configs: __u32,
    pub gpu_id: __u32,
    pub gb_addr_config: __u32,
    pub num_banks: __u32,
    pub num_ranks: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_acquire_vm_args {
    pub drm_fd: __u32,
    pub gpu_id: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_alloc_memory_of_gpu_args {
    pub va_addr: __u64,
    pub size: __u64,
    pub handle: __u64,
    pub mmap_offset: __u64,
    pub gpu_id: __u32,
    pub flags: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_free_memory_of_gpu_args {
    pub handle: __u64,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_map_memory_to_gpu_args {
    pub handle: __u64,
    pub device_ids_array_ptr: __u64,
    pub n_devices: __u32,
    pub n_success: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_alloc_queue_gws_args {
    pub queue_id: __u32,
    pub num_gws: __u32,
    pub first_gws: __u32,
    pub pad: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_get_dmabuf_info_args {
    pub size: __u64,
    pub metadata_ptr: __u64,
    pub metadata_size: __u32,
    pub gpu_id: __u32,
    pub flags: __u32,
    pub dmabuf_fd: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_import_dmabuf_args {
    pub va_addr: __u64,
    pub handle: __u64,
    pub gpu_id: __u32,
    pub dmabuf_fd: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_export_dmabuf_args {
    pub handle: __u64,
    pub flags: __u32,
    pub dmabuf_fd: __u32,
}
pub const KFD_IOCTL_SVM_OP_SET_ATTR: kfd_ioctl_svm_op = 0;
pub const KFD_IOCTL_SVM_OP_GET_ATTR: kfd_ioctl_svm_op = 1;
pub type kfd_ioctl_svm_op = c_uint;
pub const KFD_IOCTL_SVM_LOCATION_SYSMEM: kfd_ioctl_svm_location = 0;
pub const KFD_IOCTL_SVM_LOCATION_UNDEFINED: kfd_ioctl_svm_location = 4294967295;
pub type kfd_ioctl_svm_location = c_uint;
pub const KFD_IOCTL_SVM_ATTR_PREFERRED_LOC: kfd_ioctl_svm_attr_type = 0;
pub const KFD_IOCTL_SVM_ATTR_PREFETCH_LOC: kfd_ioctl_svm_attr_type = 1;
pub const KFD_IOCTL_SVM_ATTR_ACCESS: kfd_ioctl_svm_attr_type = 2;
pub const KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE: kfd_ioctl_svm_attr_type = 3;
pub const KFD_IOCTL_SVM_ATTR_NO_ACCESS: kfd_ioctl_svm_attr_type = 4;
pub const KFD_IOCTL_SVM_ATTR_SET_FLAGS: kfd_ioctl_svm_attr_type = 5;
pub const KFD_IOCTL_SVM_ATTR_CLR_FLAGS: kfd_ioctl_svm_attr_type = 6;
pub const KFD_IOCTL_SVM_ATTR_GRANULARITY: kfd_ioctl_svm_attr_type = 7;
pub type kfd_ioctl_svm_attr_type = c_uint;
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_svm_attribute {
    pub type_: __u32,
    pub value: __u32,
}
#[repr(C)]
#[derive(Default)]
pub struct kfd_ioctl_svm_args {
    pub start_addr: __u64,
    pub size: __u64,
    pub op: __u32,
    pub nattr: __u32,
    pub attrs: __IncompleteArrayField<kfd_ioctl_svm_attribute>,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_set_xnack_mode_args {
    pub xnack_enabled: __s32,
}
pub const EC_NONE: kfd_dbg_trap_exception_code = 0;
pub const EC_QUEUE_WAVE_ABORT: kfd_dbg_trap_exception_code = 1;
pub const EC_QUEUE_WAVE_TRAP: kfd_dbg_trap_exception_code = 2;
pub const EC_QUEUE_WAVE_MATH_ERROR: kfd_dbg_trap_exception_code = 3;
pub const EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION: kfd_dbg_trap_exception_code = 4;
pub const EC_QUEUE_WAVE_MEMORY_VIOLATION: kfd_dbg_trap_exception_code = 5;
pub const EC_QUEUE_WAVE_APERTURE_VIOLATION: kfd_dbg_trap_exception_code = 6;
pub const EC_QUEUE_PACKET_DISPATCH_DIM_INVALID: kfd_dbg_trap_exception_code = 16;
pub const EC_QUEUE_PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID: kfd_dbg_trap_exception_code = 17;
pub const EC_QUEUE_PACKET_DISPATCH_CODE_INVALID: kfd_dbg_trap_exception_code = 18;
pub const EC_QUEUE_PACKET_RESERVED: kfd_dbg_trap_exception_code = 19;
pub const EC_QUEUE_PACKET_UNSUPPORTED: kfd_dbg_trap_exception_code = 20;
pub const EC_QUEUE_PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID: kfd_dbg_trap_exception_code = 21;
pub const EC_QUEUE_PACKET_DISPATCH_REGISTER_INVALID: kfd_dbg_trap_exception_code = 22;
pub const EC_QUEUE_PACKET_VENDOR_UNSUPPORTED: kfd_dbg_trap_exception_code = 23;
pub const EC_QUEUE_PREEMPTION_ERROR: kfd_dbg_trap_exception_code = 30;
pub const EC_QUEUE_NEW: kfd_dbg_trap_exception_code = 31;
pub const EC_DEVICE_QUEUE_DELETE: kfd_dbg_trap_exception_code = 32;
pub const EC_DEVICE_MEMORY_VIOLATION: kfd_dbg_trap_exception_code = 33;
pub const EC_DEVICE_RAS_ERROR: kfd_dbg_trap_exception_code = 34;
pub const EC_DEVICE_FATAL_HALT: kfd_dbg_trap_exception_code = 35;
pub const EC_DEVICE_NEW: kfd_dbg_trap_exception_code = 36;
pub const EC_PROCESS_RUNTIME: kfd_dbg_trap_exception_code = 48;
pub const EC_PROCESS_DEVICE_REMOVE: kfd_dbg_trap_exception_code = 49;
pub const EC_MAX: kfd_dbg_trap_exception_code = 50;
pub type kfd_dbg_trap_exception_code = c_uint;
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_ioctl_runtime_enable_args {
    pub r_debug: __u64,
    pub mode_mask: __u32,
    pub capabilities_mask: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_context_save_area_header {
    pub wave_state: kfd_context_save_area_header__bindgen_ty_1,
    pub debug_offset: __u32,
    pub debug_size: __u32,
    pub err_payload_addr: __u64,
    pub err_event_id: __u32,
    pub reserved1: __u32,
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct kfd_context_save_area_header__bindgen_ty_1 {
    pub control_stack_offset: __u32,
    pub control_stack_size: __u32,
    pub wave_state_offset: __u32,
    pub wave_state_size: __u32,
}
pub const KFD_REQUEST_ACQUIRE_VM: kfd_request = 21;
pub const KFD_REQUEST_ALLOC_MEMORY_OF_GPU: kfd_request = 22;
pub const KFD_REQUEST_ALLOC_QUEUE_GWS: kfd_request = 30;
pub const KFD_REQUEST_AVAILABLE_MEMORY: kfd_request = 35;
pub const KFD_REQUEST_CREATE_EVENT: kfd_request = 8;
pub const KFD_REQUEST_CREATE_QUEUE: kfd_request = 2;
pub const KFD_REQUEST_DESTROY_EVENT: kfd_request = 9;
pub const KFD_REQUEST_DESTROY_QUEUE: kfd_request = 3;
pub const KFD_REQUEST_EXPORT_DMABUF: kfd_request = 36;
pub const KFD_REQUEST_FREE_MEMORY_OF_GPU: kfd_request = 23;
pub const KFD_REQUEST_GET_CLOCK_COUNTERS: kfd_request = 5;
pub const KFD_REQUEST_GET_DMABUF_INFO: kfd_request = 28;
pub const KFD_REQUEST_GET_PROCESS_APERTURES_NEW: kfd_request = 20;
pub const KFD_REQUEST_GET_TILE_CONFIG: kfd_request = 18;
pub const KFD_REQUEST_GET_VERSION: kfd_request = 1;
pub const KFD_REQUEST_IMPORT_DMABUF: kfd_request = 29;
pub const KFD_REQUEST_MAP_MEMORY_TO_GPU: kfd_request = 24;
pub const KFD_REQUEST_RESET_EVENT: kfd_request = 11;
pub const KFD_REQUEST_RUNTIME_ENABLE: kfd_request = 37;
pub const KFD_REQUEST_SET_CU_MASK: kfd_request = 26;
pub const KFD_REQUEST_SET_EVENT: kfd_request = 10;
pub const KFD_REQUEST_SET_MEMORY_POLICY: kfd_request = 4;
pub const KFD_REQUEST_SET_SCRATCH_BACKING_VA: kfd_request = 17;
pub const KFD_REQUEST_SET_TRAP_HANDLER: kfd_request = 19;
pub const KFD_REQUEST_SET_XNACK_MODE: kfd_request = 33;
pub const KFD_REQUEST_SVM: kfd_request = 32;
pub const KFD_REQUEST_UNMAP_MEMORY_FROM_GPU: kfd_request = 25;
pub const KFD_REQUEST_UPDATE_QUEUE: kfd_request = 7;
pub const KFD_REQUEST_WAIT_EVENTS: kfd_request = 12;
pub type kfd_request = c_uint;
