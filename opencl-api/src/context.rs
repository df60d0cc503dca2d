//! Contexts, and releasing what their queues may still be using.
//!
//! Commands that are with a stream hold no reference to what they use, which keeps a launch cheap. Instead, an
//! object's resources go once all the work that its context had submitted at its release has completed.

use std::ffi::{CString, c_char};
use std::mem;
use std::sync::Arc;

use rocclr::Runtime;
use rocclr::memory::{AddressMap, Allocation};
use rocclr::queue::{self, Serial, TimelineKind};
use rocclr::sync::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::device::Device;
use crate::platform::Platform;
use crate::prelude::*;
use crate::sharing::{GL_PROPERTIES, GlContext};

type Notify = extern "C" fn(*const c_char, usize, usize, UserData);

pub struct Context {
    pub devices: Vec<Shared<Device>>,
    pub gl: Option<Box<GlContext>>,
    properties: Vec<u64>,
    notify: Option<(Notify, UserData)>,
    /// The indices of its queues' streams, and of those of released queues that are still at work.
    pub streams: Mutex<FxHashSet<u32>>,
    /// What `clSVMAlloc` has returned, by address.
    pub shared_memory: Mutex<FxHashMap<usize, Arc<Allocation>>>,
    /// Releases resources, and runs none of the program's code.
    reaper: Serial,
    notifier: Serial,
    destructors: Destructors<Self>,
}

impl Kind for Context {
    const INVALID: cl_int = CL_INVALID_CONTEXT;

    fn pool() -> &'static Pool<Self> {
        static POOL: Pool<Context> = Pool::new();
        &POOL
    }

    #[inline]
    fn end(mut self, handle: Outgoing<Self>) {
        for allocation in mem::take(self.shared_memory.get_mut()).into_values() {
            self.free(allocation);
        }
        self.destructors.run(handle);
    }
}

impl Context {
    fn create(
        properties: Properties,
        notify: Option<Notify>,
        data: UserData,
        devices: impl FnOnce() -> Result<Vec<Shared<Device>>>,
    ) -> Result<Outgoing<Self>> {
        let properties = properties.read(CL_INVALID_PROPERTY)?;
        for &[name, value] in properties.as_chunks().0 {
            match name as cl_context_properties {
                // SAFETY: the program has passed the value as a platform.
                CL_CONTEXT_PLATFORM => _ = unsafe { Handle::<Platform>::at(value as usize) }.get()?,
                CL_CONTEXT_INTEROP_USER_SYNC => ensure(value <= CL_TRUE.into(), CL_INVALID_PROPERTY)?,
                name if GL_PROPERTIES.contains(&name) => {}
                _ => return Err(CL_INVALID_PROPERTY.into()),
            }
        }
        data.check(&notify)?;
        let devices = devices()?;
        Outgoing::new(Self {
            gl: GlContext::named(&properties, &devices)?.map(Box::new),
            devices,
            properties,
            notify: notify.map(|notify| (notify, data)),
            streams: Mutex::default(),
            shared_memory: Mutex::default(),
            reaper: Serial::default(),
            notifier: Serial::default(),
            destructors: Destructors::default(),
        })
    }

    /// The place of one of the context's devices.
    #[inline(always)]
    pub fn position(&self, device: &Handle<Device>) -> Result<usize> {
        self.position_of(device.get()?)
    }

    #[inline]
    pub fn position_of(&self, device: &Object<Device>) -> Result<usize> {
        Ok(self.devices.iter().position(|member| **member == *device).ok_or(CL_INVALID_DEVICE)?)
    }

    pub fn max_allocation(&self) -> usize {
        self.devices.iter().map(|device| device.max_allocation()).max().unwrap_or(0)
    }

    /// Tells the program's callback why a command failed.
    #[cold]
    pub fn report(&self, error: &ClError) {
        if let Some(((notify, data), cause)) = self.notify.zip(error.cause.as_ref()) {
            notify(CString::new(cause.to_string()).unwrap_or_default().as_ptr(), 0, 0, data);
        }
    }

    /// Takes the memory out of the address map now, and releases it when nothing can be using it.
    pub fn free(&self, allocation: Arc<Allocation>) {
        match Runtime::running() {
            Some(runtime) => self.retire(AddressMap::of(runtime).withdraw(allocation)),
            None => self.retire(allocation),
        }
    }

    /// Drops `resource` when the work submitted so far has completed.
    pub fn retire(&self, resource: impl Send + 'static) {
        self.after_work(&self.reaper, || drop(resource));
    }

    /// Runs the program's `callbacks` when the work submitted so far has completed.
    pub fn notify_after_work(&self, callbacks: impl FnOnce() + Send + 'static) {
        self.after_work(&self.notifier, callbacks);
    }

    fn after_work(&self, serial: &Serial, job: impl FnOnce() + Send + 'static) {
        let is_ours = |stream| self.streams.lock().contains(&stream);
        let mut pending = Vec::new();
        for device in &self.devices {
            // A lost device uses nothing.
            if !device.gpu.is_lost() {
                let points = queue::pending_points_where(device.gpu, &[TimelineKind::Independent], is_ours);
                pending.extend(points.unwrap_or_default());
            }
        }
        if pending.is_empty() {
            return job();
        }
        serial.push(self.devices[0].gpu, pending, job);
    }

    /// Allocates, if need be after waiting for the memory that is on its way out.
    pub fn allocate<T>(&self, allocate: impl Fn() -> rocclr::Result<T>) -> Result<T> {
        let retry = |_| self.devices[0].gpu.poll_until(|| self.reaper.is_idle()).and_then(|()| allocate());
        Ok(allocate().or_else(retry)?)
    }
}

pub type Destructor<T> = extern "C" fn(Outgoing<T>, UserData);

/// The callbacks to run when an object ends.
pub struct Destructors<T>(Mutex<Vec<(Destructor<T>, UserData)>>);

impl<T> Destructors<T> {
    pub fn add(&self, callback: Option<Destructor<T>>, data: UserData) -> Result<()> {
        self.0.lock().push((callback.ok_or(CL_INVALID_VALUE)?, data));
        Ok(())
    }

    pub fn is_empty(&mut self) -> bool {
        self.0.get_mut().is_empty()
    }

    pub fn run(mut self, handle: Outgoing<T>) {
        for &(callback, data) in self.0.get_mut().iter().rev() {
            callback(handle, data);
        }
    }
}

impl<T> Default for Destructors<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

pub fn clCreateContext(
    properties: Properties,
    count: cl_uint,
    devices: In<Handle<Device>>,
    notify: Option<Notify>,
    data: UserData,
) -> Result<Outgoing<Context>> {
    Context::create(properties, notify, data, || {
        let mut distinct = Vec::new();
        // SAFETY: OpenCL's contract makes the count that of the list.
        for device in unsafe { abi::items(&devices, count) }? {
            let device = device.get()?.share();
            if !distinct.contains(&device) {
                distinct.push(device);
            }
        }
        Ok(distinct)
    })
}

pub fn clCreateContextFromType(
    properties: Properties,
    wanted: cl_device_type,
    notify: Option<Notify>,
    data: UserData,
) -> Result<Outgoing<Context>> {
    Context::create(properties, notify, data, || Ok(Device::of_type(wanted)?.to_vec()))
}

pub fn clGetContextInfo(context: Handle<Context>, name: cl_context_info) -> Result<Info> {
    let context = context.get()?;
    Ok(match name {
        CL_CONTEXT_REFERENCE_COUNT => context.reference_count().into(),
        CL_CONTEXT_NUM_DEVICES => (context.devices.len() as cl_uint).into(),
        CL_CONTEXT_DEVICES => Info::list(context.devices.iter().map(|device| device.handle())),
        CL_CONTEXT_PROPERTIES => Info::list(context.properties.iter().copied()),
        _ => return Err(CL_INVALID_VALUE.into()),
    })
}

pub fn clSetContextDestructorCallback(
    context: Handle<Context>,
    callback: Option<Destructor<Context>>,
    data: UserData,
) -> Result<()> {
    context.get()?.destructors.add(callback, data)
}
