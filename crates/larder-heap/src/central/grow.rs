//! Takes spans, and gets the memory for them from the system with no lock held.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};

use larder_sys::lock::Guard;
use larder_sys::{HUGE_PAGE, Os};

use super::Central;
use crate::error::HeapErrorKind::{self, OutOfMemory};
use crate::segment::{
    FIRST_SLICE, HEADER, HUGE_PAGE_SLICES, MAX_SPAN_SLICES, SEGMENT, SLICE, Segment, Span,
};
use crate::slices::Pool;
use crate::spans::{Advance, Donors, HugePages, Spans, Taken, Want, widen};

/// Below this much committed memory, the unused part of a huge page would be too large a share.
const HUGE_PAGES_FROM: usize = 16 << 20;

/// This close to the limit, memory is worth more than speed, and none is committed ahead of need.
const SPARE: usize = 32 << 20;

/// The most that one allocation faults in, and the most beyond its span without huge pages.
pub(crate) const MOST_POPULATED: usize = 2 * HUGE_PAGE;
const MOST_AHEAD: usize = 512 << 10;

/// A segment is opened this many slices at a time, or a quarter of what is open if that is more.
const OPENING: usize = 64;

/// What a span is for, which decides where its memory may come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Blocks,
    /// A heap on loan, which a free may need in order to get back under the limit.
    Loan,
    Reserve,
}

/// Slices that one thread has occupied, and is to commit.
pub(super) struct Growth {
    pub(super) segment: Segment,
    /// The part that is not committed is whole OS pages.
    pub(super) held: Range<usize>,
    pub(super) populate: Range<usize>,
    pub(super) uses_huge_pages: bool,
    pub(super) donors: Donors,
    pub(super) heeds_limit: bool,
}

impl Growth {
    /// Commits no more than `range` needs, where `unit` slices make an OS page.
    fn exact(spans: &mut Spans, segment: Segment, range: &Range<usize>, unit: usize) -> Self {
        let (untouched, wide) = (spans.slices(segment).untouched(), widen(range, unit));
        let is_new = |slice: usize| untouched.covers(slice..slice + 1);
        let start = if is_new(range.start) {
            wide.start
        } else {
            range.start
        };
        let end = if is_new(range.end - 1) {
            wide.end
        } else {
            range.end
        };
        Self {
            segment,
            held: start..end,
            populate: 0..0,
            uses_huge_pages: false,
            donors: Donors::None,
            heeds_limit: true,
        }
    }

    /// Holds up to `slices` more that are not committed, as far as the end of a huge page.
    pub(super) fn reach(&mut self, spans: &mut Spans, slices: usize, unit: usize) {
        let end = self.held.end;
        let room = spans.slices(self.segment).untouched().run_end(end) - end;
        let to_boundary = end.next_multiple_of(HUGE_PAGE_SLICES) - end;
        self.held.end += room.min(to_boundary).min(slices) / unit * unit;
    }
}

impl Spans {
    pub(super) fn has_room_to_spare(&self, bytes: usize) -> bool {
        self.ledger.allow(bytes + SPARE).is_ok()
    }

    pub(super) fn wants_huge_pages(&self, os: &impl Os) -> bool {
        self.huge_pages == HugePages::Auto
            && os.has_huge_pages()
            && self.ledger.committed >= HUGE_PAGES_FROM
    }
}

/// # Safety
///
/// The range lies in one reservation.
pub(super) unsafe fn open_and_commit(os: &impl Os, start: NonNull<u8>, len: usize) -> bool {
    // SAFETY: passed on to the caller.
    unsafe { os.open(start, len) && os.commit(start, len) }
}

/// # Safety
///
/// `segment` is the start of a mapped segment.
unsafe fn commit_tags(os: &impl Os, segment: NonNull<u8>) -> bool {
    // SAFETY: even a short segment is mapped past its first slice.
    unsafe { open_and_commit(os, segment.add(HEADER), FIRST_SLICE * SLICE - HEADER) }
}

impl<O: Os> Central<O> {
    /// Slices are committed and handed back in whole OS pages.
    pub(super) fn slices_per_os_page(&self) -> usize {
        self.os.page_size().div_ceil(SLICE)
    }

    /// This may call the system, so the caller holds no lock that another thread waits for.
    pub(crate) fn take_span(&self, want: Want, purpose: Purpose) -> Result<Taken, HeapErrorKind> {
        let mut spans = self.spans.lock();
        if let Some(taken) = spans.take_committed(want) {
            self.unlock(spans);
            return Ok(taken);
        }
        let _time = crate::stopwatch::time_heap();
        self.grow(spans, want, purpose)
    }

    /// # Safety
    ///
    /// The span came from [`Self::take_span`], and nothing uses it any more.
    pub(crate) unsafe fn give_back(&self, span: Span) {
        let now = self.os.now_ms();
        let mut spans = self.spans.lock();
        // SAFETY: passed on to the caller.
        unsafe { spans.give_back(span, now) };
        self.unlock(spans);
    }

    #[cold]
    fn grow<'a>(
        &'a self,
        mut spans: Guard<'a, Spans>,
        mut want: Want,
        purpose: Purpose,
    ) -> Result<Taken, HeapErrorKind> {
        if let Some((start, len)) = spans.density.take_ripe_sample() {
            drop(spans);
            let is_touched = self.os.is_mostly_resident(start, len) == Some(true);
            spans = self.spans.lock();
            if is_touched {
                let in_use = spans.ledger.in_use();
                spans.density.vouch(in_use);
            }
        }
        let (bytes, unit) = (want.slices * SLICE, self.slices_per_os_page());
        let mut donors = spans.donors_for(bytes, &self.os);
        if purpose == Purpose::Reserve {
            donors = donors.min(Donors::Idle);
        }
        if donors >= Donors::Idle {
            want.align = want.align.max(HUGE_PAGE_SLICES);
        }
        let (segment, start) = match spans.find(Pool::Free, want) {
            Some(found) => found,
            None => {
                if purpose != Purpose::Loan {
                    spans.allow_with(HEADER + bytes, donors)?;
                }
                let segment;
                (spans, segment) = self.add_segment(spans, want.slices.next_multiple_of(unit))?;
                (segment, FIRST_SLICE)
            }
        };
        let range = start..start + want.slices;
        let mut growth = Growth::exact(&mut spans, segment, &range, unit);
        (growth.donors, growth.heeds_limit) = (donors, purpose != Purpose::Loan);
        if purpose == Purpose::Blocks {
            self.plan_ahead(&mut spans, &mut growth, want.dense);
        }
        let mut spans = self.commit_growth(spans, &growth, range.clone())?;
        let taken = spans.hand_out(segment, range);
        self.unlock(spans);
        Ok(taken)
    }

    /// Decides how much more to commit than is needed now, and how much to fault in.
    fn plan_ahead(&self, spans: &mut Spans, growth: &mut Growth, is_dense: bool) {
        let (segment, unit) = (growth.segment, self.slices_per_os_page());
        let Some(new) = spans.slices(segment).untouched().hull(growth.held.clone()) else {
            return;
        };
        let bytes = new.len() * SLICE;
        let advance = (spans.density).advance_for(bytes, is_dense, self.os.now_ms());
        let is_load = advance == Advance::Quickly && spans.density.is_sustained();
        growth.uses_huge_pages = is_load && spans.wants_huge_pages(&self.os);
        // Huge pages and donors both come in whole huge pages.
        let ahead = match advance {
            _ if growth.donors == Donors::Reserve => HUGE_PAGE,
            _ if !spans.has_room_to_spare(bytes) => 0,
            _ if growth.uses_huge_pages || growth.donors != Donors::None => HUGE_PAGE,
            Advance::Nothing => 0,
            Advance::Pages(ahead) => ahead.min(MOST_AHEAD),
            Advance::Quickly => MOST_AHEAD,
        };
        let needed = growth.held.end;
        growth.reach(spans, ahead / SLICE, unit);
        if advance != Advance::Nothing {
            let end = if new.end == needed {
                growth.held.end
            } else {
                new.end
            };
            growth.populate = new.start..end.min(new.start + MOST_POPULATED / SLICE);
        } else if growth.donors == Donors::None {
            let start = segment.address_of(new.start).addr().get();
            spans.density.offer_sample(start, bytes);
        }
    }

    /// Occupies and commits the slices of `growth`, and frees those outside `range` again. On failure
    /// it frees all of them.
    pub(super) fn commit_growth<'a>(
        &'a self,
        mut spans: Guard<'a, Spans>,
        growth: &Growth,
        range: Range<usize>,
    ) -> Result<Guard<'a, Spans>, HeapErrorKind> {
        let (segment, held) = (growth.segment, growth.held.clone());
        let (is_committed, end) = {
            let slices = spans.slices(segment);
            (slices.committed.view().covers(held.clone()), slices.end)
        };
        spans.occupy(segment, held.clone());
        if is_committed {
            return Ok(spans);
        }
        drop(spans);
        let result = self
            .open(segment, held.end, end)
            .and_then(|()| self.commit(growth));
        let now = self.os.now_ms();
        let mut spans = self.spans.lock();
        if let Err(kind) = result {
            spans.vacate(segment, held, now);
            self.unmap_if_deserted(spans, segment);
            return Err(kind);
        }
        spans.frontier = Some((
            segment,
            held.end.next_multiple_of(self.slices_per_os_page()),
        ));
        spans.vacate(segment, held.start..range.start, now);
        spans.vacate(segment, range.end..held.end, now);
        Ok(spans)
    }

    /// Opens a segment from the bottom, so that it never has more than one closed part above.
    fn open(&self, segment: Segment, needed: usize, end: usize) -> Result<(), HeapErrorKind> {
        let opened = segment.opened().load(Acquire).max(FIRST_SLICE);
        if needed > opened {
            let generous = opened + (opened - FIRST_SLICE) / 4;
            let end = needed.max(generous).next_multiple_of(OPENING).min(end);
            // SAFETY: these slices are mapped.
            if !unsafe {
                self.os
                    .open(segment.address_of(opened), (end - opened) * SLICE)
            } {
                return Err(OutOfMemory);
            }
            segment.opened().fetch_max(end, Release);
        }
        Ok(())
    }

    fn commit(&self, growth: &Growth) -> Result<(), HeapErrorKind> {
        let (segment, held) = (growth.segment, &growth.held);
        self.fill_from_donors(growth);
        let mut spans = self.spans.lock();
        let committed = spans.slices(segment).committed.view();
        if let Some(new) = committed.complement().hull(held.clone()) {
            let bytes = (new.len() - committed.count(new.clone())) * SLICE;
            if growth.heeds_limit {
                spans.ledger.allow(bytes)?;
            }
            spans.ledger.add_pending(bytes);
            drop(spans);
            // SAFETY: these are whole OS pages of this segment.
            let granted = unsafe {
                self.os
                    .commit(segment.address_of(new.start), new.len() * SLICE)
            };
            spans = self.spans.lock();
            if !granted {
                spans.ledger.cancel_pending(bytes);
                return Err(OutOfMemory);
            }
            spans.ledger.confirm_pending(bytes);
            spans.note_growth(bytes, self.os.now_ms());
            spans.slices(segment).committed.insert(new);
        }
        drop(spans);
        let part = &growth.populate;
        if !part.is_empty() {
            let huge = growth.uses_huge_pages
                && part.start.next_multiple_of(HUGE_PAGE_SLICES) + HUGE_PAGE_SLICES <= part.end;
            // SAFETY: these are whole OS pages, committed, and held by this thread.
            unsafe { (self.os).populate(segment.address_of(part.start), part.len() * SLICE, huge) };
        }
        Ok(())
    }

    /// Moves free memory into each whole huge page of `growth` that has none.
    fn fill_from_donors(&self, growth: &Growth) {
        if growth.donors == Donors::None {
            return;
        }
        let (segment, held) = (growth.segment, &growth.held);
        for page in held.start.div_ceil(HUGE_PAGE_SLICES)..held.end / HUGE_PAGE_SLICES {
            let page = page * HUGE_PAGE_SLICES..(page + 1) * HUGE_PAGE_SLICES;
            let mut spans = self.spans.lock();
            if spans.slices(segment).committed.view().count(page.clone()) > 0 {
                continue;
            }
            // SAFETY: the page is open, and held by this thread.
            match unsafe { self.donate(spans, growth.donors, segment.address_of(page.start)) } {
                None => return,
                Some(false) => continue,
                Some(true) => {}
            }
            let mut spans = self.spans.lock();
            spans.ledger.confirm_pending(HUGE_PAGE);
            spans.slices(segment).committed.insert(page.clone());
            spans.slices(segment).dirty.insert(page.clone());
            if spans.ledger.reserve_shortfall() >= HUGE_PAGE {
                spans.keep(segment, page);
            }
        }
    }

    /// Maps a segment: a whole one, or where the system refuses that, one with `least` slices or more.
    fn add_segment<'a>(
        &'a self,
        mut spans: Guard<'a, Spans>,
        least: usize,
    ) -> Result<(Guard<'a, Spans>, Segment), HeapErrorKind> {
        let (os, unit) = (&self.os, self.slices_per_os_page());
        spans.ledger.add_pending(HEADER);
        drop(spans);
        let shorter =
            |&count: &usize| (count > least).then(|| (count / 2 / unit * unit).max(least));
        let mapped = std::iter::successors(Some(MAX_SPAN_SLICES), shorter).find_map(|count| {
            let end = FIRST_SLICE + count;
            Some((self.map(end * SLICE, SEGMENT, 0, HEADER)?, end))
        });
        let mut spans = self.spans.lock();
        if let Some((start, end)) = mapped {
            let mut is_ready = true;
            if spans.wants_tags {
                drop(spans);
                // SAFETY: the mapping is a segment's.
                is_ready = unsafe { commit_tags(os, start) };
                if !is_ready {
                    // SAFETY: nobody else knows of it.
                    unsafe { self.unmap(start, end * SLICE) };
                }
                spans = self.spans.lock();
            }
            if is_ready {
                // SAFETY: the header is committed, and zeros are a valid one.
                let segment = unsafe { Segment::containing(start) };
                spans.add_segment(segment, end);
                return Ok((spans, segment));
            }
        }
        spans.ledger.cancel_pending(HEADER);
        Err(OutOfMemory)
    }

    /// Makes every mapping of the heap, and commits its first `header` bytes.
    pub(super) fn map(
        &self,
        len: usize,
        align: usize,
        skew: usize,
        header: usize,
    ) -> Option<NonNull<u8>> {
        let start = self.os.reserve_closed(len, align, skew)?;
        // SAFETY: the reservation is new and ours.
        unsafe {
            self.os.avoid_huge_pages(start, len);
            if !open_and_commit(&self.os, start, header) {
                self.os.release(start, len);
                return None;
            }
        }
        Some(start)
    }

    /// # Safety
    ///
    /// The range came from [`Self::map`], is off the books, and nothing uses it.
    pub(super) unsafe fn unmap(&self, start: NonNull<u8>, len: usize) {
        // SAFETY: passed on to the caller.
        unsafe { self.os.release(start, len) }
    }

    /// Changes a span's length without moving it, if the slices after it allow.
    ///
    /// # Safety
    ///
    /// The span came from [`Self::take_span`], and nothing uses its slices past the new length.
    pub(super) unsafe fn resize_span(&self, span: Span, slices: usize) -> bool {
        let (segment, old) = (span.segment(), span.slices());
        let end = old.start + slices;
        let mut spans = self.spans.lock();
        if end < old.end {
            spans.vacate(segment, end..old.end, self.os.now_ms());
        } else {
            let (added, state) = (old.end..end, spans.slices(segment));
            if end > state.end || !state.pool(Pool::Free).covers(added.clone()) {
                return false;
            }
            let mut growth = Growth::exact(&mut spans, segment, &added, self.slices_per_os_page());
            growth.donors = spans.donors_for(added.len() * SLICE, &self.os);
            let Ok(locked) = self.commit_growth(spans, &growth, added.clone()) else {
                return false;
            };
            spans = locked;
            spans.slices(segment).soil(added);
        }
        span.set_length(slices);
        self.unlock(spans);
        true
    }

    /// Commits the tags of every segment, now and from now on. They are not counted as the heap's.
    pub fn enable_tags(&self) -> bool {
        let _no_unmapping = self.releasing.lock();
        let mut spans = self.spans.lock();
        if spans.has_tags {
            return true;
        }
        spans.wants_tags = true;
        let mut next = spans.first;
        while let Some(segment) = next {
            drop(spans);
            // SAFETY: a listed segment is mapped.
            let committed = unsafe { commit_tags(&self.os, segment.start()) };
            spans = self.spans.lock();
            if !committed {
                spans.wants_tags = false;
                return false;
            }
            next = spans.slices(segment).next;
        }
        spans.has_tags = true;
        true
    }
}
