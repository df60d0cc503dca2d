//! What a device says of itself.

use rocclr::image::ROW_ALIGNMENT;
use rocclr::occupancy::Limits;
use rocclr::{Device, PciAddress, settings};

use super::DeviceState;
use crate::prelude::*;

/// The most blocks along each axis of a grid.
pub(crate) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 1 << 16, 1 << 16];

/// In bytes.
const WIDEST_TEXEL: usize = 16;

/// Such as `0000:03:00.0`.
pub(crate) fn pci_bus_id(device: &Device) -> String {
    let PciAddress { domain, bus, device, function } = device.info.pci;
    format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
}

fn text<const N: usize>(text: &str) -> [c_char; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).map_or(0, |&byte| byte as c_char))
}

pub(crate) fn uuid(device: &Device) -> hipUUID {
    hipUUID { bytes: text(device.info.uuid.trim_start_matches("GPU-")) }
}

/// Sizes that callers keep in an `int`.
pub(super) fn clamped(size: usize) -> c_int {
    size.try_into().unwrap_or(c_int::MAX)
}

fn features() -> hipDeviceArch_t {
    let mut features = hipDeviceArch_t::default();
    let present = [
        hipDeviceArch_t::set_hasGlobalInt32Atomics,
        hipDeviceArch_t::set_hasGlobalFloatAtomicExch,
        hipDeviceArch_t::set_hasSharedInt32Atomics,
        hipDeviceArch_t::set_hasSharedFloatAtomicExch,
        hipDeviceArch_t::set_hasFloatAtomicAdd,
        hipDeviceArch_t::set_hasGlobalInt64Atomics,
        hipDeviceArch_t::set_hasSharedInt64Atomics,
        hipDeviceArch_t::set_hasDoubles,
        hipDeviceArch_t::set_hasWarpVote,
        hipDeviceArch_t::set_hasWarpBallot,
        hipDeviceArch_t::set_hasWarpShuffle,
        hipDeviceArch_t::set_hasThreadFenceSystem,
        hipDeviceArch_t::set_has3dGrid,
    ];
    present.into_iter().for_each(|set| set(&mut features, 1));
    features
}

/// What is worked out once.
pub(super) struct Description {
    properties: hipDeviceProp_tR0600,
    pci_bus_id: String,
}

// SAFETY: the properties' only pointers are to registers, and we never follow them.
unsafe impl Send for Description {}
// SAFETY: as above.
unsafe impl Sync for Description {}

impl DeviceState {
    #[inline]
    fn description(&self) -> &Description {
        let describe =
            || Description { properties: properties(self.device), pci_bus_id: pci_bus_id(self.device) };
        self.description.get_or_init(describe)
    }

    #[inline]
    pub(super) fn properties(&self) -> &hipDeviceProp_tR0600 {
        &self.description().properties
    }
}

fn properties(device: &Device) -> hipDeviceProp_tR0600 {
    let info = &device.info;
    let hsa = device.runtime().hsa;
    let int = |value: u32| clamped(value as usize);
    let lds = info.lds_bytes as usize;
    let images = info.images.unwrap_or_default();
    let cooperative = (info.cooperative && settings::switch("GPU_ENABLE_COOP_GROUPS").unwrap_or(true)).into();
    let can_flush = info.hdp_flush_registers[0] != 0;
    let managed = hsa.has_svm().into();
    let threads = info.waves_per_processor * info.wave_size;
    let registers_per_lane = Limits::of(&info.target).map_or(256, |limits| limits.vgprs());
    let registers = int(registers_per_lane * info.wave_size * info.simds_per_processor);
    let has_pools = settings::switch("HIP_MEM_POOL_SUPPORT").unwrap_or(true);
    let linear_texture_bytes = clamped(WIDEST_TEXEL * images.width_1d_buffer as usize);
    let [width, height] = images.size_2d.map(|texels| texels as usize);
    let layered_1d = [images.width_1d_array, images.layers].map(int);
    let layered_2d = [images.size_2d_array[0], images.size_2d_array[1], images.layers].map(int);
    hipDeviceProp_tR0600 {
        name: text(&info.product_name),
        gcnArchName: text(&info.target.to_string()),
        uuid: uuid(device),
        major: int(info.version[0]),
        minor: int(info.version[1]),
        asicRevision: int(info.asic_revision),
        arch: features(),
        pciDomainID: int(info.pci.domain),
        pciBusID: int(info.pci.bus),
        pciDeviceID: int(info.pci.device),
        multiGpuBoardGroupID: int(info.pci.device),
        integrated: info.integrated.into(),

        multiProcessorCount: int(info.processors),
        clockRate: int(info.clock_mhz * 1000),
        clockInstructionRate: 1_000_000,
        warpSize: int(info.wave_size),
        maxThreadsPerBlock: int(info.max_group_size),
        maxThreadsDim: [int(info.max_group_size); 3],
        maxGridSize: MAX_GRID.map(int),
        maxThreadsPerMultiProcessor: int(threads),
        maxBlocksPerMultiProcessor: int(info.waves_per_processor),
        regsPerBlock: registers,
        regsPerMultiprocessor: registers,
        sharedMemPerBlock: lds,
        sharedMemPerBlockOptin: lds,
        maxSharedMemoryPerMultiProcessor: lds,
        sharedMemPerMultiprocessor: lds,
        concurrentKernels: 1,
        deviceOverlap: 1,
        asyncEngineCount: 8,
        streamPrioritiesSupported: 1,
        ipcEventSupported: 1,
        cooperativeLaunch: cooperative,
        cooperativeMultiDeviceLaunch: cooperative,
        cooperativeMultiDeviceUnmatchedFunc: cooperative,
        cooperativeMultiDeviceUnmatchedGridDim: cooperative,
        cooperativeMultiDeviceUnmatchedBlockDim: cooperative,
        cooperativeMultiDeviceUnmatchedSharedMem: cooperative,

        totalGlobalMem: info.memory_bytes,
        totalConstMem: clamped(info.memory_bytes) as usize,
        memPitch: clamped(info.memory_bytes) as usize,
        memoryClockRate: int(info.memory_clock_mhz * 1000),
        memoryBusWidth: int(info.memory_bus_width),
        l2CacheSize: int(info.cache_bytes[1]),
        persistingL2CacheMaxSize: int(info.cache_bytes[1]),
        globalL1CacheSupported: 1,
        localL1CacheSupported: 1,
        isLargeBar: info.large_bar.into(),
        hdpMemFlushCntl: info.hdp_flush_registers[0] as *mut c_uint,
        hdpRegFlushCntl: info.hdp_flush_registers[1] as *mut c_uint,
        gpuDirectRDMASupported: (can_flush && info.large_bar && hsa.has_dma_buf()).into(),
        gpuDirectRDMAFlushWritesOptions: if can_flush { hipFlushGPUDirectRDMAWritesOptionHost } else { 0 },
        canMapHostMemory: 1,
        hostRegisterSupported: 1,
        hostNativeAtomicSupported: info.host_atomics.into(),
        canUseHostPointerForRegisteredMem: info.integrated.into(),
        managedMemory: managed,
        concurrentManagedAccess: managed,
        unifiedAddressing: info.direct_host_access.into(),
        directManagedMemAccessFromHost: info.direct_host_access.into(),
        pageableMemoryAccess: hsa.has_pageable_access().into(),
        pageableMemoryAccessUsesHostPageTables: info.full_profile.into(),
        memoryPoolsSupported: has_pools.into(),
        memoryPoolSupportedHandleTypes: if has_pools { hipMemHandleTypePosixFileDescriptor } else { 0 },

        textureAlignment: ROW_ALIGNMENT,
        texturePitchAlignment: ROW_ALIGNMENT,
        surfaceAlignment: ROW_ALIGNMENT,
        maxTexture1D: int(images.width_1d),
        maxTexture1DLinear: linear_texture_bytes,
        maxTexture1DMipmap: linear_texture_bytes,
        maxTexture1DLayered: layered_1d,
        maxTexture2D: images.size_2d.map(int),
        maxTexture2DLayered: layered_2d,
        maxTexture2DLinear: [width, height, WIDEST_TEXEL * width].map(clamped),
        maxTexture3D: images.size_3d.map(int),
        maxSurface1D: int(images.width_1d),
        maxSurface1DLayered: layered_1d,
        maxSurface2D: images.size_2d.map(int),
        maxSurface2DLayered: layered_2d,
        maxSurface3D: images.size_3d.map(int),
        ..Default::default()
    }
}

/// The layout of before ROCm 6.
fn old_properties(state: &DeviceState) -> hipDeviceProp_tR0000 {
    let new = state.properties();
    let [major, minor, stepping] = state.device.info.version;
    macro_rules! unchanged {
        ($($field:ident)*) => {
            hipDeviceProp_tR0000 { $($field: new.$field,)* gcnArch: (major * 100 + minor * 10 + stepping) as c_int }
        };
    }
    unchanged! {
        name totalGlobalMem sharedMemPerBlock regsPerBlock warpSize maxThreadsPerBlock maxThreadsDim
        maxGridSize clockRate memoryClockRate memoryBusWidth totalConstMem major minor multiProcessorCount
        l2CacheSize maxThreadsPerMultiProcessor computeMode clockInstructionRate arch concurrentKernels
        pciDomainID pciBusID pciDeviceID maxSharedMemoryPerMultiProcessor isMultiGpuBoard canMapHostMemory
        gcnArchName integrated cooperativeLaunch cooperativeMultiDeviceLaunch maxTexture1DLinear
        maxTexture1D maxTexture2D maxTexture3D hdpMemFlushCntl hdpRegFlushCntl memPitch textureAlignment
        texturePitchAlignment kernelExecTimeoutEnabled ECCEnabled tccDriver
        cooperativeMultiDeviceUnmatchedFunc cooperativeMultiDeviceUnmatchedGridDim
        cooperativeMultiDeviceUnmatchedBlockDim cooperativeMultiDeviceUnmatchedSharedMem isLargeBar
        asicRevision managedMemory directManagedMemAccessFromHost concurrentManagedAccess
        pageableMemoryAccess pageableMemoryAccessUsesHostPageTables
    }
}

#[entry]
pub fn hipGetDevicePropertiesR0600(hip: &Hip, out: Out<hipDeviceProp_tR0600>, ordinal: c_int) -> Result<()> {
    out.required()?;
    out.set(*hip.state(ordinal)?.properties())
}

#[entry]
pub fn hipGetDevicePropertiesR0000(hip: &Hip, out: Out<hipDeviceProp_tR0000>, ordinal: c_int) -> Result<()> {
    out.required()?;
    out.set(old_properties(hip.state(ordinal)?))
}

/// Defines a call that picks the first device to have at least what the caller asks for, or else device 0.
macro_rules! choose_device {
    ($name:ident, $type:ty, $properties:path) => {
        #[entry]
        pub fn $name(hip: &Hip, out: Out<c_int>, wanted: In<$type>) -> Result<()> {
            let measures = |of: &$type| {
                let sizes = [
                    of.totalGlobalMem,
                    of.sharedMemPerBlock,
                    of.totalConstMem,
                    of.maxSharedMemoryPerMultiProcessor,
                ];
                let compute = [of.major, of.minor, of.multiProcessorCount, of.regsPerBlock, of.warpSize];
                let threads = [of.maxThreadsPerBlock, of.maxThreadsPerMultiProcessor];
                let memory = [of.memoryClockRate, of.memoryBusWidth, of.l2CacheSize];
                let counts = compute.into_iter().chain(threads).chain(memory);
                counts.map(i128::from).chain(sizes.map(|size| size as i128))
            };
            let wanted = wanted.get()?;
            let suffices =
                |state| measures(&$properties(state)).zip(measures(wanted)).all(|(has, wants)| has >= wants);
            out.set(hip.devices.iter().position(suffices).unwrap_or(0) as c_int)
        }
    };
}

choose_device!(hipChooseDeviceR0600, hipDeviceProp_tR0600, DeviceState::properties);
choose_device!(hipChooseDeviceR0000, hipDeviceProp_tR0000, old_properties);

#[entry]
pub fn hipDeviceGetName(hip: &Hip, out: Out<c_char>, room: c_int, ordinal: c_int) -> Result<()> {
    // SAFETY: `room` is the buffer's size.
    unsafe { out.set_text(&hip.device(ordinal)?.info.product_name, room) }
}

#[entry]
pub fn hipDeviceGetUuid(hip: &Hip, out: Out<hipUUID>, ordinal: c_int) -> Result<()> {
    out.set(uuid(hip.device(ordinal)?))
}

#[entry]
pub fn hipDeviceTotalMem(hip: &Hip, out: Out<usize>, ordinal: c_int) -> Result<()> {
    out.set(hip.device(ordinal)?.info.memory_bytes)
}

#[entry]
pub fn hipDeviceComputeCapability(
    hip: &Hip,
    major: Out<c_int>,
    minor: Out<c_int>,
    ordinal: c_int,
) -> Result<()> {
    let version = hip.device(ordinal)?.info.version;
    minor.required()?;
    major.set(version[0] as c_int)?;
    minor.set(version[1] as c_int)
}

/// A buffer that is too short gets what fits, and an error.
#[entry]
pub fn hipDeviceGetPCIBusId(hip: &Hip, out: Out<c_char>, room: c_int, ordinal: c_int) -> Result<()> {
    let id = &hip.state(ordinal)?.description().pci_bus_id;
    // SAFETY: `room` is the buffer's size.
    unsafe { out.set_text(id, room) }?;
    ensure(room as usize > id.len(), hipErrorInvalidValue)
}

#[entry]
pub fn hipDeviceGetByPCIBusId(hip: &Hip, out: Out<c_int>, id: Text) -> Result<()> {
    let id = id.get()?.to_string_lossy();
    let numbers: Option<Vec<_>> =
        id.trim().split([':', '.']).map(|part| u32::from_str_radix(part, 16).ok()).collect();
    let Some(&[domain, bus, device, function]) = numbers.as_deref() else {
        return Err(hipErrorInvalidValue.into());
    };
    let found = hip
        .devices
        .iter()
        .position(|state| state.device.info.pci == PciAddress { domain, bus, device, function });
    out.set(found.ok_or(hipErrorInvalidValue)? as c_int)
}

/// In elements of `format`, where the device's attribute counts bytes.
#[entry]
pub fn hipDeviceGetTexture1DLinearMaxWidth(
    hip: &Hip,
    out: Out<usize>,
    format: In<hipChannelFormatDesc>,
    ordinal: c_int,
) -> Result<()> {
    out.required()?;
    let hipChannelFormatDesc { x, y, z, w, .. } = *format.get()?;
    let bytes = hip.state(ordinal)?.properties().maxTexture1DLinear;
    let element_bytes = [x, y, z, w].map(i64::from).iter().sum::<i64>() / 8;
    ensure(element_bytes > 0, hipErrorInvalidValue)?;
    out.set(bytes as usize / element_bytes as usize)
}
