//! Kernel arguments, bumped out of chunks of uncached host memory. Waves read their arguments throughout a dispatch,
//! so a full chunk is used again only after a fence behind its last launch.

use platform_pal::hsa::{Block, Grain};

use crate::{Device, Result};

const CHUNK_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Arena {
    next: usize,
    end: usize,
    chunk: Option<Block>,
    spare: Option<Block>,
}

impl Arena {
    #[inline]
    pub fn allocate(&mut self, size: usize, alignment: usize) -> Option<*mut u8> {
        let start = (self.next + alignment - 1) & !(alignment - 1);
        // Strictly inside, so that even empty arguments have a mapped address.
        (start + size < self.end).then(|| {
            self.next = start + size;
            start as *mut u8
        })
    }

    /// Moves on to a chunk in which more than `bytes` are free, and returns the full one.
    pub fn renew(&mut self, device: &Device, bytes: usize) -> Result<Option<Block>> {
        let used = match bytes < CHUNK_BYTES {
            true => self.spare.take().or_else(|| device.streams.chunks.take()),
            false => None,
        };
        let chunk = used.map_or_else(|| device.host_block(CHUNK_BYTES.max(bytes + 1), Grain::Kernarg), Ok)?;
        (self.next, self.end) = (chunk.address(), chunk.address() + chunk.size());
        Ok(self.chunk.replace(chunk))
    }

    pub fn recycle(&mut self, device: &Device, chunk: Block) {
        if chunk.size() == CHUNK_BYTES
            && let Some(surplus) = self.spare.replace(chunk)
        {
            device.streams.chunks.put(surplus);
        }
    }
}
