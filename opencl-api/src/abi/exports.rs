//! What a loader looks up by name. Nothing in the library calls these symbols, which the loader defines too.

use std::ffi::c_char;

use super::extension_function;
use super::shim::status;
use crate::platform::{self, Platform};
use crate::prelude::*;

pub extern "C" fn clGetExtensionFunctionAddress(name: In<c_char>) -> usize {
    extension_function(name)
}

pub extern "C" fn clGetExtensionFunctionAddressForPlatform(
    platform: Handle<Platform>,
    name: In<c_char>,
) -> usize {
    platform::clGetExtensionFunctionAddressForPlatform(platform, name).unwrap_or(0)
}

pub extern "C" fn clGetPlatformInfo(
    platform: Handle<Platform>,
    name: cl_platform_info,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    status("clGetPlatformInfo", |()| platform::clGetPlatformInfo(platform, name)?.deliver(room, value, size))
}

pub extern "C" fn clIcdGetPlatformIDsKHR(
    room: cl_uint,
    list: Out<Handle<Platform>>,
    count: Out<cl_uint>,
) -> cl_int {
    status("clIcdGetPlatformIDsKHR", |()| platform::clGetPlatformIDs(room, list, count))
}
