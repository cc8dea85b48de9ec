//! Creating and releasing chunks.

use core::mem;

use super::tier::{Chunk, NO_OWNER};
use super::{Outcome, Place, RangeAllocator};
use crate::range::{Backend, RangeError};
use crate::spans::NodeId;

/// How many tight runs are tried before a chunk is created. Only a refusal is worth trying them all.
const TRIES_BEFORE_GROWTH: usize = 256;

impl<B: Backend> RangeAllocator<B> {
    /// A free run for a request that the constant-time look has not placed.
    #[cold]
    pub(super) fn search_or_grow(
        &mut self,
        tier: u32,
        (len, align): (u64, u64),
        size: u64,
    ) -> Outcome<NodeId, B> {
        let spans = &self.tiers[tier as usize].spans;
        if let Some(node) = spans.search_first(TRIES_BEFORE_GROWTH, len, align) {
            return Ok(node);
        }
        (self.grow(tier, size))
            .or_else(|error| {
                self.tiers[tier as usize]
                    .spans
                    .search(len, align)
                    .ok_or(error)
            })
            .inspect_err(|_| self.failures += 1)
    }

    /// Adds a chunk, and returns its one free run.
    fn grow(&mut self, tier: u32, request: u64) -> Outcome<NodeId, B> {
        let chunks = &mut self.tiers[tier as usize];
        let size = if chunks.is_dedicated {
            request
        } else {
            chunks.span
        };
        (chunks
            .spans
            .prepare_span(chunks.span)
            .and(chunks.chunks.reserve(1)))
        .map_err(RangeError::no_memory)?;
        (self.by_key.try_reserve(1)).map_err(|_| RangeError::OutOfMemory)?;
        let base = (chunks.base(chunks.chunks.next_slot())).ok_or(RangeError::SpanTooLong)?;
        let capacity = (self.capacity.checked_add(size)).ok_or(RangeError::SpanTooLong)?;
        let memory = (self.backend.create_chunk(size)).map_err(|error| RangeError::Backend {
            chunk_size: size,
            error,
        })?;

        let key = self.backend.key(&self.backend.pointer(&memory, 0));
        let entry = (key, (tier, chunks.chunks.next_slot()));
        match self.find_key(&entry.0) {
            Ok(shared) => self.by_key[shared] = entry,
            Err(place) => self.by_key.insert(place, entry),
        }
        let chunks = &mut self.tiers[tier as usize];
        let end = chunks.spans.add_span(base, chunks.span, NO_OWNER);
        chunks.chunks.insert(Chunk {
            memory,
            size,
            end,
            runs: 0,
            used: 0,
        });
        chunks.empty += 1;
        self.capacity = capacity;
        self.chunks_created += 1;
        Ok(chunks.spans[end].after)
    }

    /// The back end's data for a run that has just been taken. If the back end panics, the run is freed.
    #[inline(always)]
    pub(super) fn attach(&mut self, place: Place, size: u64) -> B::Data {
        struct Undo<'a, B: Backend>(&'a mut RangeAllocator<B>, Place, u64);

        impl<B: Backend> Drop for Undo<'_, B> {
            fn drop(&mut self) {
                self.0.used += self.2;
                self.0.release(self.1, self.2);
            }
        }

        let undo = Undo(self, place, size);
        let chunks = &undo.0.tiers[place.tier as usize];
        let (chunk, offset) = chunks.locate(place.node);
        let data = (undo.0.backend).attach(&chunks.chunks[chunk].memory, offset, size);
        mem::forget(undo);
        data
    }

    /// Frees a run that was counted as `size` bytes, and its chunk if that is one empty chunk too many.
    #[inline(always)]
    pub(super) fn release(&mut self, place: Place, size: u64) {
        self.used -= size;
        let chunks = &mut self.tiers[place.tier as usize];
        if let Some(chunk) = chunks.give_back(place.node, size)
            && (chunks.is_dedicated || chunks.empty > self.kept_chunks)
        {
            self.release_chunk(place.tier, chunk);
        }
    }

    /// The chunk is empty.
    #[cold]
    fn release_chunk(&mut self, tier: u32, index: u32) {
        let chunks = &mut self.tiers[tier as usize];
        let Some(chunk) = chunks.chunks.remove(index) else {
            return;
        };
        chunks.spans.remove_span(chunk.end);
        chunks.empty -= 1;
        self.capacity -= chunk.size;
        let key = self.backend.key(&self.backend.pointer(&chunk.memory, 0));
        if let Ok(place) = self.find_key(&key) {
            self.by_key.remove(place);
        }
        self.backend.release_chunk(chunk.memory, chunk.size);
    }

    pub(super) fn release_empty_chunks(&mut self, kept: usize) {
        for tier in 0..self.tiers.len() {
            for index in 0..self.tiers[tier].chunks.end() {
                let chunks = &self.tiers[tier];
                let is_empty = chunks
                    .chunks
                    .get(index)
                    .is_some_and(|chunk| chunk.runs == 0);
                if is_empty && chunks.empty > kept {
                    self.release_chunk(tier as u32, index);
                }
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
