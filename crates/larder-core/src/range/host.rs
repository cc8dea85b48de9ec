//! The back end for ordinary memory.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::Backend;
use crate::collections::Global;
use crate::{AllocError, Allocator};

const MIN_ALIGNMENT: u64 = 16;
const CHUNK_ALIGNMENT: usize = 4096;

/// A back end whose chunks come from an [`Allocator`]. Requests may be aligned to 4,096, and are
/// padded to 16.
#[derive(Debug)]
pub struct HostMemory<A: Allocator + Clone = Global> {
    chunk_size: u64,
    allocator: A,
}

/// A chunk of [`HostMemory`]. Dropping it frees it.
#[derive(Debug)]
pub struct HostChunk<A: Allocator = Global> {
    start: NonNull<u8>,
    layout: Layout,
    allocator: A,
}

// SAFETY: the chunk owns its memory, and gives out only raw pointers.
unsafe impl<A: Allocator + Send> Send for HostChunk<A> {}
// SAFETY: likewise.
unsafe impl<A: Allocator + Sync> Sync for HostChunk<A> {}

impl<A: Allocator> Drop for HostChunk<A> {
    fn drop(&mut self) {
        // SAFETY: the memory came from this allocator, with this layout.
        unsafe { self.allocator.deallocate(self.start, self.layout) }
    }
}

impl HostMemory {
    /// Chunks of `chunk_size` bytes from the global allocator.
    pub fn new(chunk_size: u64) -> Self {
        Self::new_in(chunk_size, Global)
    }
}

impl<A: Allocator + Clone> HostMemory<A> {
    /// Chunks of `chunk_size` bytes from `allocator`.
    pub fn new_in(chunk_size: u64, allocator: A) -> Self {
        Self {
            chunk_size,
            allocator,
        }
    }
}

impl<A: Allocator + Clone> Backend for HostMemory<A> {
    type Chunk = HostChunk<A>;
    type Pointer = *mut u8;
    type Key = usize;
    type Data = ();
    type Error = AllocError;

    fn chunk_size(&self) -> u64 {
        self.chunk_size
    }

    fn min_alignment(&self) -> u64 {
        MIN_ALIGNMENT
    }

    fn max_alignment(&self) -> u64 {
        CHUNK_ALIGNMENT as u64
    }

    fn create_chunk(&mut self, size: u64) -> Result<HostChunk<A>, AllocError> {
        let size = usize::try_from(size).map_err(|_| AllocError)?;
        let layout = Layout::from_size_align(size, CHUNK_ALIGNMENT).map_err(|_| AllocError)?;
        let allocator = self.allocator.clone();
        Ok(HostChunk {
            start: allocator.allocate(layout)?.cast(),
            layout,
            allocator,
        })
    }

    fn release_chunk(&mut self, chunk: HostChunk<A>, _: u64) {
        drop(chunk);
    }

    #[inline]
    fn pointer(&self, chunk: &HostChunk<A>, offset: u64) -> *mut u8 {
        chunk.start.as_ptr().wrapping_add(offset as usize)
    }

    #[inline]
    fn key(&self, address: &*mut u8) -> usize {
        address.addr()
    }

    #[inline]
    fn offset_in(&self, chunk: &HostChunk<A>, address: &*mut u8) -> Option<u64> {
        let offset = address.addr().checked_sub(chunk.start.addr().get())?;
        (offset < chunk.layout.size()).then_some(offset as u64)
    }

    #[inline]
    fn attach(&mut self, _: &HostChunk<A>, _: u64, _: u64) {}
}
