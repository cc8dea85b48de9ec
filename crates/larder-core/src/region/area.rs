//! One of the blocks that a region was given.

use core::iter;
use core::ops::Range;
use core::ptr::NonNull;

use super::heap::Chunk;

/// Lies in the block that it describes.
#[repr(C)]
pub(super) struct Area {
    /// The first of the page-sized frames that the block touches, counted from address zero.
    pub(super) first_frame: usize,
    /// How many entries `page_map` has: none without automatic pools.
    pub(super) frames: usize,
    /// For each frame that is a pool page, one more than its class; otherwise zero.
    pub(super) page_map: NonNull<u8>,
    pub(super) addresses: Range<usize>,
    pub(super) first_chunk: Chunk,
    /// The size of all its chunks together.
    pub(super) heap_size: usize,
    pub(super) next: Option<NonNull<Area>>,
}

impl Area {
    /// The page map's entry for a frame, if the block touches it.
    #[inline(always)]
    pub(super) fn map_entry(&self, frame: usize) -> Option<NonNull<u8>> {
        let index = frame.wrapping_sub(self.first_frame);
        // SAFETY: the map has this many entries.
        (index < self.frames).then(|| unsafe { self.page_map.add(index) })
    }

    /// This area and those that were added after it.
    #[inline]
    pub(super) fn and_later(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |area| {
            // SAFETY: areas live as long as their region.
            area.next.map(|next| unsafe { next.as_ref() })
        })
    }

    /// Whether a chunk could start at an address.
    pub(super) fn is_in_heap(&self, address: usize) -> bool {
        address.wrapping_sub(self.first_chunk.address().addr().get()) < self.heap_size
    }

    pub(super) fn chunks(&self) -> impl Iterator<Item = Chunk> {
        // SAFETY: some header follows every chunk.
        let next = |chunk: &Chunk| Some(unsafe { chunk.add(chunk.size()) });
        iter::successors(Some(self.first_chunk), next).take_while(|chunk| chunk.size() > 0)
    }
}
