//! Offers the [dispatch tables](crate::dispatch) to rocprofiler-register, through which rocprofv3 and PyTorch's
//! profiler find them.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::{env, mem, ptr};

use platform_pal::library;
use rocclr::log::{self, Level};

use crate::device::{VERSION, uuid};
use crate::dispatch;
use crate::prelude::*;

const LIBRARY: &str = "librocprofiler-register.so.0";
/// Each has rocprofiler-register load a tool, or wait for one to attach.
const TOOL_VARIABLES: [&str; 4] = [
    "ROCP_TOOL_LIBRARIES",
    "ROCP_TOOL_ATTACH",
    "ROCPROFILER_REGISTER_LIBRARY",
    "ROCPROFILER_REGISTER_FORCE_LOAD",
];

type Register = unsafe extern "C" fn(
    name: *const c_char,
    version_function: extern "C" fn() -> u32,
    version: u32,
    tables: *const *const c_void,
    table_count: u64,
    id: *mut u64,
) -> c_int;

pub(crate) struct Offer {
    name: &'static CStr,
    is_made: AtomicBool,
}

pub(crate) static RUNTIME_OFFER: Offer = Offer::new(c"hip");
pub(crate) static COMPILER_OFFER: Offer = Offer::new(c"hip_compiler");
static TOOLS_OFFER: Offer = Offer::new(c"hip_tools");

impl Offer {
    const fn new(name: &'static CStr) -> Self {
        Self { name, is_made: AtomicBool::new(false) }
    }

    /// A process with no sign of a tool does not pay for loading the library.
    pub fn make_if_wanted<T>(&self, table: &'static T) {
        if self.is_made.load(Ordering::Relaxed)
            || !may_have_tool()
            || self.is_made.swap(true, Ordering::Relaxed)
        {
            return;
        }
        let path = library::locate(&[LIBRARY]).unwrap_or(LIBRARY.into());
        let Some(register) =
            library::foreign_function(path.as_os_str(), c"rocprofiler_register_library_api_table")
        else {
            return log::write(
                Level::Notice,
                format_args!("a profiler cannot see HIP calls without {LIBRARY}"),
            );
        };
        let table = ptr::from_ref(table).cast();
        let mut id = 0;
        // SAFETY: this is the function's prototype. The table lasts for ever, and tools write only its atomic slots.
        // The status says only that no tool took it.
        unsafe {
            mem::transmute::<usize, Register>(register)(
                self.name.as_ptr(),
                version,
                version(),
                &table,
                1,
                &mut id,
            )
        };
    }
}

fn may_have_tool() -> bool {
    TOOL_VARIABLES.iter().any(|name| env::var_os(name).is_some())
        || library::global_function(c"rocprofiler_configure").is_some()
        || library::locate_loaded(&[LIBRARY]).is_some()
}

extern "C" fn version() -> u32 {
    VERSION.major * 10_000 + VERSION.minor * 100
}

/// Unlike the other tables, this one holds functions that the runtime calls in a tool.
#[repr(C)]
struct ToolsTable {
    size: usize,
    report_devices: AtomicPtr<()>,
}

static TOOLS: ToolsTable =
    ToolsTable { size: size_of::<ToolsTable>(), report_devices: AtomicPtr::new(ptr::null_mut()) };

/// Tells a tool which GPUs HIP shows.
pub(crate) fn runtime_has_started(hip: &Hip) {
    // AMD's ROCr loads rocprofiler-register, and a tool that starts later finds only the tables that are there.
    dispatch::prepare_runtime_table();
    dispatch::prepare_compiler_table();
    TOOLS_OFFER.make_if_wanted(&TOOLS);
    let report = TOOLS.report_devices.load(Ordering::Acquire);
    // SAFETY: the slot is null, or the tool has put a function of this type there.
    let report = unsafe { mem::transmute::<*mut (), Option<extern "C" fn(usize, *const hipUUID)>>(report) };
    if let Some(report) = report {
        let uuids: Vec<_> = hip.devices.iter().map(|state| uuid(state.device)).collect();
        report(uuids.len(), uuids.as_ptr());
    }
}
