//! `clGetDeviceInfo`.

use rocclr::compiler::spirv;
use rocclr::settings::settings;

use super::{ALIGNMENT, Device, group_limit, takes_spirv};
use crate::abi::version;
use crate::command_buffer;
use crate::platform::{self, Platform};
use crate::prelude::*;
use crate::queue::HOST_QUEUE_PROPERTIES;

/// Clients refuse old AMD drivers by the first number, which is ROCm 6.4's. They take "LC" to mean that the compiler is
/// LLVM's, with its built-ins and inline assembly, and they key their caches of binaries by the whole.
const DRIVER_VERSION: &str = concat!("3649.0 (HSA1.1,LC) clr-rs ", env!("CARGO_PKG_VERSION"));

const FLOATS: cl_device_fp_config = CL_FP_DENORM
    | CL_FP_INF_NAN
    | CL_FP_ROUND_TO_NEAREST
    | CL_FP_ROUND_TO_ZERO
    | CL_FP_ROUND_TO_INF
    | CL_FP_FMA;
const ATOMICS: cl_device_atomic_capabilities = CL_DEVICE_ATOMIC_ORDER_RELAXED
    | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
    | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
    | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
    | CL_DEVICE_ATOMIC_SCOPE_DEVICE
    | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;

/// Each group of names hands those that it does not know to the next.
#[inline]
pub fn clGetDeviceInfo(device: Handle<Device>, name: cl_device_info) -> Result<Info> {
    execution(device.get()?, name)
}

fn identity(device: &Device, name: cl_device_info) -> Result<Info> {
    let gpu = &device.gpu.info;
    Ok(match name {
        CL_DEVICE_TYPE => CL_DEVICE_TYPE_GPU.into(),
        CL_DEVICE_PLATFORM => Platform::only()?.into(),
        CL_DEVICE_NAME => Info::text(gpu.target.to_string()),
        CL_DEVICE_VENDOR => Info::constant(platform::VENDOR),
        CL_DEVICE_VENDOR_ID => 0x1002u32.into(),
        CL_DEVICE_PROFILE => Info::constant(platform::PROFILE),
        CL_DEVICE_VERSION => Info::constant(platform::VERSION),
        CL_DEVICE_NUMERIC_VERSION => version(3, 0).into(),
        CL_DRIVER_VERSION => Info::constant(DRIVER_VERSION),
        // 2.0 compiles too, but to list it would promise device-side enqueue.
        CL_DEVICE_OPENCL_C_VERSION => Info::constant("OpenCL C 1.2 clr-rs"),
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => version(1, 2).into(),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => Info::versions(
            [(1, 0), (1, 1), (1, 2), (3, 0)].map(|(major, minor)| ("OpenCL C", version(major, minor))),
        ),
        CL_DEVICE_OPENCL_C_FEATURES => Info::versions(device.features().map(|name| (name, version(3, 0)))),
        CL_DEVICE_EXTENSIONS => Info::constant(device.extension_text()),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            Info::versions(device.extensions().map(|name| (name, extension_version(name))))
        }
        // The form that says none has been.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => Info::constant("v0000-01-01-00"),
        CL_DEVICE_IL_VERSION => Info::text(
            spirv_minor_versions().map(|minor| format!("SPIR-V_1.{minor}")).collect::<Vec<_>>().join(" "),
        ),
        CL_DEVICE_ILS_WITH_VERSION => {
            Info::versions(spirv_minor_versions().map(|minor| ("SPIR-V", version(1, minor))))
        }
        CL_DEVICE_BUILT_IN_KERNELS => Info::constant(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => Info::default(),
        CL_DEVICE_AVAILABLE => device.gpu.check().is_ok().into(),
        CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => {
            true.into()
        }
        CL_DEVICE_REFERENCE_COUNT => 1u32.into(),
        CL_DEVICE_PARENT_DEVICE => Outgoing::<Device>::NULL.into(),
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => 0u32.into(),
        CL_DEVICE_PARTITION_PROPERTIES | CL_DEVICE_PARTITION_TYPE | CL_DEVICE_PARTITION_AFFINITY_DOMAIN => {
            0u64.into()
        }
        CL_DEVICE_UUID_KHR => uuid(gpu.uuid.trim_start_matches("GPU-")),
        CL_DRIVER_UUID_KHR => uuid(concat!("clr-rs ", env!("CARGO_PKG_VERSION"))),
        CL_DEVICE_LUID_VALID_KHR => false.into(),
        CL_DEVICE_LUID_KHR => 0u64.into(),
        CL_DEVICE_NODE_MASK_KHR => 0u32.into(),
        CL_DEVICE_PCI_BUS_INFO_KHR => {
            Info::list([gpu.pci.domain, gpu.pci.bus, gpu.pci.device, gpu.pci.function])
        }
        _ => return images(device, name),
    })
}

fn extension_version(name: &str) -> cl_version {
    match name {
        "cl_khr_command_buffer" => command_buffer::REVISION,
        "cl_khr_integer_dot_product" => version(2, 0),
        _ => version(1, 0),
    }
}

fn spirv_minor_versions() -> impl Iterator<Item = u32> {
    (0..=spirv::NEWEST_MINOR_VERSION).filter(|_| takes_spirv())
}

/// Text as 16 bytes, which is how HIP gives a device's too.
fn uuid(text: &str) -> Info {
    Info::list(text.bytes().chain([0; 16]).take(16))
}

#[inline(always)]
fn execution(device: &Device, name: cl_device_info) -> Result<Info> {
    let gpu = &device.gpu.info;
    Ok(match name {
        CL_DEVICE_MAX_COMPUTE_UNITS => gpu.processors.into(),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => gpu.clock_mhz.into(),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => 3u32.into(),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => Info::list([gpu.max_group_size as usize; 3]),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => group_limit().into(),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => (gpu.wave_size as usize).into(),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => (group_limit() as u32).div_ceil(gpu.wave_size).into(),
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        | CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT
        | CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT
        | CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => true.into(),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => 4u32.into(),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT | CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT => 2u32.into(),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_INT..=CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF => 1u32.into(),
        CL_DEVICE_SINGLE_FP_CONFIG => (FLOATS | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT).into(),
        CL_DEVICE_DOUBLE_FP_CONFIG | CL_DEVICE_HALF_FP_CONFIG => FLOATS.into(),
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => ATOMICS.into(),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => (ATOMICS | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM).into(),
        CL_DEVICE_MAX_PARAMETER_SIZE => 1024usize.into(),
        CL_DEVICE_PRINTF_BUFFER_SIZE => rocclr::services::PrintfBuffer::BYTES.into(),
        CL_DEVICE_EXECUTION_CAPABILITIES => CL_EXEC_KERNEL.into(),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => HOST_QUEUE_PROPERTIES.into(),
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => command_buffer::CAPABILITIES.into(),
        CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => HOST_QUEUE_PROPERTIES.into(),
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => 0u64.into(),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR => (CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_KHR
            | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED_KHR)
            .into(),
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT_KHR
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR => {
            // Signed, unsigned and mixed products, and then the same with a saturating sum.
            let is_fast = gpu.chip.has_byte_dot_product;
            Info::list([is_fast, is_fast, false].repeat(2))
        }
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => 1usize.into(),
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => 0u64.into(),
        CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE
        | CL_DEVICE_MAX_ON_DEVICE_QUEUES
        | CL_DEVICE_MAX_ON_DEVICE_EVENTS => 0u32.into(),
        _ => return memory(device, name),
    })
}

fn memory(device: &Device, name: cl_device_info) -> Result<Info> {
    let gpu = &device.gpu.info;
    Ok(match name {
        CL_DEVICE_ADDRESS_BITS => 64u32.into(),
        CL_DEVICE_ENDIAN_LITTLE | CL_DEVICE_PIPE_SUPPORT => true.into(),
        CL_DEVICE_GLOBAL_MEM_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => gpu.memory_bytes.into(),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE
        | CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE
        | CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE => device.max_allocation().into(),
        CL_DEVICE_MAX_CONSTANT_ARGS => 8u32.into(),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => (8 * ALIGNMENT as u32).into(),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => 128u32.into(),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => CL_READ_WRITE_CACHE.into(),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => gpu.cache_line_bytes.into(),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => u64::from(gpu.cache_bytes[0]).into(),
        CL_DEVICE_LOCAL_MEM_TYPE => CL_LOCAL.into(),
        CL_DEVICE_LOCAL_MEM_SIZE => u64::from(gpu.lds_bytes).into(),
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => (gpu.target.sramecc == code_object::Feature::On).into(),
        CL_DEVICE_HOST_UNIFIED_MEMORY => gpu.integrated.into(),
        CL_DEVICE_SVM_CAPABILITIES => {
            let atomics = if gpu.host_atomics { CL_DEVICE_SVM_ATOMICS } else { 0 };
            (CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER | atomics).into()
        }
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => 0u32.into(),
        CL_DEVICE_MAX_PIPE_ARGS | CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => 16u32.into(),
        CL_DEVICE_PIPE_MAX_PACKET_SIZE => crate::memory::MAX_PACKET_BYTES.into(),
        _ => return identity(device, name),
    })
}

fn images(device: &Device, name: cl_device_info) -> Result<Info> {
    let limits = device.gpu.info.images.unwrap_or_default();
    let count = |count: u32| Info::from(if device.has_images() { count } else { 0 });
    let texels = |texels: u32| Info::from(texels as usize);
    Ok(match name {
        CL_DEVICE_IMAGE_SUPPORT => device.has_images().into(),
        CL_DEVICE_MAX_READ_IMAGE_ARGS => count(128),
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => count(64),
        CL_DEVICE_MAX_SAMPLERS => count(16),
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => count(ALIGNMENT as u32),
        CL_DEVICE_IMAGE2D_MAX_WIDTH => texels(limits.size_2d[0]),
        CL_DEVICE_IMAGE2D_MAX_HEIGHT => texels(limits.size_2d[1]),
        CL_DEVICE_IMAGE3D_MAX_WIDTH => texels(limits.size_3d[0]),
        CL_DEVICE_IMAGE3D_MAX_HEIGHT => texels(limits.size_3d[1]),
        CL_DEVICE_IMAGE3D_MAX_DEPTH => texels(limits.size_3d[2]),
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => texels(limits.width_1d_buffer.min(1 << 27)),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => texels(limits.layers),
        _ => return crate::sharing::device_info(name).map_or_else(|| amd_attribute(device, name), Ok),
    })
}

/// `cl_amd_device_attribute_query`.
fn amd_attribute(device: &Device, name: cl_device_info) -> Result<Info> {
    const TOPOLOGY_PCIE: u8 = 1;
    let gpu = &device.gpu.info;
    Ok(match name {
        CL_DEVICE_BOARD_NAME_AMD => Info::text(&gpu.product_name),
        CL_DEVICE_PCIE_ID_AMD => gpu.chip_id.into(),
        CL_DEVICE_TOPOLOGY_AMD => {
            let address = [gpu.pci.bus, gpu.pci.device, gpu.pci.function].map(|part| part as u8);
            Info::list([TOPOLOGY_PCIE].into_iter().chain([0; 20]).chain(address))
        }
        CL_DEVICE_GFXIP_MAJOR_AMD => gpu.version[0].into(),
        CL_DEVICE_GFXIP_MINOR_AMD => gpu.version[1].into(),
        // In KiB: all that is free, and the largest block.
        CL_DEVICE_GLOBAL_FREE_MEMORY_AMD => {
            Info::list([device.gpu.free_memory()? >> 10; 2]).or_first::<usize>()
        }
        CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD => gpu.simds_per_processor.into(),
        CL_DEVICE_SIMD_WIDTH_AMD => if gpu.version[0] >= 10 { 32u32 } else { 16 }.into(),
        CL_DEVICE_SIMD_INSTRUCTION_WIDTH_AMD => 1u32.into(),
        CL_DEVICE_WAVEFRONT_WIDTH_AMD => gpu.wave_size.into(),
        CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD => (gpu.memory_bus_width / 32).into(),
        CL_DEVICE_GLOBAL_MEM_CHANNEL_BANKS_AMD => 4u32.into(),
        CL_DEVICE_GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD => 256u32.into(),
        CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD => gpu.lds_bytes.into(),
        CL_DEVICE_LOCAL_MEM_BANKS_AMD => 32u32.into(),
        CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD => false.into(),
        CL_DEVICE_AVAILABLE_ASYNC_QUEUES_AMD => (settings().rings as u32).into(),
        MAX_REAL_TIME_QUEUES_AMD | MAX_REAL_TIME_UNITS_AMD => 0u32.into(),
        CL_DEVICE_PROFILING_TIMER_OFFSET_AMD => {
            let since_1970 = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
            since_1970.saturating_sub(device.now()?).into()
        }
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD => group_limit().into(),
        CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD => (gpu.max_group_size as usize).into(),
        CL_DEVICE_PREFERRED_CONSTANT_BUFFER_SIZE_AMD => (16usize << 10).into(),
        _ => return Err(CL_INVALID_VALUE.into()),
    })
}

const MAX_REAL_TIME_QUEUES_AMD: cl_device_info = 0x404d;
const MAX_REAL_TIME_UNITS_AMD: cl_device_info = 0x404e;
