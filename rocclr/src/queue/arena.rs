//! Kernel arguments, bumped out of chunks. Waves read their arguments throughout a dispatch, so a full chunk is used
//! again only after a fence behind its last launch.

use platform_pal::hsa::Block;

use super::Queues;
use crate::device::Device;
use crate::error::Result;
use crate::sync::FreeList;

const CHUNK_BYTES: usize = 128 << 10;

/// The chunks that a device's timelines have given back.
pub type IdleChunks = FreeList<Block, 128>;

#[derive(Default)]
pub struct Arena {
    next: usize,
    /// The chunk's last byte, which is never handed out.
    sentinel: usize,
    chunk: Option<Block>,
    spare: Option<Block>,
}

impl Arena {
    #[inline]
    pub fn allocate(&mut self, size: usize, alignment: usize) -> Option<*mut u8> {
        let start = (self.next + alignment - 1) & !(alignment - 1);
        // Strictly inside, so that even empty arguments have a mapped address.
        if start + size >= self.sentinel {
            return None;
        }
        self.next = start + size;
        Some(start as *mut u8)
    }

    /// A byte of the present chunk that holds nothing, for flushing writes to VRAM.
    #[inline]
    pub fn sentinel(&self) -> *mut u8 {
        self.sentinel as *mut u8
    }

    /// Moves on to a chunk in which more than `bytes` are free, and returns the full one.
    pub fn renew(&mut self, device: &Device, bytes: usize) -> Result<Option<Block>> {
        let size = CHUNK_BYTES.max(bytes + 2);
        let mut used = None;
        if size == CHUNK_BYTES {
            used = self.spare.take().or_else(|| Queues::of(device).chunks.take());
        }
        let chunk = match used {
            Some(chunk) => chunk,
            None => device.argument_block(size, device.policy.launch_arguments)?,
        };
        self.next = chunk.address();
        self.sentinel = chunk.address() + chunk.size() - 1;
        Ok(self.chunk.replace(chunk))
    }

    pub fn recycle(&mut self, device: &Device, chunk: Block) {
        if chunk.size() == CHUNK_BYTES
            && let Some(surplus) = self.spare.replace(chunk)
        {
            Queues::of(device).chunks.put(surplus);
        }
    }
}
