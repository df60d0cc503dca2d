//! Command queues. Each is one stream of the core.

mod admit;
mod held;
mod markers;

use std::sync::atomic::{AtomicU64, Ordering};

pub use admit::{Order, Submitter, Wanted};
use held::Held;
pub use held::{HeldCommand, submit_all};
pub use markers::*;
use rocclr::Stream;
use rocclr::queue::Serial;
use rocclr::stream::{Priority, StreamOptions};

use crate::context::Context;
use crate::device::Device;
use crate::prelude::*;

pub const HOST_QUEUE_PROPERTIES: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

pub struct Queue {
    pub context: Shared<Context>,
    pub device: Shared<Device>,
    /// The device's place in the context.
    pub position: usize,
    stream: Stream,
    properties: AtomicU64,
    property_list: Vec<u64>,
    held: Held,
    /// Submits the commands that occupy a thread while they run.
    transfers: Serial,
    pub callbacks: Serial,
}

impl Kind for Queue {
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;

    #[inline]
    fn pool() -> &'static Pool<Self> {
        static POOL: Pool<Queue> = Pool::new();
        &POOL
    }

    fn end(self, _: Outgoing<Self>) {
        let Self { context, stream, transfers, .. } = self;
        let is_busy = stream.point().and_then(|point| point.is_reached()).is_ok_and(|reached| !reached);
        // These fail only on a lost device.
        let destroy = move || {
            _ = stream.synchronize();
            context.streams.lock().remove(&stream.id().index);
            _ = stream.destroy();
        };
        if is_busy {
            transfers.push(stream.device(), Vec::from_iter(stream.point()), destroy)
        } else {
            destroy()
        }
    }
}

impl Queue {
    fn create(
        context: Handle<Context>,
        device: Handle<Device>,
        mut properties: cl_command_queue_properties,
        property_list: Properties,
    ) -> Result<Outgoing<Self>> {
        let context = context.get()?.share();
        let position = context.position(&device)?;
        let property_list = property_list.read(CL_INVALID_VALUE)?;
        let mut options = StreamOptions::default();
        let mut is_sized = false;
        for &[name, value] in property_list.as_chunks().0 {
            match (name, value.try_into().unwrap_or(0)) {
                _ if name == CL_QUEUE_PROPERTIES.into() => properties = value,
                _ if name == CL_QUEUE_SIZE.into() => is_sized = true,
                (CL_QUEUE_PRIORITY_KHR, CL_QUEUE_PRIORITY_HIGH_KHR) => options.priority = Priority::High,
                (CL_QUEUE_PRIORITY_KHR, CL_QUEUE_PRIORITY_MED_KHR) => options.priority = Priority::Normal,
                (CL_QUEUE_PRIORITY_KHR, CL_QUEUE_PRIORITY_LOW_KHR) => options.priority = Priority::Low,
                _ => return Err(CL_INVALID_VALUE.into()),
            }
        }
        check_properties(properties)?;
        // Only a queue on the device has a size.
        ensure(!is_sized, CL_INVALID_VALUE)?;

        let device = context.devices[position].clone();
        let stream = Stream::new(device.gpu, options)?;
        context.streams.lock().insert(stream.id().index);
        Outgoing::new(Self {
            context,
            device,
            position,
            stream,
            properties: properties.into(),
            property_list,
            held: Held::default(),
            transfers: Serial::default(),
            callbacks: Serial::default(),
        })
    }

    #[inline]
    fn has(&self, property: cl_command_queue_properties) -> bool {
        self.properties.load(Ordering::Relaxed) & property != 0
    }

    #[inline]
    pub fn is_out_of_order(&self) -> bool {
        self.has(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    }

    fn finish(&self) -> Result<()> {
        if !self.held.is_empty() {
            // The last first, so that the thread sleeps once and not for each.
            self.held.events().iter().rev().for_each(|event| _ = event.wait_until_settled());
        }
        Ok(self.stream.synchronize()?)
    }
}

fn check_properties(properties: cl_command_queue_properties) -> Result<()> {
    const ON_DEVICE: u64 = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let is_for_device = properties & !(CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_PROFILING_ENABLE) == ON_DEVICE;
    ensure(!is_for_device, CL_INVALID_QUEUE_PROPERTIES)?;
    ensure(properties & !HOST_QUEUE_PROPERTIES == 0, CL_INVALID_VALUE)
}

pub fn clCreateCommandQueue(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: cl_command_queue_properties,
) -> Result<Outgoing<Queue>> {
    Queue::create(context, device, properties, Properties::NULL)
}

pub fn clCreateCommandQueueWithProperties(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties,
) -> Result<Outgoing<Queue>> {
    Queue::create(context, device, 0, properties)
}

pub fn clGetCommandQueueInfo(queue: Handle<Queue>, name: cl_command_queue_info) -> Result<Info> {
    let queue = queue.get()?;
    Ok(match name {
        CL_QUEUE_CONTEXT => queue.context.handle().into(),
        CL_QUEUE_DEVICE => queue.device.handle().into(),
        CL_QUEUE_REFERENCE_COUNT => queue.reference_count().into(),
        CL_QUEUE_PROPERTIES => queue.properties.load(Ordering::Relaxed).into(),
        CL_QUEUE_PROPERTIES_ARRAY => Info::list(queue.property_list.iter().copied()),
        CL_QUEUE_DEVICE_DEFAULT => Outgoing::<Queue>::NULL.into(),
        CL_QUEUE_SIZE => return Err(CL_INVALID_COMMAND_QUEUE.into()),
        _ => return Err(CL_INVALID_VALUE.into()),
    })
}

pub fn clSetCommandQueueProperty(
    queue: Handle<Queue>,
    properties: cl_command_queue_properties,
    enable: cl_bool,
    before: Out<cl_command_queue_properties>,
) -> Result<()> {
    let queue = queue.get()?;
    check_properties(properties)?;
    if properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
        queue.finish()?;
    }
    before.set_if_wanted(match enable {
        CL_FALSE => queue.properties.fetch_and(!properties, Ordering::Relaxed),
        _ => queue.properties.fetch_or(properties, Ordering::Relaxed),
    });
    Ok(())
}

/// There are no queues on the device.
pub fn clSetDefaultDeviceCommandQueue(context: Handle<Context>, device: Handle<Device>) -> Result<()> {
    context.get()?.position(&device).and(Err(CL_INVALID_OPERATION.into()))
}

/// Every command is submitted as soon as it can be.
pub fn clFlush(queue: Handle<Queue>) -> Result<()> {
    Ok(queue.get()?.device.gpu.check()?)
}

pub fn clFinish(queue: Handle<Queue>) -> Result<()> {
    queue.get()?.finish()
}
