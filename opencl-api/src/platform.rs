//! The one platform. Naming it starts nothing, so listing platforms is harmless on any machine.

use std::sync::LazyLock;

use crate::abi::{extension_function, version};
use crate::prelude::*;

/// Clients choose their tuning by AMD's names.
const NAME: &str = "AMD Accelerated Parallel Processing";
pub const VENDOR: &str = "Advanced Micro Devices, Inc.";
pub const PROFILE: &str = "FULL_PROFILE";
pub const VERSION: &str = concat!("OpenCL 3.0 clr-rs ", env!("CARGO_PKG_VERSION"));
const EXTENSIONS: [&str; 3] = ["cl_khr_icd", "cl_khr_extended_versioning", "cl_khr_create_command_queue"];

pub fn extensions() -> impl Iterator<Item = &'static str> {
    EXTENSIONS.into_iter().chain(crate::sharing::EXTENSIONS)
}

pub struct Platform;

impl Kind for Platform {
    const INVALID: cl_int = CL_INVALID_PLATFORM;

    fn pool() -> &'static Pool<Self> {
        static POOL: Pool<Platform> = Pool::new();
        &POOL
    }
}

impl Platform {
    pub fn only() -> Result<Outgoing<Self>> {
        static ONLY: LazyLock<Result<Outgoing<Platform>>> = LazyLock::new(|| Outgoing::new(Platform));
        ONLY.clone()
    }

    /// Null stands for this platform.
    #[inline(always)]
    pub fn check(handle: Handle<Self>) -> Result<()> {
        if handle.is_null() { Ok(()) } else { handle.get().map(drop) }
    }
}

/// Whether a call that lists platforms or devices was given somewhere to put its answer.
pub fn check_listing<T: Copy>(room: cl_uint, list: Out<T>, count: Out<cl_uint>) -> Result<()> {
    ensure(if list.is_null() { !count.is_null() } else { room != 0 }, CL_INVALID_VALUE)
}

pub fn clGetPlatformIDs(room: cl_uint, list: Out<Outgoing<Platform>>, count: Out<cl_uint>) -> Result<()> {
    check_listing(room, list, count)?;
    list.set_if_wanted(Platform::only()?);
    count.set_if_wanted(1);
    Ok(())
}

#[inline(always)]
pub fn clGetPlatformInfo(platform: Handle<Platform>, name: cl_platform_info) -> Result<Info> {
    Platform::check(platform)?;
    Ok(match name {
        CL_PLATFORM_PROFILE => Info::constant(PROFILE),
        CL_PLATFORM_VERSION => Info::constant(VERSION),
        CL_PLATFORM_NUMERIC_VERSION => version(3, 0).into(),
        CL_PLATFORM_NAME => Info::constant(NAME),
        CL_PLATFORM_VENDOR => Info::constant(VENDOR),
        CL_PLATFORM_EXTENSIONS => Info::text(extensions().collect::<Vec<_>>().join(" ")),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => Info::versions(extensions().map(|name| (name, version(1, 0)))),
        CL_PLATFORM_HOST_TIMER_RESOLUTION => 1u64.into(),
        CL_PLATFORM_ICD_SUFFIX_KHR => Info::constant("AMD"),
        _ => crate::sharing::platform_info(name).ok_or(CL_INVALID_VALUE)?,
    })
}

pub fn clGetExtensionFunctionAddress(name: Text) -> Result<usize> {
    Ok(extension_function(name))
}

pub fn clGetExtensionFunctionAddressForPlatform(platform: Handle<Platform>, name: Text) -> Result<usize> {
    platform.get().map(|_| extension_function(name))
}

/// Only a hint, and comgr cannot be unloaded safely.
pub fn clUnloadCompiler() -> Result<()> {
    Ok(())
}

pub fn clUnloadPlatformCompiler(platform: Handle<Platform>) -> Result<()> {
    platform.get().map(drop)
}
