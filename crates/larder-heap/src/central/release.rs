//! Hands free memory back to the system, or moves it to where it is needed, with the books unlocked.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use larder_sys::lock::Guard;
use larder_sys::{Decommit, HUGE_PAGE, Os, thread};

use super::Central;
use crate::segment::{FIRST_SLICE, HEADER, SEGMENT, SLICE, Segment, TAG_SHIFTS};
use crate::spans::{Donors, Piece, Source, Spans};

/// The most that one step of housekeeping hands back, and in how many calls to the system.
pub(crate) const STEP_BYTES: usize = HUGE_PAGE;
pub(crate) const STEP_PIECES: usize = 16;

/// The most cached large blocks that one step returns to the pools.
const STEP_SPANS: usize = 256;

/// What a request may need beside its own bytes: a segment's header, a thread's heap, a whole page.
const OVERHEAD: usize = HEADER + (1 << 20);

/// Proof that the caller is the one thread that may unmap segments and drain large caches.
pub(super) type Releasing<'a> = Guard<'a, ()>;

impl<O: Os> Central<O> {
    /// Decommits a piece, and returns by how much that lowered the committed memory.
    pub(super) fn release_piece(
        &self,
        spans: Guard<'_, Spans>,
        piece: Piece,
        releasing: Option<&Releasing>,
    ) -> usize {
        let has_tags = spans.has_tags;
        drop(spans);
        // SAFETY: a piece is whole OS pages that nothing uses.
        let outcome = unsafe { self.os.decommit(piece.start, piece.len) };
        self.settle(piece, outcome, has_tags, 0, releasing)
    }

    /// Reports what became of a piece. `moved` bytes of it are pending somewhere else.
    fn settle(
        &self,
        piece: Piece,
        outcome: Decommit,
        has_tags: bool,
        moved: usize,
        releasing: Option<&Releasing>,
    ) -> usize {
        let mut segment = None;
        if let Source::Slices {
            segment: from,
            held,
            ..
        } = &piece.source
        {
            segment = Some(*from);
            if has_tags && outcome != Decommit::Failed {
                self.discard_tags(*from, held);
            }
        }
        let (now, mut spans) = (self.os.now_ms(), self.spans.lock());
        let before = spans.ledger.committed;
        let emptied = spans.settle(piece, outcome, now);
        let released = before - spans.ledger.committed;
        spans.ledger.add_pending(moved);
        match (segment, releasing) {
            (Some(segment), Some(releasing)) => {
                return released + self.unmap_deserted(spans, segment, releasing);
            }
            (Some(segment), None) => self.unmap_if_deserted(spans, segment),
            (None, _) => drop(spans),
        }
        if let Some(mapping) = emptied {
            // SAFETY: the mapping is off the books.
            unsafe { self.unmap(mapping.address(0), mapping.len()) };
        }
        released
    }

    /// Drops the OS pages of tags that stand only for slices in `held`.
    fn discard_tags(&self, segment: Segment, held: &Range<usize>) {
        self.discard_wide_tags(segment, held);
        for shift in TAG_SHIFTS {
            let unit = (self.os.page_size() << shift) / SLICE;
            let slices = held.start.next_multiple_of(unit)..held.end / unit * unit;
            if !slices.is_empty() {
                let offset = (SEGMENT + slices.start * SLICE) >> shift;
                // SAFETY: these are whole OS pages of tags, of which no block has any.
                unsafe {
                    (self.os).discard(segment.start().add(offset), (slices.len() * SLICE) >> shift)
                };
            }
        }
    }

    /// Unmaps a segment that holds nothing, unless that would mean waiting.
    pub(super) fn unmap_if_deserted(&self, spans: Guard<'_, Spans>, segment: Segment) {
        if let Some(releasing) = self.releasing.try_lock() {
            self.unmap_deserted(spans, segment, &releasing);
        }
    }

    fn unmap_deserted(
        &self,
        mut spans: Guard<'_, Spans>,
        segment: Segment,
        _: &Releasing,
    ) -> usize {
        let Some(len) = spans.remove_if_deserted(segment) else {
            return 0;
        };
        drop(spans);
        // SAFETY: none of its slices is in use, and it is off the books.
        unsafe {
            self.unmap_wide_tags(segment);
            self.unmap(segment.start(), len);
        }
        HEADER
    }

    /// Gives `to` a huge page's worth of free memory, which is then pending. Where the system cannot
    /// move it, it goes back instead, so that the peak is the same. Says whether it moved, if there
    /// was any.
    ///
    /// # Safety
    ///
    /// A huge page at `to` is open, not committed, and this thread's alone.
    pub(super) unsafe fn donate(
        &self,
        mut spans: Guard<'_, Spans>,
        donors: Donors,
        to: NonNull<u8>,
    ) -> Option<bool> {
        let (piece, has_tags) = (
            spans.take_donor(donors, self.os.page_size())?,
            spans.has_tags,
        );
        drop(spans);
        // SAFETY: a piece is committed memory that nothing uses.
        if piece.len == HUGE_PAGE && unsafe { self.os.move_pages(piece.start, to, HUGE_PAGE) } {
            self.settle(piece, Decommit::Zeroed, has_tags, HUGE_PAGE, None);
            return Some(true);
        }
        if matches!(
            piece.source,
            Source::Slices {
                is_reserved: true,
                ..
            }
        ) {
            self.settle(piece, Decommit::Failed, has_tags, 0, None);
            return None;
        }
        (self.release_piece(self.spans.lock(), piece, None) > 0).then_some(false)
    }

    /// Hands back up to `most` bytes of what has been idle for long, and if `is_paced`, no more than
    /// its share for the time that has passed. Says whether more could be done at once.
    pub(super) fn release_old(
        &self,
        releasing: &Releasing,
        mut most: usize,
        is_paced: bool,
    ) -> bool {
        let page = self.os.page_size();
        for _ in 0..STEP_PIECES {
            let mut guard = self.spans.lock();
            // The clock is read under the lock, so that no slice seems freed in the future.
            let (spans, now) = (&mut *guard, self.os.now_ms());
            let mut allowed = spans.retention.surplus(&spans.ledger, now);
            let is_due = allowed > 0 && spans.has_old(now);
            self.is_releasing.store(is_due, Relaxed);
            if !is_due {
                spans.retention.rest();
                return false;
            }
            if is_paced {
                allowed = spans.retention.allowance(allowed, now);
            }
            if allowed == 0 || most < page.max(SLICE) {
                return allowed > 0;
            }
            let Some(piece) = spans.take_old(allowed.min(most), page, now) else {
                break;
            };
            most = most.saturating_sub(piece.len);
            self.release_piece(guard, piece, Some(releasing));
        }
        true
    }

    /// Empties some of the large caches whose threads have slowed down, or if `insist`, all of every
    /// one. Says whether more could be done at once.
    pub(super) fn drain_large_caches(&self, _: &Releasing, insist: bool) -> bool {
        if !self.has_large_caches.swap(false, Relaxed) && !insist {
            return false;
        }
        let (now, mut left) = (
            self.os.now_ms(),
            if insist { usize::MAX } else { STEP_SPANS },
        );
        for cache in self.heaps.iter().map(|heap| &heap.large) {
            let mut is_off = cache.turn_off_if_quiet(now, insist);
            // In a child, the thread that is inside the cache may be gone.
            while insist && is_off.is_none() && !self.releasing.is_held_for_fork() {
                thread::nap();
                is_off = cache.turn_off_if_quiet(now, insist);
            }
            while left > 0
                && let Some(span) = cache.drain_one()
            {
                // SAFETY: a cached block is a whole span that nothing uses.
                unsafe { self.give_back(span) };
                left -= 1;
            }
            if is_off != Some(true) || cache.bytes() > 0 {
                self.has_large_caches.store(true, Relaxed);
            }
        }
        left == 0
    }

    /// Hands back all idle memory, whatever its age, and returns how much it was.
    pub(super) fn release_idle(&self) -> usize {
        let releasing = self.releasing.lock();
        self.drain_large_caches(&releasing, true);
        self.spans.lock().retention.forget();
        self.release_while(&releasing, false, |spans| {
            (spans.ledger.idle()).saturating_sub(spans.ledger.reserve_shortfall())
        })
    }

    /// Hands back as much of the reserve as keeps a request for `size` bytes from fitting the limit,
    /// unless it could not fit anyway. Says whether the request is worth another try.
    pub(crate) fn yield_reserve(&self, size: usize) -> bool {
        let releasing = self.releasing.lock();
        let spans = self.spans.lock();
        let spare = spans.ledger.free + spans.segments * HEADER;
        if spans.ledger.reserved == 0 || spans.ledger.allow_after_freeing(size, spare).is_err() {
            return false;
        }
        drop(spans);
        let lacking = |spans: &Spans| {
            let wanted = spans.ledger.committed.saturating_add(size + OVERHEAD);
            wanted.saturating_sub(spans.ledger.limit.unwrap_or(usize::MAX))
        };
        self.release_while(&releasing, true, lacking) > 0
    }

    /// Hands back free memory for as long as `excess` names some bytes, and returns how much it was.
    fn release_while(
        &self,
        releasing: &Releasing,
        from_reserve: bool,
        excess: impl Fn(&Spans) -> usize,
    ) -> usize {
        let (page, mut released) = (self.os.page_size(), 0);
        let mut spans = self.spans.lock();
        // Other threads may free more meanwhile, and are not waited for.
        let most = spans.ledger.free;
        while released < most
            && let Some(mapping) = spans.cached_huge.last()
            && excess(&spans) >= if from_reserve { 1 } else { mapping.committed() }
        {
            spans.uncache(mapping);
            released += mapping.committed();
            drop(spans);
            // SAFETY: the mapping is on no list, and its block was freed.
            unsafe { self.unmap_huge(mapping) };
            spans = self.spans.lock();
        }
        let mut hand = spans.first.map(|first| (first, FIRST_SLICE));
        while let Some((segment, from)) = hand {
            let most = excess(&spans).min(SEGMENT);
            let next = spans.slices(segment).next.map(|next| (next, FIRST_SLICE));
            match spans.take_any((segment, from), from_reserve, most, page) {
                Some(piece) => {
                    hand = Some((
                        segment,
                        crate::segment::slice_of(piece.start) + piece.len / SLICE,
                    ));
                    // The segment stays for now, since this thread has the right to unmap.
                    released += self.release_piece(spans, piece, None);
                }
                None => {
                    hand = next;
                    released += self.unmap_deserted(spans, segment, releasing);
                }
            }
            spans = self.spans.lock();
        }
        released
    }
}
