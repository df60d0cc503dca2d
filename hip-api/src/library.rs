//! Exports that concern the library itself, and helpers that compiled code links to.

use std::ffi::CStr;
use std::ptr;

use half::f16;
use platform_pal::library::own_export;
use rocclr::log::{self, Level};

use crate::prelude::*;

/// The flags choose the default stream, and HIP 6 ignores them.
#[entry(without_runtime)]
pub fn hipGetProcAddress(
    name: Text,
    out: Out<Address>,
    version: c_int,
    _flags: u64,
    result: Out<hipDriverProcAddressQueryResult>,
) -> Result<()> {
    let name = match out.required().and(name.get())? {
        name if version >= 600 && name == c"hipGetDeviceProperties" => c"hipGetDevicePropertiesR0600",
        name if version >= 600 && name == c"hipChooseDevice" => c"hipChooseDeviceR0600",
        name => name,
    };
    let found = own_export(name);
    result
        .set_if_wanted(found.map_or(HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND, |_| HIP_GET_PROC_ADDRESS_SUCCESS));
    out.set(found.unwrap_or(0)).and(ensure(found.is_some(), hipErrorInvalidValue))
}

// The debugger logs these three.

pub extern "C" fn amd_dbgapi_get_build_name() -> *const c_char {
    concat!("clr-rs ", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

pub extern "C" fn amd_dbgapi_get_git_hash() -> *const c_char {
    <&CStr>::default().as_ptr()
}

pub extern "C" fn amd_dbgapi_get_build_id() -> usize {
    0
}

/// A precompiled header suits only the clang that made it, so there is none.
pub extern "C" fn __hipGetPCH(header: Out<*const c_char>, size: Out<c_uint>) {
    log::write(Level::Notice, "__hipGetPCH: clr-rs has no precompiled header");
    header.set_if_wanted(ptr::null());
    size.set_if_wanted(0);
}

pub extern "C" fn __gnu_h2f_ieee(half: u16) -> f32 {
    f16::from_bits(half).into()
}

pub extern "C" fn __gnu_f2h_ieee(single: f32) -> u16 {
    f16::from_f32(single).to_bits()
}
