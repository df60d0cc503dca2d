//! What the engine, its queues and its copy streams share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use softgpu_engine::Result;

use crate::card::Card;
use crate::fence::Fences;
use crate::kernels::Kernels;
use crate::loading::Loader;
use crate::mailbox::MailboxServer;
use crate::memory::Memory;
use crate::program::Lifter;

pub struct EngineState {
    pub card: Arc<Card>,
    pub memory: Arc<Memory>,
    pub fences: Arc<Fences>,
    pub kernels: Kernels,
    pub loader: Arc<Loader>,
    pub mailbox: MailboxServer,
    /// How many kernels have been launched.
    pub dispatches: AtomicU64,
}

impl EngineState {
    pub fn new(lifter: Box<Lifter>) -> Result<Self> {
        let card = Card::open()?;
        let memory = Arc::new(Memory::new(&card)?);
        let loader = Loader::new(&card);
        let kernels = Kernels::new(&card, &loader, lifter);
        let mailbox = MailboxServer::new(&memory)?;
        let fences = Fences::new(&card);
        Ok(Self { card, memory, fences, kernels, loader, mailbox, dispatches: AtomicU64::new(0) })
    }
}
