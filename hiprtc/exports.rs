//! hipRTC's exports, for the build scripts of libhiprtc and libamdhip64.

use versioned_exports::Export;

/// Each with its version in libamdhip64, for HIP 5, 6 or 7.
pub fn exports(generation: &str) -> impl Iterator<Item = Export> {
    let plain = |name, version| Export::new(name, Some(version), &format!("hiprtc::{name}"));
    let compile = format!("hiprtc::hiprtcCompileProgram::<{generation}>");
    let first = [
        "hiprtcAddNameExpression",
        "hiprtcCreateProgram",
        "hiprtcDestroyProgram",
        "hiprtcGetCode",
        "hiprtcGetCodeSize",
        "hiprtcGetErrorString",
        "hiprtcGetLoweredName",
        "hiprtcGetProgramLog",
        "hiprtcGetProgramLogSize",
        "hiprtcLinkAddData",
        "hiprtcLinkAddFile",
        "hiprtcLinkComplete",
        "hiprtcLinkCreate",
        "hiprtcLinkDestroy",
        "hiprtcVersion",
    ];
    (first.map(|name| plain(name, "hip_4.2")).into_iter())
        .chain(["hiprtcGetBitcode", "hiprtcGetBitcodeSize"].map(|name| plain(name, "hip_5.3")))
        .chain([Export::new("hiprtcCompileProgram", Some("hip_4.2"), &compile)])
}
