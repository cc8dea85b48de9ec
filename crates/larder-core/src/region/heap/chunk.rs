//! The pieces that a region's heap is cut into.
//!
//! ```text
//! used:  | header | the user's bytes             |
//! free:  | header | next | link | ...     | size |
//!                 ↑ a chunk's address, aligned to two words
//! ```

use core::iter;
use core::ptr::NonNull;

use crate::region::checked::{peek, poke};

pub(in crate::region) const HEADER: usize = size_of::<usize>();
/// Every chunk's address and size are multiples of this.
pub(in crate::region) const GRAIN: usize = 2 * HEADER;
pub(in crate::region) const MIN_CHUNK: usize = 2 * GRAIN;

pub(super) const FREE: usize = 1;
/// A free chunk is in the index, or a used one waits in a quick list.
pub(super) const ASIDE: usize = 4;
/// The chunk before is free, so its size lies just before this header.
pub(super) const AFTER_FREE: usize = 1 << if HAS_FLAG_BYTE { usize::BITS - 8 } else { 1 };
/// No size reaches the top byte of 64 bits, so [`AFTER_FREE`] has that to itself.
const HAS_FLAG_BYTE: bool = usize::BITS == 64;

/// A free chunk's place in its list.
#[repr(C)]
pub(super) struct Node {
    pub(super) next: *mut Node,
    /// The pointer that leads to this node: in the table of lists, or in the node before.
    pub(super) link: *mut *mut Node,
}

/// A chunk of a heap that outlives this value, or the header of size zero that ends a run of chunks.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(in crate::region) struct Chunk(NonNull<u8>);

/// The size of the chunk that holds this many bytes, which is at most `isize::MAX`.
#[inline(always)]
pub(in crate::region) fn size_for(bytes: usize) -> usize {
    ((bytes + HEADER + GRAIN - 1) & !(GRAIN - 1)).max(MIN_CHUNK)
}

impl Chunk {
    /// # Safety
    ///
    /// A header lies before the address, or is written there before any other use of the value. The
    /// value is not used once its chunk has merged into another.
    #[inline(always)]
    pub(in crate::region) unsafe fn at(address: NonNull<u8>) -> Self {
        Self(address)
    }

    #[inline(always)]
    pub(in crate::region) fn address(self) -> NonNull<u8> {
        self.0
    }

    #[inline(always)]
    pub(super) fn node(self) -> *mut Node {
        self.0.as_ptr().cast()
    }

    #[inline(always)]
    pub(super) fn header(self) -> usize {
        crate::pool::steps::count();
        // SAFETY: a header lies there.
        unsafe { peek(self.0.cast::<usize>().sub(1).as_ptr()) }
    }

    /// # Safety
    ///
    /// The caller makes the heap agree with it.
    #[inline(always)]
    pub(super) unsafe fn set_header(self, header: usize) {
        // SAFETY: a header lies there.
        unsafe { poke(self.0.cast::<usize>().sub(1).as_ptr(), header) }
    }

    /// Clears [`AFTER_FREE`]. The header is seldom in the cache, so where it can, this does not read it.
    ///
    /// # Safety
    ///
    /// The chunk before is used.
    #[inline(always)]
    pub(super) unsafe fn mark_after_used(self) {
        let top_byte = if cfg!(target_endian = "little") {
            1
        } else {
            HEADER
        };
        // SAFETY: a header lies there, and the caller makes the heap agree with it.
        unsafe {
            if HAS_FLAG_BYTE {
                poke(self.0.sub(top_byte).as_ptr(), 0);
            } else {
                self.set_header(self.header() & !AFTER_FREE);
            }
        }
    }

    /// With the header.
    #[inline(always)]
    pub(in crate::region) fn size(self) -> usize {
        self.header() & !(AFTER_FREE | (GRAIN - 1))
    }

    #[inline(always)]
    pub(in crate::region) fn usable_size(self) -> usize {
        self.size() - HEADER
    }

    #[inline(always)]
    pub(in crate::region) fn is_free(self) -> bool {
        self.header() & FREE != 0
    }

    #[inline(always)]
    pub(super) fn is_indexed(self) -> bool {
        self.header() & (FREE | ASIDE) == FREE | ASIDE
    }

    /// To the heap such a chunk is used, and to the user it is free.
    #[inline(always)]
    pub(in crate::region) fn is_waiting(self) -> bool {
        self.header() & (FREE | ASIDE) == ASIDE
    }

    /// Whether it is the user's, or a pool's page.
    #[inline(always)]
    pub(in crate::region) fn is_live(self) -> bool {
        self.header() & (FREE | ASIDE) == 0
    }

    /// # Safety
    ///
    /// The chunk is used, and is joining or leaving a quick list.
    #[inline(always)]
    pub(in crate::region) unsafe fn toggle_waiting(self) {
        // SAFETY: passed on to the caller.
        unsafe { self.set_header(self.header() ^ ASIDE) }
    }

    /// The next chunk, or the header that ends the run, which follows itself.
    #[inline(always)]
    pub(in crate::region) fn next(self) -> Self {
        // SAFETY: some header follows every chunk.
        unsafe { self.add(self.size()) }
    }

    /// The next one that is not free.
    #[inline(always)]
    pub(in crate::region) fn next_used(self) -> Self {
        Some(self.next())
            .filter(|next| next.is_free())
            .unwrap_or(self)
            .next()
    }

    /// This chunk and the rest of its run.
    pub(in crate::region) fn and_later(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self), |chunk| Some(chunk.next()))
            .take_while(|chunk| chunk.size() > 0)
    }

    /// # Safety
    ///
    /// As for [`Self::at`].
    #[inline(always)]
    pub(in crate::region) unsafe fn add(self, bytes: usize) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { self.0.add(bytes) })
    }

    /// The chunk before this one, if it is free.
    #[inline(always)]
    pub(super) fn free_before(self) -> Option<Self> {
        // SAFETY: the flag says that a free chunk ends here, with its size.
        (self.header() & AFTER_FREE != 0).then(|| Self(unsafe { self.0.sub(self.size_before()) }))
    }

    /// # Safety
    ///
    /// The chunk before is free.
    #[inline(always)]
    pub(super) unsafe fn size_before(self) -> usize {
        // SAFETY: passed on to the caller.
        unsafe { peek(self.0.cast::<usize>().sub(2).as_ptr()) }
    }

    /// Writes both ends of a free chunk.
    ///
    /// # Safety
    ///
    /// The `size` bytes are free, and the chunk before them is not.
    #[inline(always)]
    pub(super) unsafe fn make_free(self, size: usize) {
        // SAFETY: passed on to the caller.
        unsafe {
            self.set_header(size | FREE);
            poke(self.0.add(size).cast::<usize>().sub(2).as_ptr(), size);
        }
    }
}
