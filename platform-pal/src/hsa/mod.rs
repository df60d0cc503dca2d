//! Owned HSA objects. Each releases itself on drop; none knows whether the GPU still uses it, so the calls that
//! hand one to the GPU are `unsafe`.

mod agent;
mod copy;
mod executable;
mod fault;
mod image;
mod memory;
mod packet;
mod pointer_info;
mod queue;
mod sharing;
mod signal;
mod svm;
mod virtual_memory;

use std::ffi::{CStr, c_void};
use std::time::Duration;
use std::{fmt, ptr};

pub use agent::{Agent, Attribute, attribute};
pub use copy::{Pitches, Transfer};
pub use executable::Executable;
pub use fault::Fault;
pub use hsa_sys as sys;
use hsa_sys::*;
pub use image::{AMD_VENDOR_ID, Capability, ImageDescriptor, ImageMetadata, SamplerDescriptor};
pub use memory::{Block, Grain, Link, Lock, Pool};
pub use packet::{Dispatch, Packet, Scope};
pub use pointer_info::PointerInfo;
pub use queue::{Priority, Queue};
pub use sharing::{BlockToken, Import};
pub use signal::Signal;
pub use svm::{Advice, SvmRange};
pub use virtual_memory::{Access, Physical, Reservation, VirtualMapping};

use crate::library;

pub type Result<T> = std::result::Result<T, HsaError>;

/// A failed HSA call.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{call} failed: {description}")]
pub struct HsaError {
    pub call: &'static str,
    pub status: hsa_status_t,
    pub description: String,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Init(#[from] HsaError),
}

/// Calls a function of the table and turns its status into a [`Result`].
macro_rules! call {
    ($hsa:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $hsa.check(stringify!($function), ($hsa.api.$function)($($argument),*))
    };
}
use call;

/// Loads the HSA runtime that the dynamic loader finds, or else ROCm's. AMD's own libraries lie beside that one and
/// reach it by their run path, so a working ROCm need not be known to the loader.
pub fn open_library() -> std::result::Result<Api, OpenError> {
    Api::open().or_else(|error| match library::locate(&[LIBRARY]) {
        Some(path) => Api::open_path(path),
        None => Err(error),
    })
}

/// The initialised HSA runtime. It is never shut down: other libraries share it, and calls arrive until the
/// last static destructor.
pub struct Hsa {
    api: Api,
    ticks_per_second: u64,
    svm: bool,
    pageable_access: bool,
    virtual_memory: bool,
}

impl Hsa {
    pub fn start() -> std::result::Result<&'static Self, StartError> {
        let mut hsa = Self {
            api: open_library()?,
            ticks_per_second: 0,
            svm: false,
            pageable_access: false,
            virtual_memory: false,
        };
        // SAFETY: `hsa_init` has no precondition, and the frequency is a u64.
        unsafe {
            call!(hsa, hsa_init())?;
            hsa.ticks_per_second = hsa.system_info::<u64>(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)?.max(1);
        }
        hsa.svm = hsa.flag(HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED)?;
        hsa.pageable_access = hsa.flag(HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT)?;
        hsa.virtual_memory = hsa.flag(HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED)?;
        Ok(Box::leak(Box::new(hsa)))
    }

    /// Whether anonymous host pages can be made accessible to the GPUs.
    pub fn has_svm(&self) -> bool {
        self.svm
    }

    /// Whether every GPU reaches pageable memory unasked.
    pub fn has_pageable_access(&self) -> bool {
        self.pageable_access
    }

    /// Whether device memory can be exported as a dma-buf.
    pub fn has_dma_buf(&self) -> bool {
        self.flag(HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED).unwrap_or(false)
    }

    pub fn has_virtual_memory(&self) -> bool {
        self.virtual_memory
    }

    /// The clock that packets are stamped with, in nanoseconds.
    pub fn now(&self) -> Result<u64> {
        // SAFETY: the timestamp is a u64.
        Ok(self.nanoseconds(unsafe { self.system_info(HSA_SYSTEM_INFO_TIMESTAMP) }?))
    }

    fn ticks(&self, duration: Duration) -> u64 {
        (duration.as_secs_f64() * self.ticks_per_second as f64) as u64
    }

    fn nanoseconds(&self, ticks: u64) -> u64 {
        (u128::from(ticks) * 1_000_000_000 / u128::from(self.ticks_per_second)) as u64
    }

    fn flag(&self, attribute: hsa_system_info_t) -> Result<bool> {
        // SAFETY: every caller names a one-byte attribute.
        Ok(if_known(unsafe { self.system_info::<u8>(attribute) })? != 0)
    }

    /// # Safety
    /// `T` must be the attribute's type.
    unsafe fn system_info<T: Default>(&self, attribute: hsa_system_info_t) -> Result<T> {
        // SAFETY: the caller vouches for the width.
        read(|value| unsafe { call!(self, hsa_system_get_info(attribute, value)) })
    }

    #[inline]
    fn check(&self, call: &'static str, status: hsa_status_t) -> Result<()> {
        if status == HSA_STATUS_SUCCESS {
            return Ok(());
        }
        Err(HsaError { call, status, description: self.describe(status) })
    }

    #[cold]
    fn describe(&self, status: hsa_status_t) -> String {
        if status == STATUS_FUNCTION_MISSING {
            return "this HSA runtime lacks the function".into();
        }
        let mut text = ptr::null();
        // SAFETY: `text` is writable, and on success points to a static C string.
        unsafe {
            if (self.api.hsa_status_string)(status, &mut text) != HSA_STATUS_SUCCESS {
                return format!("status {status:#x}");
            }
            CStr::from_ptr(text).to_string_lossy().into_owned()
        }
    }
}

impl fmt::Debug for Hsa {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Hsa")
    }
}

/// The answer to a query, or zeros from a runtime that is too old to know it. Any other failure stays one.
pub fn if_known<T: Default>(answer: Result<T>) -> Result<T> {
    answer.or_else(|error| {
        if error.status == HSA_STATUS_ERROR_INVALID_ARGUMENT { Ok(T::default()) } else { Err(error) }
    })
}

/// Runs a query that writes one value.
fn read<T: Default>(query: impl FnOnce(*mut c_void) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    query((&raw mut value).cast())?;
    Ok(value)
}

type Visitor<T> = Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>;

/// Gathers what an `iterate` function visits.
fn collect<T>(iterate: impl FnOnce(Visitor<T>, *mut c_void) -> Result<()>) -> Result<Vec<T>> {
    unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> hsa_status_t {
        // SAFETY: `items` is the vector below, which outlives the iteration.
        unsafe { &mut *items.cast::<Vec<T>>() }.push(item);
        HSA_STATUS_SUCCESS
    }
    let mut items = Vec::<T>::new();
    iterate(Some(push::<T>), (&raw mut items).cast())?;
    Ok(items)
}
