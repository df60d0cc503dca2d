//! Exports that link, so that programs which bind at load still start, and answer `hipErrorNotSupported`.
//! `api.tsv` marks them, and `docs/compatibility.md` gives the reasons.

use rocclr::ErrorKind;

use crate::entry::without_runtime;
use crate::prelude::*;

macro_rules! unsupported {
    ($($name:ident)*) => {$(
        pub extern "C" fn $name() -> Status {
            without_runtime(stringify!($name), refuse)
        }
    )*};
}

fn refuse() -> Result<()> {
    Err(HipError::because(
        hipErrorNotSupported,
        ErrorKind::NotSupported,
        "clr-rs does not implement this call",
    ))
}

include!(concat!(env!("OUT_DIR"), "/unsupported.rs"));
