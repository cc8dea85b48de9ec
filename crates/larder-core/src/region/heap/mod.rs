//! A region's general heap: segregated fits, with neighbours merged as they are freed.

mod check;
mod chunk;
mod holes;
mod index;
mod lists;
mod search;

use core::ptr::NonNull;

use crate::checker;
use chunk::AFTER_FREE;
pub(super) use chunk::{Chunk, GRAIN, HEADER, MIN_CHUNK, size_for};
use holes::{Holes, gap};
pub(super) use lists::Scale;

/// A *hole* is a free chunk. No two free chunks are neighbours, and each run of chunks ends with a used header of size zero.
pub(super) struct Heap {
    holes: Holes,
}

impl Heap {
    pub(super) const fn table_bytes(scale: Scale) -> usize {
        Holes::table_bytes(scale)
    }

    /// # Safety
    ///
    /// The heap alone uses [`Self::table_bytes`] at `table`, which is aligned for a word.
    pub(super) unsafe fn new(table: NonNull<u8>, scale: Scale) -> Self {
        // SAFETY: passed on to the caller.
        let holes = unsafe { Holes::new(table, scale) };
        Self { holes }
    }

    /// Moves the free chunks to a table for larger ones.
    ///
    /// # Safety
    ///
    /// As for [`Self::new`].
    pub(super) unsafe fn change_table(&mut self, table: NonNull<u8>, scale: Scale) {
        // SAFETY: passed on to the caller.
        unsafe { self.holes.change_table(table, scale) }
    }

    /// Adds a run of chunks.
    ///
    /// # Safety
    ///
    /// `first` and `size` suit a chunk, and the table's scale. The heap alone uses those bytes and
    /// the word before them.
    pub(super) unsafe fn add(&mut self, first: NonNull<u8>, size: usize) {
        // SAFETY: passed on to the caller.
        unsafe {
            let chunk = Chunk::at(first);
            chunk.add(size).set_header(AFTER_FREE);
            self.holes.insert(chunk, size);
        }
    }

    /// Takes a chunk of exactly `size`, a result of [`size_for`], if that needs no search.
    #[inline(always)]
    pub(super) fn cut_latest(
        &mut self,
        size: usize,
        align: usize,
        is_in_run: bool,
    ) -> Option<Chunk> {
        self.holes.cut_latest(size, align, is_in_run)
    }

    /// Whether the latest hole follows a chunk, as when blocks are freed in stack order.
    #[inline(always)]
    pub(super) fn is_on_top(&self, chunk: Chunk) -> bool {
        self.holes.is_latest(chunk.next())
    }

    /// As [`Self::free`], if that changes no list.
    ///
    /// # Safety
    ///
    /// On success the caller gives up the chunk, which is used.
    #[inline(always)]
    pub(super) unsafe fn extend_latest(&mut self, chunk: Chunk) -> Option<Chunk> {
        // SAFETY: passed on to the caller.
        unsafe { self.holes.extend_latest(chunk) }
    }

    /// Takes a chunk of at least `size`, a result of [`size_for`], in bounded time. Gives its size too.
    #[inline(always)]
    pub(super) fn allocate(&mut self, size: usize) -> Option<(Chunk, usize)> {
        if self.holes.uses_index() {
            return self
                .allocate_with_index(size, GRAIN)
                .map(|chunk| (chunk, chunk.size()));
        }
        self.holes.cut_closest(size)
    }

    /// As [`Self::allocate`], at any alignment.
    #[inline(always)]
    pub(super) fn allocate_aligned(&mut self, size: usize, align: usize) -> Option<(Chunk, usize)> {
        if self.holes.uses_index() {
            return self
                .allocate_with_index(size, align)
                .map(|chunk| (chunk, chunk.size()));
        }
        let hole = self.holes.find(size, align)?;
        // SAFETY: it is not in the index, and holds the request.
        Some(unsafe { self.holes.cut(hole, size, align) })
    }

    #[cold]
    fn allocate_with_index(&mut self, size: usize, align: usize) -> Option<Chunk> {
        self.holes.tend();
        let hole = self.holes.find_anywhere(size, align)?;
        // SAFETY: it is not in the index, and holds the request.
        Some(unsafe { self.holes.cut(hole, size, align) }.0)
    }

    /// Also finds a hole that [`Self::allocate`] passes over because it might be too small.
    #[cold]
    pub(super) fn search(&mut self, size: usize, align: usize) -> Option<(Chunk, usize)> {
        let hole = self.holes.search(size, align)?;
        // SAFETY: it is not in the index, and holds the request.
        Some(unsafe { self.holes.cut(hole, size, align) })
    }

    /// Unlists the chunk after this one if it is free, or else marks it as after a free one. Returns
    /// the size of this chunk and whatever was unlisted.
    ///
    /// # Safety
    ///
    /// The chunk is used, and the caller goes on to free or trim those bytes.
    #[inline(always)]
    unsafe fn absorb_next(&mut self, chunk: Chunk) -> usize {
        // SAFETY: some header follows every chunk.
        unsafe {
            let (size, next) = (chunk.size(), chunk.add(chunk.size()));
            if next.is_free() {
                let more = next.size();
                self.holes.remove(next);
                size + more
            } else {
                next.set_header(next.header() | AFTER_FREE);
                size
            }
        }
    }

    /// Takes a chunk's free neighbours out of the index, so that they can merge with it.
    #[cold]
    fn relist_neighbours(&mut self, chunk: Chunk) {
        // The holes that the last call left go to the index first, and these may be among them.
        self.holes.tend();
        self.holes.relist(chunk.next());
        chunk.free_before().inspect(|&hole| self.holes.relist(hole));
    }

    /// Returns the used chunk that followed it.
    ///
    /// # Safety
    ///
    /// The caller gives up the chunk, which is used.
    #[inline(always)]
    pub(super) unsafe fn free(&mut self, chunk: Chunk) -> Chunk {
        if self.holes.uses_index() {
            self.relist_neighbours(chunk);
        }
        // SAFETY: passed on to the caller.
        unsafe { self.holes.merge(chunk) }
    }

    /// The size that a chunk could have without moving.
    #[inline]
    pub(super) fn reach(chunk: Chunk) -> usize {
        let next = chunk.next();
        chunk.size() + if next.is_free() { next.size() } else { 0 }
    }

    /// Gives a chunk another size where it is, if there is room.
    ///
    /// # Safety
    ///
    /// The caller owns the chunk.
    #[inline]
    pub(super) unsafe fn resize(&mut self, chunk: Chunk, size: usize) -> bool {
        // SAFETY: passed on to the caller.
        unsafe {
            let has_room = Self::reach(chunk) >= size;
            if has_room {
                if self.holes.uses_index() {
                    self.relist_neighbours(chunk);
                }
                let whole = self.absorb_next(chunk);
                self.holes
                    .trim(chunk, whole, size, chunk.header() & AFTER_FREE);
            }
            has_room
        }
    }

    /// Resizes a chunk by sliding it down into the free one before it, if that makes room.
    ///
    /// # Safety
    ///
    /// The caller owns the chunk, and on success only the result.
    #[cold]
    pub(super) unsafe fn slide(
        &mut self,
        chunk: Chunk,
        size: usize,
        align: usize,
    ) -> Option<Chunk> {
        let before = chunk.free_before()?;
        let (lead, gap) = (before.size(), gap(before, align));
        // SAFETY: passed on to the caller. The contents move before anything is written among them.
        unsafe {
            if gap > lead || lead - gap + Self::reach(chunk) < size {
                return None;
            }
            let keep = chunk.size().min(size) - HEADER;
            if self.holes.uses_index() {
                self.relist_neighbours(chunk);
            }
            self.holes.remove(before);
            let whole = lead - gap + self.absorb_next(chunk);
            let moved = before.add(gap);
            let gained = chunk.address().offset_from_unsigned(moved.address());
            checker::allow(moved.address().as_ptr(), gained);
            moved.address().copy_from(chunk.address(), keep);
            if gap > 0 {
                self.holes.insert(before, gap);
            }
            self.holes
                .trim(moved, whole, size, if gap > 0 { AFTER_FREE } else { 0 });
            Some(moved)
        }
    }

    /// The most bytes that one free chunk holds.
    pub(super) fn largest_free(&self) -> usize {
        self.holes.largest().saturating_sub(HEADER)
    }
}
