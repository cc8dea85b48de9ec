//! Creating, keeping and releasing chunks.

use super::chunks::Chunk;
use super::ranking::Standing;
use super::{MOVABLE, Outcome, RangeAllocator};
use crate::range::spans::{NodeId, Taken};
use crate::range::{Backend, RangeError};

/// How many tight gaps are tried before a chunk is created. Only a refusal is worth trying them all.
const TRIES_BEFORE_GROWTH: usize = 256;

impl<B: Backend> RangeAllocator<B> {
    /// Takes a request of `size` bytes that the constant-time look has not placed.
    #[cold]
    pub(super) fn search_or_grow(
        &mut self,
        tier: usize,
        len: u64,
        align: u64,
        size: u64,
    ) -> Outcome<Taken, B> {
        let chunks = &mut self.tiers[tier];
        let host = if let Some(index) = chunks.ranking.empty_chunk() {
            chunks.in_use += 1;
            chunks.ranking.is_stirred = true;
            chunks.set_open(index, true);
            chunks.chunks[index].head
        } else if let Some(host) = chunks.spans.search_first(TRIES_BEFORE_GROWTH, len, align) {
            host
        } else {
            (self.grow(tier, size))
                .or_else(|error| self.tiers[tier].spans.search(len, align).ok_or(error))
                .inspect_err(|_| self.failures += 1)?
        };
        Ok(self.tiers[tier].spans.take_after(host, len, align, MOVABLE))
    }

    /// Adds a chunk that is about to be used, and returns its head.
    fn grow(&mut self, tier: usize, request: u64) -> Outcome<NodeId, B> {
        let chunks = &mut self.tiers[tier];
        let size = match chunks.is_dedicated {
            true => request,
            false => chunks.span,
        };
        chunks.reserve_nodes(2).map_err(RangeError::no_memory)?;
        self.by_key.reserve().map_err(RangeError::no_memory)?;
        let index = chunks.chunks.reserve().map_err(RangeError::no_memory)?;
        let base = chunks.base(index).ok_or(RangeError::SpanTooLong)?;
        let capacity = (self.capacity.checked_add(size)).ok_or(RangeError::SpanTooLong)?;
        let memory = (self.backend.create_chunk(size)).map_err(|error| RangeError::Backend {
            chunk_size: size,
            error,
        })?;

        let key = self.backend.key(&self.backend.pointer(&memory, 0));
        self.by_key.insert(key, (tier, index));
        let head = chunks.spans.add_span(base, chunks.span);
        chunks.chunks.insert(Chunk {
            memory,
            size,
            excess: size - chunks.span,
            head,
            used: 0,
            holds: 0,
            is_closed: false,
            largest: (0, head),
            by_offset: None,
            standing: Standing::default(),
        });
        (chunks.count, chunks.in_use) = (chunks.count + 1, chunks.in_use + 1);
        chunks.ranking.is_stirred = true;
        self.capacity = capacity;
        self.chunks_created += 1;
        Ok(head)
    }

    /// Ranks a chunk that has lost bytes or a hold. If that leaves it empty, it is kept or released.
    #[cold]
    pub(super) fn settle(&mut self, tier: usize, index: u32) {
        let chunks = &mut self.tiers[tier];
        chunks.rank_emptier(index);
        if !chunks.chunks[index].is_empty() {
            return;
        }
        chunks.in_use -= 1;
        chunks.ranking.is_stirred = true;
        chunks.chunks[index].largest.0 = 0;
        chunks.set_open(index, false);
        if chunks.is_dedicated || chunks.count - chunks.in_use > self.kept_chunks {
            self.release_chunk(tier, index);
        }
    }

    /// The chunk is empty.
    fn release_chunk(&mut self, tier: usize, index: u32) {
        let chunks = &mut self.tiers[tier];
        chunks.move_to(index, None);
        let chunk = chunks.chunks.remove(index);
        chunks.spans.remove_span(chunk.head);
        chunks.count -= 1;
        self.capacity -= chunk.size;
        (self.by_key).remove(&self.backend.key(&self.backend.pointer(&chunk.memory, 0)));
        self.backend.release_chunk(chunk.memory, chunk.size);
    }

    pub(super) fn release_empty_chunks(&mut self, kept: usize) {
        for tier in 0..self.tiers.len() {
            while self.tiers[tier].count - self.tiers[tier].in_use > kept
                && let Some(index) = self.tiers[tier].ranking.empty_chunk()
            {
                self.release_chunk(tier, index);
            }
        }
    }

    /// Releases the empty chunks that were being kept, and returns how many bytes they had.
    pub fn trim(&mut self) -> u64 {
        let before = self.capacity;
        self.release_empty_chunks(0);
        before - self.capacity
    }
}
