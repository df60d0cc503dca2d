//! What a loader looks up by name. Nothing in the library calls these symbols, which the loader defines too.

use super::extension_function;
use super::shim::status;
use crate::platform::{self, Platform};
use crate::prelude::*;

pub extern "C" fn clGetExtensionFunctionAddress(name: Text) -> usize {
    extension_function(name)
}

pub extern "C" fn clGetExtensionFunctionAddressForPlatform(platform: Handle<Platform>, name: Text) -> usize {
    platform::clGetExtensionFunctionAddressForPlatform(platform, name).unwrap_or(0)
}

pub extern "C" fn clGetPlatformInfo(
    platform: Handle<Platform>,
    name: cl_platform_info,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    status("clGetPlatformInfo", |()| {
        let info = platform::clGetPlatformInfo(platform, name)?;
        // SAFETY: OpenCL's contract gives the value that much room.
        unsafe { info.deliver(room, value, size) }
    })
}

pub extern "C" fn clIcdGetPlatformIDsKHR(
    room: cl_uint,
    list: Out<Outgoing<Platform>>,
    count: Out<cl_uint>,
) -> cl_int {
    status("clIcdGetPlatformIDsKHR", |()| platform::clGetPlatformIDs(room, list, count))
}
