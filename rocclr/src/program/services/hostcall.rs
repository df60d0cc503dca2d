//! Hostcall: a wave fills in a packet, pushes it on a stack, rings a doorbell and waits for the reply.
//!
//! The layout is that of the ROCm device library. One thread answers for the whole process, and never waits for a GPU.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{mem, thread};

use platform_pal::hsa::{Block, Grain, Signal};

use super::{heap, printf};
use crate::device::{Device, Key};
use crate::error::{Error, ErrorKind, Result};
use crate::log::{self, Level};
use crate::queue::HostcallMemory;
use crate::sync::{Lazy, LeafMutex, Mutex, rank};

const CALL_FUNCTION: u32 = 1;
const PRINTF: u32 = 2;
const DEVICE_MEMORY: u32 = 3;

/// In a packet's control word.
const AWAITING_REPLY: u32 = 1;
/// The thread looks up this often, in case an interrupt was lost.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

#[repr(C)]
struct Root {
    headers: *mut Header,
    payloads: *mut Payload,
    doorbell: u64,
    free: u64,
    ready: AtomicU64,
    /// A link is a packet's index in these bits and a tag in the others, or 0 for none.
    index_mask: u64,
}

#[repr(C)]
struct Header {
    next: u64,
    lanes: u64,
    service: u32,
    control: AtomicU32,
}

/// A lane's request, whose first two words become the reply.
type Words = [u64; 8];
type Payload = [Words; 64];

/// The packets of one ring.
struct HostcallBuffer {
    device: &'static Device,
    block: Block,
    packets: usize,
}

struct Listener {
    doorbell: Signal,
    buffers: LeafMutex<Vec<Weak<HostcallBuffer>>>,
}

/// A device's first buffer, and whether a ring has it.
type FirstBuffer = Mutex<Option<(Arc<HostcallBuffer>, bool)>, { rank::HOSTCALL }>;

static FIRST_BUFFER: Key<FirstBuffer> = Key::new();

/// Goes before a kernel that may make hostcalls is launched, while a failure can still be reported.
pub fn ensure_hostcall_buffer(device: &'static Device) -> Result<()> {
    let mut first = device.state(&FIRST_BUFFER).lock();
    if first.is_none() {
        *first = Some((HostcallBuffer::new(device)?, false));
    }
    Ok(())
}

/// A buffer for a ring. If memory has run out, the ring shares the first. That has a packet for every wave that can be
/// resident, and so falls short only while the driver has swapped out one ring's waves.
pub fn new_hostcall_buffer(device: &'static Device) -> Result<HostcallMemory> {
    let buffer = match &mut *device.state(&FIRST_BUFFER).lock() {
        Some((first, is_taken @ false)) => {
            *is_taken = true;
            first.clone()
        }
        Some((first, true)) => HostcallBuffer::new(device).unwrap_or_else(|_| first.clone()),
        None => HostcallBuffer::new(device)?,
    };
    Ok(HostcallMemory { address: buffer.address(), _owner: buffer })
}

impl HostcallBuffer {
    fn new(device: &'static Device) -> Result<Arc<Self>> {
        // Device code does not check for an empty free stack, so each wave that can be resident has a packet.
        let packets = (device.info.processors * device.info.waves_per_processor).max(2) as usize;
        let payloads_at =
            (size_of::<Root>() + packets * size_of::<Header>()).next_multiple_of(size_of::<Payload>());
        let block = device.host_block(payloads_at + packets * size_of::<Payload>(), Grain::Fine)?;
        let listener = Listener::get(device)?;
        let index_mask = packets.next_power_of_two() as u64 - 1;
        let link = |index: usize| index as u64 | (index_mask + 1);
        let root = block.address() as *mut Root;
        let payloads = (block.address() + payloads_at) as *mut Payload;
        // SAFETY: the block has room for the root and the headers, and nothing else knows of it yet.
        unsafe {
            let headers = root.add(1).cast::<Header>();
            for index in 0..packets {
                let next = if index + 1 < packets { link(index + 1) } else { 0 };
                headers.add(index).write(Header { next, lanes: 0, service: 0, control: AtomicU32::new(0) });
            }
            let doorbell = listener.doorbell.handle();
            root.write(Root {
                headers,
                payloads,
                doorbell,
                free: link(0),
                ready: AtomicU64::new(0),
                index_mask,
            });
        }
        let buffer = Arc::new(Self { device, block, packets });
        let mut buffers = listener.buffers.lock();
        buffers.retain(|buffer| buffer.strong_count() > 0);
        buffers.push(Arc::downgrade(&buffer));
        Ok(buffer)
    }

    fn address(&self) -> usize {
        self.block.address()
    }

    fn answer(&self, messages: &mut Messages) {
        let root = self.address() as *const Root;
        // SAFETY: `new` wrote the root, of which the device changes only the stacks. A packet on the ready stack is
        // ours until its control word is released.
        unsafe {
            let mut link = (*root).ready.swap(0, Ordering::Acquire);
            while link != 0 {
                let index = (link & (*root).index_mask) as usize;
                if index >= self.packets {
                    return self
                        .device
                        .lose(Error::new(ErrorKind::DeviceFault, "a kernel overwrote a hostcall"));
                }
                let header = (*root).headers.add(index);
                link = (*header).next;
                for lane in (0..64).filter(|lane| (*header).lanes >> lane & 1 != 0) {
                    self.serve((*header).service, &mut (*(*root).payloads.add(index))[lane], messages);
                }
                (*header).control.fetch_and(!AWAITING_REPLY, Ordering::Release);
            }
        }
    }

    /// # Safety
    /// A request to call a function must name one of the type that the device library documents.
    unsafe fn serve(&self, service: u32, words: &mut Words, messages: &mut Messages) {
        let reply = match (service, *words) {
            (CALL_FUNCTION, [function, ref inputs @ ..]) if function != 0 => {
                // SAFETY: the caller's contract.
                let function: extern "C" fn(&mut [u64; 2], &[u64; 7]) = unsafe { mem::transmute(function) };
                let mut outputs = [0; 2];
                function(&mut outputs, inputs);
                words[1] = outputs[1];
                Ok(outputs[0])
            }
            (PRINTF, _) => Ok(messages.receive(words)),
            // Running out is told by a null result.
            (DEVICE_MEMORY, [0, size, ..]) => Ok(heap::grant(self.device, size as usize).unwrap_or(0) as u64),
            (DEVICE_MEMORY, [address, ..]) => heap::take_back(self.device, address as usize).map(|()| 0),
            _ => {
                Err(Error::invalid(format_args!("a kernel asked for the unknown hostcall service {service}")))
            }
        };
        words[0] = reply.inspect_err(|error| log::write(Level::Notice, error)).unwrap_or(0);
    }
}

impl Listener {
    fn get(device: &Device) -> Result<&'static Self> {
        static LISTENER: Key<Lazy<&Listener, { rank::LEAF }>> = Key::new();
        let start = || {
            let doorbell = Signal::interrupting(device.agent().hsa(), 0)?;
            let listener: &Self = Box::leak(Box::new(Self { doorbell, buffers: Mutex::default() }));
            let thread = thread::Builder::new().name("clr-hostcall".into()).spawn(|| listener.listen());
            thread
                .map_err(|error| Error::new(ErrorKind::OutOfMemory, error).about("cannot start a thread"))?;
            Ok(listener)
        };
        device.runtime().state(&LISTENER).get_or_make(start).copied()
    }

    fn listen(&self) {
        let mut seen = 0;
        let mut messages = Messages::default();
        loop {
            seen = self.doorbell.wait_for_change(seen, LONGEST_SLEEP);
            let buffers: Vec<_> = self.buffers.lock().iter().filter_map(Weak::upgrade).collect();
            buffers.iter().for_each(|buffer| buffer.answer(&mut messages));
        }
    }
}

/// The `printf` calls whose pieces are still arriving.
#[derive(Default)]
struct Messages {
    open: HashMap<u64, Vec<u8>>,
    last_id: u64,
}

impl Messages {
    /// Returns the descriptor for the next piece, or after the last one the result of `printf`.
    fn receive(&mut self, [descriptor, data @ ..]: &Words) -> u64 {
        const BEGIN: u64 = 1;
        const END: u64 = 2;
        const ID_SHIFT: u32 = 8;
        let id = if descriptor & BEGIN != 0 {
            self.last_id += 1;
            self.last_id
        } else {
            descriptor >> ID_SHIFT
        };
        let data = &data[..(descriptor >> 5 & 7) as usize];
        self.open.entry(id).or_default().extend(data.iter().flat_map(|word| word.to_le_bytes()));
        if descriptor & END == 0 {
            return id << ID_SHIFT;
        }
        printf::print_message(&self.open.remove(&id).unwrap_or_default()) as u64
    }
}
