//! The whole of each libhiprtc.so.N: a jump to each function of the `hiprtc` crate.

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
