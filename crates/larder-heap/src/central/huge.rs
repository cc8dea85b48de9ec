//! Maps, grows and moves huge blocks, with no lock held while the system works.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use larder_sys::{Decommit, HUGE_PAGE, Os};

use super::grow::open_and_commit;
use super::{Central, usable_size};
use crate::error::HeapErrorKind::{self, BadAlignment, OutOfMemory, TooLarge};
use crate::huge::{self, MAX_ALIGN, Mapping};
use crate::segment::{Kind, SEGMENT, SLICE, Span};
use crate::spans::{Donors, Piece, Source};
use crate::{Block, tags};

/// No system's address space has room for more.
const MAX_MAPPING: usize =
    (isize::MAX as usize >> if usize::BITS >= 64 { 16 } else { 0 }) - MAX_ALIGN;

/// A block that shrinks by less than this keeps its memory.
const LEAST_SHRINK: usize = 1 << 20;

impl<O: Os> Central<O> {
    fn header_len(&self) -> usize {
        SLICE.max(self.os.page_size())
    }

    /// Where a block of `size` bytes at `offset` ends.
    fn end_of(&self, offset: usize, size: usize) -> Result<usize, HeapErrorKind> {
        (size.checked_add(offset))
            .and_then(|end| end.checked_next_multiple_of(self.os.page_size()))
            .filter(|&end| end <= MAX_MAPPING)
            .ok_or(TooLarge)
    }

    /// Where a block starts and ends in its mapping.
    fn place(&self, layout: Layout) -> Result<(usize, usize), HeapErrorKind> {
        if layout.align() > MAX_ALIGN {
            return Err(BadAlignment);
        }
        let offset = layout.align().clamp(self.header_len(), SEGMENT);
        Ok((offset, self.end_of(offset, layout.size())?))
    }

    /// A mapping of `len` bytes with an empty block, on no list.
    fn map_huge(&self, offset: usize, len: usize, align: usize) -> Result<Mapping, HeapErrorKind> {
        let skew = if align > SEGMENT { SEGMENT } else { 0 };
        let start =
            (self.map(len, align.max(SEGMENT), skew, self.header_len())).ok_or(OutOfMemory)?;
        let mut spans = self.spans.lock();
        spans.ledger.add_mapped(len);
        spans.ledger.add_pending(self.header_len());
        // SAFETY: it was mapped just so.
        Ok(unsafe { Mapping::new(start, len, offset, self.header_len()) })
    }

    /// # Safety
    ///
    /// The mapping is on no list, and nothing uses it.
    pub(super) unsafe fn unmap_huge(&self, mapping: Mapping) {
        self.spans.lock().forget_huge(mapping);
        // SAFETY: passed on to the caller.
        unsafe { self.unmap(mapping.address(0), mapping.len()) };
    }

    /// Commits a mapping that is on no list as far as `end`, and says how far donors filled it.
    /// The limit is judged as if `credit` bytes had been freed.
    fn extend(
        &self,
        mapping: Mapping,
        end: usize,
        donors: Donors,
        credit: usize,
    ) -> Result<usize, HeapErrorKind> {
        let start = mapping.end();
        if end <= start {
            return Ok(start);
        }
        // SAFETY: the range lies in the mapping, and is this thread's alone.
        unsafe {
            if !self.os.open(mapping.address(start), end - start) {
                return Err(OutOfMemory);
            }
            for _ in 0..(end - start) / HUGE_PAGE {
                match self.donate(self.spans.lock(), donors, mapping.address(mapping.end())) {
                    Some(true) => mapping.set_end(mapping.end() + HUGE_PAGE),
                    Some(false) => {}
                    None => break,
                }
            }
        }
        let (filled, bytes) = (mapping.end(), end - mapping.end());
        let mut spans = self.spans.lock();
        spans.ledger.allow_after_freeing(bytes, credit)?;
        spans.ledger.add_pending(bytes);
        drop(spans);
        // SAFETY: the range lies in the mapping.
        if bytes > 0 && !unsafe { open_and_commit(&self.os, mapping.address(filled), bytes) } {
            self.spans.lock().ledger.cancel_pending(bytes);
            return Err(OutOfMemory);
        }
        self.spans.lock().note_growth(bytes, self.os.now_ms());
        mapping.set_end(end);
        Ok(filled)
    }

    fn donors_for(&self, bytes: usize) -> Donors {
        self.spans.lock().donors_for(bytes, &self.os)
    }

    fn list_huge(&self, mapping: Mapping) -> NonNull<u8> {
        let mut spans = self.spans.lock();
        spans.list_huge(mapping);
        self.unlock(spans);
        mapping.block()
    }

    pub(super) fn allocate_huge(&self, layout: Layout) -> Result<Block, HeapErrorKind> {
        let (offset, mut end) = self.place(layout)?;
        let mut spans = self.spans.lock();
        // The reserve moves in whole huge pages, and must serve all of the block.
        let whole = (end - offset).next_multiple_of(HUGE_PAGE);
        if spans.ledger.reserved > 0 && spans.ledger.free >= whole && self.os.can_move_pages() {
            end = offset + whole;
        }
        // Above a limit that was lowered, kept mappings must go back instead.
        let may_reuse = (spans.ledger.limit).is_none_or(|limit| spans.ledger.committed <= limit);
        let reused = may_reuse.then(|| spans.reuse_huge(offset, end, layout.align()));
        let reused = reused.flatten();
        drop(spans);
        let donors = self.donors_for(end.saturating_sub(reused.map_or(offset, Mapping::end)));
        let mapping = match reused {
            Some(mapping) => mapping,
            None => {
                (self.spans.lock()).allow_with(self.header_len() + end - offset, donors)?;
                self.map_huge(offset, end, layout.align())?
            }
        };
        // SAFETY: the mapping is on no list, and its block has not been handed out.
        let filled = (self.extend(mapping, end, donors, 0))
            .inspect_err(|_| unsafe { self.unmap_huge(mapping) })?;
        // What a reused mapping had handed back may come back with its old contents.
        let dirty_end = if reused.is_some() {
            mapping.end()
        } else {
            filled
        };
        Ok(Block {
            start: self.list_huge(mapping),
            dirty: 0..dirty_end - offset,
        })
    }

    /// # Safety
    ///
    /// The caller gives up `block`, a live huge block.
    pub(super) unsafe fn free_huge(&self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        let (mapping, now) = (unsafe { Mapping::of(block) }, self.os.now_ms());
        let mut spans = self.spans.lock();
        spans.unlist_huge(mapping);
        spans.cache(mapping, now);
        self.unlock(spans);
    }

    /// # Safety
    ///
    /// `block` is a live huge block, which the caller owns.
    pub(super) unsafe fn resize_huge(
        &self,
        block: NonNull<u8>,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        let mapping = unsafe { Mapping::of(block) };
        let (old_end, end) = (
            mapping.end(),
            self.end_of(mapping.offset(), new.size()).ok()?,
        );
        if end > mapping.len() {
            // SAFETY: passed on to the caller.
            return unsafe { self.relocate(block, new) };
        }
        if end <= old_end && old_end - end < LEAST_SHRINK {
            return Some(block);
        }
        self.spans.lock().unlist_huge(mapping);
        let mut fits = true;
        if end > old_end {
            fits = (self.extend(mapping, end, self.donors_for(end - old_end), 0)).is_ok();
        // SAFETY: the caller gives up these whole OS pages.
        } else if unsafe { self.os.decommit(mapping.address(end), old_end - end) }
            != Decommit::Failed
        {
            self.spans.lock().ledger.cancel_pending(old_end - end);
            mapping.set_end(end);
        }
        Some(self.list_huge(mapping)).filter(|_| fits)
    }

    /// Moves a growing block to a mapping with room to double. Its old memory goes with it, or else
    /// goes back as it is copied, so the two places are never both resident.
    ///
    /// # Safety
    ///
    /// `block` is a live large or huge block, which the caller owns, and is smaller than `new`.
    pub(super) unsafe fn relocate(&self, block: NonNull<u8>, new: Layout) -> Option<NonNull<u8>> {
        let (offset, end) = self.place(new).ok()?;
        // SAFETY: passed on to the caller.
        let size = unsafe { usable_size(block) };
        let credit = if self.os.can_move_pages() { size } else { 0 };
        let needed = self.header_len() + end - offset;
        (self.spans.lock().ledger.allow_after_freeing(needed, credit)).ok()?;
        let map = |len: usize| self.map_huge(offset, len, new.align()).ok();
        let mapping = (self.end_of(end, end - offset).ok().and_then(map)).or_else(|| map(end))?;
        let old_part = (offset + size.next_multiple_of(HUGE_PAGE)).min(end);
        let extended = (self.extend(mapping, old_part, Donors::None, credit))
            .and_then(|_| self.extend(mapping, end, self.donors_for(end - old_part), credit));
        // SAFETY: the new block is committed and at least `size` long, and both are this thread's.
        unsafe {
            if extended.is_err() {
                self.unmap_huge(mapping);
                return None;
            }
            if self.spans.lock().has_tags {
                huge::tag(mapping.block()).store(tags::of(block).load(Relaxed), Relaxed);
            }
            self.move_contents(block, mapping.block(), size);
            self.release_moved(block);
        }
        Some(self.list_huge(mapping))
    }

    /// # Safety
    ///
    /// Both ranges are committed and this thread's alone. `to` starts an OS page.
    unsafe fn move_contents(&self, from: NonNull<u8>, to: NonNull<u8>, len: usize) {
        let page = self.os.page_size();
        let is_aligned = from.addr().get().is_multiple_of(page);
        let whole = if is_aligned { len / page * page } else { 0 };
        // SAFETY: passed on to the caller; the system is given whole OS pages.
        unsafe {
            // One move cannot cross the seams that earlier moves have left.
            if whole > 0 && !self.os.move_pages(from, to, whole) {
                for at in (0..whole).step_by(HUGE_PAGE) {
                    let (from, to, len) = (from.add(at), to.add(at), HUGE_PAGE.min(whole - at));
                    if !self.os.move_pages(from, to, len) {
                        to.copy_from_nonoverlapping(from, len);
                        self.os.discard(from, len);
                    }
                }
            }
            to.add(whole)
                .copy_from_nonoverlapping(from.add(whole), len - whole);
        }
    }

    /// # Safety
    ///
    /// The caller gives up `block`, a large or huge block whose pages may have been moved away.
    unsafe fn release_moved(&self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller; a large block is a whole span.
        let span = unsafe {
            if Kind::of(block) == Kind::Huge {
                self.spans.lock().unlist_huge(Mapping::of(block));
                return self.unmap_huge(Mapping::of(block));
            }
            Span::at(block)
        };
        let (segment, slices, unit) = (span.segment(), span.slices(), self.slices_per_os_page());
        let held = slices.start.next_multiple_of(unit)..slices.end / unit * unit;
        let (now, mut spans) = (self.os.now_ms(), self.spans.lock());
        span.set_length(0);
        spans.vacate(segment, slices.start..held.start, now);
        spans.vacate(segment, held.end..slices.end, now);
        let piece = Piece {
            start: segment.address_of(held.start),
            len: held.len() * SLICE,
            source: Source::Slices {
                segment,
                held,
                is_reserved: false,
            },
        };
        self.release_piece(spans, piece, None);
    }
}
