//! `libamdhip64.so.7`: the entry points of `hip-api` under AMD's names and symbol versions.

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
