//! A region's general heap: segregated fits, with neighbours merged as they are freed.

mod check;
mod chunk;
mod lists;

use core::ptr::NonNull;

use chunk::AFTER_FREE;
pub(super) use chunk::{Chunk, GRAIN, HEADER, MIN_CHUNK, size_for};
use lists::Lists;
pub(super) use lists::Scale;

/// No two free chunks are neighbours, and each run of chunks ends with a used header of size zero.
pub(super) struct Heap {
    lists: Lists,
}

/// How far into a free chunk an aligned one can start, leaving a whole chunk or nothing before it.
#[inline]
fn gap(chunk: Chunk, align: usize) -> usize {
    match chunk.address().addr().get().wrapping_neg() & (align - 1) {
        GRAIN => GRAIN + align,
        gap => gap,
    }
}

#[inline]
fn can_hold(chunk: Chunk, size: usize, align: usize) -> bool {
    (chunk.size().checked_sub(size)).is_some_and(|slack| gap(chunk, align) <= slack)
}

impl Heap {
    /// # Safety
    ///
    /// The heap alone uses the scale's `table_bytes` at `table`, which is aligned for a word.
    pub(super) unsafe fn new(table: NonNull<u8>, scale: Scale) -> Self {
        // SAFETY: passed on to the caller.
        let lists = unsafe { Lists::new(table.cast(), scale) };
        Self { lists }
    }

    /// Moves the free chunks to a table for larger ones.
    ///
    /// # Safety
    ///
    /// As for [`Self::new`].
    pub(super) unsafe fn change_table(&mut self, table: NonNull<u8>, scale: Scale) {
        // SAFETY: passed on to the caller; each chunk leaves one list before it joins the other.
        unsafe {
            let mut lists = Lists::new(table.cast(), scale);
            while let Some((list, chunk)) = self.lists.first_from(0) {
                self.lists.remove_first(list, chunk);
                lists.insert(chunk, chunk.size());
            }
            self.lists = lists;
        }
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
            self.lists.insert(chunk, size);
        }
    }

    /// Takes a chunk of at least `size`, a result of [`size_for`], in constant time.
    #[inline(always)]
    pub(super) fn allocate(&mut self, size: usize, align: usize) -> Option<Chunk> {
        if align > GRAIN {
            return self.allocate_aligned(size, align);
        }
        // The request's own list may hold smaller chunks too, but its first is the closest fit to try.
        let (mut list, mut chunk) = self.lists.first_from(self.lists.scale.list_of(size))?;
        if chunk.size() < size {
            (list, chunk) = self.lists.first_from(list + 1)?;
        }
        let whole = chunk.size();
        // SAFETY: the chunk is the first in that list, and large enough.
        unsafe {
            self.lists.remove_first(list, chunk);
            self.trim(chunk, whole, size, 0);
        }
        Some(chunk)
    }

    #[inline(never)]
    fn allocate_aligned(&mut self, size: usize, align: usize) -> Option<Chunk> {
        let scale = self.lists.scale;
        // The closest in size is often where just such a chunk was freed.
        let (_, closest) = self.lists.first_from(scale.list_above(size))?;
        let chunk = if can_hold(closest, size, align) {
            closest
        } else {
            let ample = size.checked_add(align)?.checked_add(GRAIN)?;
            self.lists.first_from(scale.list_above(ample))?.1
        };
        // SAFETY: the chunk is listed, and large enough.
        Some(unsafe { self.take(chunk, size, align) })
    }

    /// Looks at each chunk that [`Self::allocate`] passes over because it might be too small.
    #[cold]
    pub(super) fn search(&mut self, size: usize, align: usize) -> Option<Chunk> {
        let chunk = (self.lists.filled_from(self.lists.scale.list_of(size)))
            .flat_map(|list| self.lists.chunks(list))
            .find(|&chunk| can_hold(chunk, size, align))?;
        // SAFETY: the chunk is listed, and large enough.
        Some(unsafe { self.take(chunk, size, align) })
    }

    /// # Safety
    ///
    /// The chunk is listed, and can hold the request.
    unsafe fn take(&mut self, chunk: Chunk, size: usize, align: usize) -> Chunk {
        let (whole, gap) = (chunk.size(), gap(chunk, align));
        // SAFETY: passed on to the caller.
        unsafe {
            self.lists.remove(chunk);
            if gap > 0 {
                self.lists.insert(chunk, gap);
            }
            let flags = if gap > 0 { AFTER_FREE } else { 0 };
            self.trim(chunk.add(gap), whole - gap, size, flags);
            chunk.add(gap)
        }
    }

    /// Makes a used chunk of the first `size` of `whole` bytes, and frees the rest if that is a chunk.
    ///
    /// # Safety
    ///
    /// The bytes are in no list, and the chunk after them is used and marked as after a free one.
    #[inline(always)]
    unsafe fn trim(&mut self, chunk: Chunk, whole: usize, size: usize, flags: usize) {
        // SAFETY: passed on to the caller.
        unsafe {
            if whole - size >= MIN_CHUNK {
                chunk.set_header(size | flags);
                self.lists.insert(chunk.add(size), whole - size);
            } else {
                chunk.set_header(whole | flags);
                chunk.add(whole).mark_after_used();
            }
        }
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
                self.lists.remove(next);
                size + more
            } else {
                next.set_header(next.header() | AFTER_FREE);
                size
            }
        }
    }

    /// # Safety
    ///
    /// The caller gives up the chunk, which is used.
    #[inline(always)]
    pub(super) unsafe fn free(&mut self, chunk: Chunk) {
        // SAFETY: passed on to the caller.
        unsafe {
            // The next header is on its way while the chunk before is dealt with.
            chunk.prefetch_header_at(chunk.size());
            let (mut first, mut lead) = (chunk, 0);
            if let Some(before) = chunk.free_before() {
                (first, lead) = (before, chunk.size_before());
                self.lists.remove(before);
            }
            let size = lead + self.absorb_next(chunk);
            self.lists.insert(first, size);
        }
    }

    /// The size that a chunk could have without moving.
    ///
    /// # Safety
    ///
    /// The chunk is used.
    #[inline]
    unsafe fn reach(chunk: Chunk) -> usize {
        // SAFETY: some header follows every chunk.
        let next = unsafe { chunk.add(chunk.size()) };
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
                let whole = self.absorb_next(chunk);
                self.trim(chunk, whole, size, chunk.header() & AFTER_FREE);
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
            self.lists.remove(before);
            let whole = lead - gap + self.absorb_next(chunk);
            let moved = before.add(gap);
            moved.address().copy_from(chunk.address(), keep);
            if gap > 0 {
                self.lists.insert(before, gap);
            }
            self.trim(moved, whole, size, if gap > 0 { AFTER_FREE } else { 0 });
            Some(moved)
        }
    }

    /// The most bytes that one free chunk holds.
    pub(super) fn largest_free(&self) -> usize {
        let largest = self.lists.last().into_iter();
        let chunks = largest.flat_map(|list| self.lists.chunks(list));
        chunks.map(Chunk::usable_size).max().unwrap_or(0)
    }
}
