//! One of the blocks that a region was given, and its map.
//!
//! The map has an entry for each *frame* of the block's heap: a page's worth of addresses, aligned to
//! its size. The entry names the frame's pool, or says where its first used chunk starts. So an address
//! is checked by walking one frame, from a header that no user could have forged.

use core::iter;
use core::ops::Range;
use core::ptr::NonNull;

use super::heap::Chunk;
use super::page::MAX_PAGE;

/// An offset in the frame, or [`NO_CHUNK`], or [`FIRST_CLASS`] and a page's class.
pub(super) type Entry = u16;
pub(super) const NO_CHUNK: Entry = MAX_PAGE as Entry;
pub(super) const FIRST_CLASS: Entry = 2 * NO_CHUNK;

/// Lies in the block that it describes.
#[repr(C)]
pub(super) struct Area {
    pub(super) first_chunk: Chunk,
    /// The size of all its chunks together.
    pub(super) heap_size: usize,
    /// Where the entry of the frame at address zero would lie.
    pub(super) map: *mut Entry,
    pub(super) addresses: Range<usize>,
    pub(super) next: Option<NonNull<Area>>,
}

impl Area {
    /// This area and those that were added after it.
    #[inline]
    pub(super) fn and_later(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |area| {
            // SAFETY: areas live as long as their region.
            area.next.map(|next| unsafe { next.as_ref() })
        })
    }

    /// Whether a chunk could start at an address.
    #[inline(always)]
    pub(super) fn is_in_heap(&self, address: usize) -> bool {
        address.wrapping_sub(self.first_chunk.address().addr().get()) < self.heap_size
    }

    /// The map's entry for an address in the heap.
    #[inline(always)]
    pub(super) fn entry(&self, address: usize, page_shift: u32) -> Option<NonNull<Entry>> {
        // SAFETY: the map has an entry for each frame that the heap touches.
        (self.is_in_heap(address)).then(|| unsafe {
            NonNull::new_unchecked(self.map.wrapping_add(address >> page_shift))
        })
    }

    /// The first used chunk that starts in an address's frame.
    pub(super) fn first_in_frame(&self, address: usize, page_shift: u32) -> Option<Chunk> {
        crate::pool::steps::count();
        // SAFETY: the map is initialised.
        let offset = match unsafe { self.entry(address, page_shift)?.read() } {
            NO_CHUNK => return None,
            FIRST_CLASS.. => 0,
            offset => usize::from(offset),
        };
        let start = self.first_chunk.address().as_ptr();
        let start = NonNull::new(start.with_addr((address >> page_shift << page_shift) + offset))?;
        // SAFETY: the map says that a chunk starts there, or the header that ends them.
        Some(unsafe { Chunk::at(start) })
    }

    /// The chunks from the one that an address of the heap lies in. To find that, this reads an entry
    /// for each frame back to the last used chunk.
    pub(super) fn chunks_from(
        &self,
        address: usize,
        shift: u32,
    ) -> impl Iterator<Item = Chunk> + use<> {
        let first = self.first_chunk.address().addr().get();
        let frames = (first >> shift..=address >> shift).rev();
        let known = frames
            .filter_map(|frame| self.first_in_frame(first.max(frame << shift), shift))
            .find(|chunk| chunk.address().addr().get() <= address);
        (known.unwrap_or(self.first_chunk).and_later())
            .skip_while(move |chunk| chunk.address().addr().get() + chunk.size() <= address)
    }

    pub(super) fn chunks(&self) -> impl Iterator<Item = Chunk> + use<> {
        self.first_chunk.and_later()
    }
}

/// Notes in its frame's entry that a chunk is now used.
///
/// # Safety
///
/// The entry is the chunk's, and the caller may write it.
#[inline(always)]
pub(super) unsafe fn note_used(entry: NonNull<Entry>, chunk: Chunk, page_mask: usize) {
    let offset = (chunk.address().addr().get() & page_mask) as Entry;
    // SAFETY: passed on to the caller.
    unsafe { entry.write(entry.read().min(offset)) };
}

/// Notes that a used chunk starts at `address` no more. `next` is the used one after it.
///
/// # Safety
///
/// As for [`note_used`].
#[inline(always)]
pub(super) unsafe fn note_gone(
    entry: NonNull<Entry>,
    address: usize,
    next: Chunk,
    page_mask: usize,
) {
    use core::hint::select_unpredictable as select;
    let next = next.address().addr().get() - (address & !page_mask);
    let next = select(next <= page_mask, next as Entry, NO_CHUNK);
    // SAFETY: passed on to the caller.
    unsafe {
        let first = entry.read();
        entry.write(select(
            usize::from(first) == address & page_mask,
            next,
            first,
        ));
    }
}
