//! Runs IR on the card, with no device or runtime around the engine.

use std::sync::{Arc, Mutex};

use softgpu_engine::{CodeImage, DeviceMemory, Dispatch, DispatchPacket, Engine, Queue, QueueContext};
use softgpu_ir::Function;

use crate::Result;

const PAGE: u64 = 4096;

/// Where a kernel's buffers lie.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    Device,
    Host,
}

pub struct Rig {
    queue: Box<dyn Queue>,
    engine: Box<dyn Engine>,
    /// What the engine's lifter answers with.
    next: Arc<Mutex<Option<Function>>>,
}

impl Rig {
    pub fn open() -> Result<Self> {
        let next = Arc::new(Mutex::new(None::<Function>));
        let source = next.clone();
        let engine =
            softgpu_nvidia::open_with(Box::new(move |_, _, _| Ok(source.lock().unwrap().take().unwrap())))?;
        let queue = engine.create_queue(QueueContext {
            address: 0,
            interrupt: Arc::new(drop),
            cancelled: Arc::default(),
        })?;
        Ok(Self { queue, engine, next })
    }

    fn memory(&self) -> &dyn DeviceMemory {
        self.engine.memory().expect("a card has memory")
    }

    /// Runs `function` over copies of `buffers`, whose addresses are its arguments.
    pub fn run(
        &mut self,
        function: Function,
        packet: &DispatchPacket,
        buffers: &mut [&mut [u8]],
        home: Home,
    ) -> Result<()> {
        let sizes: Vec<u64> =
            buffers.iter().map(|buffer| (buffer.len() as u64).next_multiple_of(PAGE)).collect();
        let size = sizes.iter().sum();
        let mut host = vec![0u8; (size + PAGE) as usize];
        let start = match home {
            Home::Device => self.memory().allocate(size)?,
            Home::Host => self.memory().pin((host.as_mut_ptr() as u64).next_multiple_of(PAGE), size)?,
        };
        let addresses: Vec<u64> =
            (0..sizes.len()).map(|index| start + sizes[..index].iter().sum::<u64>()).collect();
        for (buffer, &address) in buffers.iter().zip(&addresses) {
            // SAFETY: the buffer is readable, and its copy has room.
            unsafe { self.memory().copy(address, buffer.as_ptr() as u64, buffer.len() as u64) }?;
        }
        self.launch(function, packet, &addresses)?;
        for (buffer, address) in buffers.iter_mut().zip(addresses) {
            // SAFETY: the buffer is writable.
            unsafe { self.memory().copy(buffer.as_mut_ptr() as u64, address, buffer.len() as u64) }?;
        }
        match home {
            Home::Device => self.memory().free(start, size),
            Home::Host => self.memory().unpin(start, size),
        }
        Ok(())
    }

    fn launch(&mut self, function: Function, packet: &DispatchPacket, arguments: &[u64]) -> Result<()> {
        *self.next.lock().unwrap() = Some(function);
        let kernel =
            softgpu_engine::Function { name: "check".into(), offset: 0, size: 0, descriptor: Some(0) };
        let image = Arc::new(CodeImage {
            address: 0,
            bytes: Vec::new(),
            processor: String::new(),
            text: Vec::new(),
            functions: Vec::new(),
        });
        let kernargs: Vec<u8> = arguments.iter().flat_map(|argument| argument.to_le_bytes()).collect();
        self.engine.load(&image)?;
        self.queue.dispatch(&Dispatch {
            packet,
            packet_address: 0,
            id: 0,
            image: &image,
            kernel: &kernel,
            descriptor: &[0; 64],
            kernargs: &kernargs,
            cooperative: false,
            observer: None,
            inspector: None,
            addresses: None,
        })?;
        self.queue.drain()?;
        self.engine.unload(&image);
        Ok(())
    }
}
