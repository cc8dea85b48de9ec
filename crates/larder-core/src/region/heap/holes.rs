//! Where a heap keeps its holes, and how it chooses one.
//!
//! A hole is in one of three places:
//!
//! - The *latest* to be split or merged is held apart, since the next call often changes it again.
//! - The lists are quick, but may overlook a hole that only just holds a request.
//! - The index overlooks nothing, and is slower. While there is a large hole, nearly every request
//!   fits that. Once there is none, the heap is *tight*, and each call moves a few holes to the index.

use core::ptr::{self, NonNull};

use super::chunk::{AFTER_FREE, Chunk, GRAIN, MIN_CHUNK};
use super::index::Index;
use super::lists::{Lists, Scale};
use crate::region::checked::poke;

pub(super) struct Holes {
    /// Where a node would be, it has its own address twice, so that a check finds a write there.
    latest: *mut u8,
    /// Zero if there is none, and then the address is null.
    pub(super) latest_size: usize,
    /// Calls use the index while the latest hole's size and the lists' summary are both below these.
    gate: [usize; 2],
    pub(super) lists: Lists,
    /// Small heaps have none.
    pub(super) index: Option<Index>,
}

/// How far into a hole an aligned chunk can start, leaving a whole chunk or nothing before it.
#[inline(always)]
pub(super) fn gap(hole: Chunk, align: usize) -> usize {
    gap_at(hole.address().addr().get(), align)
}

#[inline(always)]
fn gap_at(address: usize, align: usize) -> usize {
    match address.wrapping_neg() & (align - 1) & !(GRAIN - 1) {
        GRAIN => GRAIN + align,
        gap => gap,
    }
}

impl Holes {
    /// The bytes of the tables for a scale.
    pub(super) const fn table_bytes(scale: Scale) -> usize {
        scale.table_bytes()
            + if scale.is_finest() {
                Index::TABLE_BYTES
            } else {
                0
            }
    }

    /// # Safety
    ///
    /// The holes alone use [`Self::table_bytes`] at `table`, which is aligned for a word.
    pub(super) unsafe fn new(table: NonNull<u8>, scale: Scale) -> Self {
        // SAFETY: passed on to the caller.
        let mut holes = unsafe {
            Self {
                latest: ptr::null_mut(),
                latest_size: 0,
                gate: [0; 2],
                lists: Lists::new(table.cast(), scale),
                index: (scale.is_finest()).then(|| Index::new(table.add(scale.table_bytes()))),
            }
        };
        holes.set_gate();
        holes
    }

    /// Moves the lists to a table for larger chunks.
    ///
    /// # Safety
    ///
    /// As for [`Self::new`].
    pub(super) unsafe fn change_table(&mut self, table: NonNull<u8>, scale: Scale) {
        // SAFETY: passed on to the caller.
        let new = unsafe { Self::new(table, scale) };
        self.lists.move_to(new.lists);
        self.index = self.index.take().or(new.index);
        self.set_gate();
    }

    pub(super) fn set_gate(&mut self) {
        self.gate = match &self.index {
            None => [0; 2],
            Some(index) if index.is_empty() => self.lists.scale.large(),
            Some(_) => [usize::MAX; 2],
        };
    }

    #[inline(always)]
    pub(super) fn is_below(&self, [size, summary]: [usize; 2]) -> bool {
        (self.latest_size < size) & (self.lists.summary() < summary)
    }

    /// Unless this is so, the index is empty and need not be tended.
    #[inline(always)]
    pub(super) fn uses_index(&self) -> bool {
        self.is_below(self.gate)
    }

    #[inline(always)]
    pub(super) fn latest(&self) -> Option<(Chunk, usize)> {
        // SAFETY: it is a hole's address.
        NonNull::new(self.latest).map(|hole| (unsafe { Chunk::at(hole) }, self.latest_size))
    }

    /// Makes a hole, and forgets the one that was the latest.
    ///
    /// # Safety
    ///
    /// As for [`Chunk::make_free`].
    #[inline(always)]
    unsafe fn replace_latest(&mut self, hole: Chunk, size: usize) {
        (self.latest, self.latest_size) = (hole.address().as_ptr(), size);
        // SAFETY: passed on to the caller.
        unsafe {
            hole.make_free(size);
            poke(hole.node().cast::<[Chunk; 2]>(), [hole; 2]);
        }
    }

    /// Makes a hole.
    ///
    /// # Safety
    ///
    /// As for [`Chunk::make_free`].
    #[inline(always)]
    pub(super) unsafe fn insert(&mut self, hole: Chunk, size: usize) {
        // SAFETY: passed on to the caller; the latest hole is in no list.
        unsafe {
            if let Some((earlier, size)) = self.latest() {
                self.lists.insert(earlier, size);
            }
            self.replace_latest(hole, size);
        }
    }

    /// # Safety
    ///
    /// It is a hole, and is not in the index.
    #[inline(always)]
    pub(super) unsafe fn remove(&mut self, hole: Chunk) {
        if self.is_latest(hole) {
            (self.latest, self.latest_size) = (ptr::null_mut(), 0);
        } else {
            // SAFETY: passed on to the caller.
            unsafe { self.lists.remove(hole) };
        }
    }

    #[inline(always)]
    pub(super) fn is_latest(&self, chunk: Chunk) -> bool {
        self.latest == chunk.address().as_ptr()
    }

    /// As [`Self::merge`], if the chunk's only free neighbour is the latest hole.
    ///
    /// # Safety
    ///
    /// On success the caller gives up the chunk, which is used.
    #[inline(always)]
    pub(super) unsafe fn extend_latest(&mut self, chunk: Chunk) -> Option<Chunk> {
        let (size, next, latest) = (chunk.size(), chunk.next(), self.latest.addr());
        let whole = size + self.latest_size;
        // SAFETY: passed on to the caller; the neighbour is the latest hole.
        unsafe {
            if chunk.header() & AFTER_FREE == 0 {
                (next.address().addr().get() == latest).then(|| {
                    self.replace_latest(chunk, whole);
                    chunk.add(whole)
                })
            } else if latest + self.latest_size == chunk.address().addr().get() && !next.is_free() {
                next.set_header(next.header() | AFTER_FREE);
                Chunk::at(NonNull::new_unchecked(self.latest)).make_free(whole);
                self.latest_size = whole;
                Some(next)
            } else {
                None
            }
        }
    }

    /// Makes one hole of a chunk and its free neighbours, and returns the used chunk after that.
    ///
    /// # Safety
    ///
    /// The caller gives up the chunk, which is used. Neither neighbour is in the index.
    #[inline(always)]
    pub(super) unsafe fn merge(&mut self, chunk: Chunk) -> Chunk {
        let (latest, before, mut end) = (self.latest, chunk.free_before(), chunk.next());
        let mut has_latest = false;
        // SAFETY: passed on to the caller.
        unsafe {
            let mut absorb = |hole: Chunk| match hole.address().as_ptr() == latest {
                true => has_latest = true,
                false => self.lists.remove(hole),
            };
            if end.is_free() {
                let next = end;
                end = next.next();
                absorb(next);
            } else {
                end.set_header(end.header() | AFTER_FREE);
            }
            let start = before.inspect(|&hole| absorb(hole)).unwrap_or(chunk);
            if !has_latest && let Some((earlier, size)) = self.latest() {
                self.lists.insert(earlier, size);
            }
            self.replace_latest(start, end.address().offset_from_unsigned(start.address()));
        }
        end
    }

    /// Makes a used chunk of the first `size` of `whole` bytes, and a hole of the rest if that is a
    /// chunk. Returns the used chunk's size.
    ///
    /// # Safety
    ///
    /// The bytes are kept nowhere, and the chunk after them is used and marked as after a free one.
    #[inline(always)]
    pub(super) unsafe fn trim(
        &mut self,
        chunk: Chunk,
        whole: usize,
        size: usize,
        flags: usize,
    ) -> usize {
        // SAFETY: passed on to the caller.
        unsafe {
            if whole - size >= MIN_CHUNK {
                chunk.set_header(size | flags);
                self.insert(chunk.add(size), whole - size);
                size
            } else {
                chunk.set_header(whole | flags);
                chunk.add(whole).mark_after_used();
                whole
            }
        }
    }

    /// Cuts a chunk from the latest hole if no search is needed: no listed hole would do, or the
    /// request is one of a run, and those may use up a hole that is not large.
    #[inline(always)]
    pub(super) fn cut_latest(
        &mut self,
        size: usize,
        align: usize,
        is_in_run: bool,
    ) -> Option<Chunk> {
        let is_chosen = size > self.lists.ceiling || (self.latest_size < self.gate[0] && is_in_run);
        let gap = gap_at(self.latest.addr(), align);
        let rest = self.latest_size.checked_sub(size)?.checked_sub(gap)?;
        if !is_chosen || rest < MIN_CHUNK || self.uses_index() {
            return None;
        }
        // SAFETY: there is a latest hole, with room for the gap, the chunk and another hole.
        unsafe {
            let hole = Chunk::at(NonNull::new_unchecked(self.latest));
            let (chunk, flags) = self.skip(hole, gap);
            chunk.set_header(size | flags);
            self.replace_latest(chunk.add(size), rest);
            Some(chunk)
        }
    }

    /// Lists the first `gap` bytes of a hole. Returns what follows them, and its header's flags.
    ///
    /// # Safety
    ///
    /// The hole is kept nowhere, and `gap` is zero or a chunk's size, and less than the hole's.
    #[inline(always)]
    unsafe fn skip(&mut self, hole: Chunk, gap: usize) -> (Chunk, usize) {
        if gap == 0 {
            return (hole, 0);
        }
        // SAFETY: passed on to the caller.
        unsafe {
            hole.make_free(gap);
            self.lists.insert(hole, gap);
            (hole.add(gap), AFTER_FREE)
        }
    }

    /// Cuts a chunk from the start of the closest hole that is not in the index.
    #[inline(always)]
    pub(super) fn cut_closest(&mut self, size: usize) -> Option<(Chunk, usize)> {
        if let Some((list, hole)) = self.lists.closest(size) {
            let whole = hole.size();
            if self.latest_size.wrapping_sub(size) > whole - size {
                // SAFETY: it is the first in that list, and large enough.
                return Some(unsafe {
                    self.lists.remove_first(list, hole);
                    (hole, self.trim(hole, whole, size, 0))
                });
            }
        } else {
            self.lists.ceiling = self.lists.ceiling.min(size - 1);
        }
        let (hole, whole) = self.latest().filter(|&(_, whole)| whole >= size)?;
        (self.latest, self.latest_size) = (ptr::null_mut(), 0);
        // SAFETY: it was a hole, and is large enough.
        Some((hole, unsafe { self.trim(hole, whole, size, 0) }))
    }

    /// Cuts an aligned chunk from a hole.
    ///
    /// # Safety
    ///
    /// The hole is not in the index, and can hold the request.
    #[inline(always)]
    pub(super) unsafe fn cut(&mut self, hole: Chunk, size: usize, align: usize) -> (Chunk, usize) {
        let (whole, gap) = (hole.size(), gap(hole, align));
        // SAFETY: passed on to the caller.
        unsafe {
            self.remove(hole);
            let (chunk, flags) = self.skip(hole, gap);
            (chunk, self.trim(chunk, whole - gap, size, flags))
        }
    }

    /// A hole that holds the request and is not in the index, found in constant time.
    #[inline(always)]
    pub(super) fn find(&mut self, size: usize, align: usize) -> Option<Chunk> {
        let fits = |hole, whole: usize| whole >= size && gap(hole, align) <= whole - size;
        let latest = self.latest().filter(|&(hole, whole)| fits(hole, whole));
        // The closest in size is often where just such a chunk was freed.
        let closest = self.lists.closest(size);
        if closest.is_none() {
            self.lists.ceiling = self.lists.ceiling.min(size - 1);
        }
        let listed = closest.and_then(|(_, closest)| {
            if fits(closest, closest.size()) {
                return Some(closest);
            }
            let ample = size.checked_add(align)?.checked_add(GRAIN)?;
            Some(self.lists.first_from(self.lists.scale.list_above(ample))?.1)
        });
        match (latest, listed) {
            (Some((_, whole)), Some(hole)) if hole.size() < whole => listed,
            (Some((hole, _)), _) => Some(hole),
            (None, _) => listed,
        }
    }
}
