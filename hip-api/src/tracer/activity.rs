//! A tracer's records of work on the device.

use std::ffi::{CStr, CString};
use std::ptr;

use platform_pal::hsa::attribute;
use rocclr::activity::{Activity, Observer, Work};

use super::calls::CORRELATION;
use super::tracer;
use crate::prelude::*;

const ACTIVITY_DOMAIN: u32 = 2;

/// Kinds of work go by OpenCL's numbers for commands.
const KERNEL: (u32, &CStr) = (0x11f0, c"KernelExecution");
const COPY_TO_HOST: (u32, &CStr) = (0x11f3, c"CopyDeviceToHost");
const COPY_TO_DEVICE: (u32, &CStr) = (0x11f4, c"CopyHostToDevice");
const COPY: (u32, &CStr) = (0x11f5, c"CopyDeviceToDevice");
const FILL: (u32, &CStr) = (0x1207, c"FillBuffer");

pub extern "C" fn hipGetCmdName(kind: u32) -> *const c_char {
    let known =
        [KERNEL, COPY_TO_HOST, COPY_TO_DEVICE, COPY, FILL].into_iter().find(|(number, _)| *number == kind);
    known.map_or(c"Unknown command kind", |(_, name)| name).as_ptr()
}

/// roctracer's `activity_record_t`.
#[repr(C)]
struct Record {
    domain: u32,
    kind: u32,
    operation: u32,
    correlation: u64,
    times: [u64; 2],
    driver_node: u64,
    queue: u64,
    name_or_bytes: usize,
}

/// A dispatch is 0 and a copy 1.
fn operation(work: &Work) -> u32 {
    (!matches!(work, Work::Kernel(_))).into()
}

pub(super) struct Reporter;

impl Observer for Reporter {
    fn claim(&self, work: &Work) -> Option<u64> {
        (tracer()?(ACTIVITY_DOMAIN, operation(work), ptr::null_mut()) == 0).then(|| CORRELATION.get())
    }

    fn report(&self, &Activity { work, stream, correlation, times }: &Activity) {
        let Some(tracer) = tracer() else { return };
        let name;
        let ((kind, _), name_or_bytes) = match *work {
            Work::Kernel(ref kernel) => {
                name = CString::new(kernel.metadata.name.as_str()).unwrap_or_default();
                (KERNEL, name.as_ptr() as usize)
            }
            Work::Copy { bytes, to_device: false, from_device: true } => (COPY_TO_HOST, bytes),
            Work::Copy { bytes, to_device: true, from_device: false } => (COPY_TO_DEVICE, bytes),
            Work::Copy { bytes, .. } => (COPY, bytes),
            Work::Fill { bytes } => (FILL, bytes),
        };
        let mut record = Record {
            domain: ACTIVITY_DOMAIN,
            kind,
            operation: operation(work),
            correlation,
            times,
            driver_node: stream.device().agent().get(attribute::DRIVER_NODE).unwrap_or_default().into(),
            queue: stream.id().index.into(),
            name_or_bytes,
        };
        tracer(ACTIVITY_DOMAIN, record.operation, (&raw mut record).cast());
    }
}
