//! Hands out runs of slices, and maps and commits memory for them. One lock guards all of it.

mod purge;

use std::ops::Range;
use std::ptr::NonNull;

use super::directory;
use super::error::HeapErrorKind;
use super::huge::HugeList;
use super::segment::{FIRST_SLICE, HEADER, MAX_SPAN_SLICES, SEGMENT, SLICE, Segment, Span};
use super::slices::{Among, Slices};
use super::stats::Ledger;
use larder_core::CheckError;
use larder_sys::{HUGE_PAGE, Os};

pub(super) const HUGE_PAGE_SLICES: usize = HUGE_PAGE / SLICE;

/// Below this much committed memory, the unused part of a huge page would be too large a share.
const HUGE_PAGES_FROM: usize = 32 << 20;

/// Less free memory than this is not worth emptying a cache for.
const FRAGMENTED_FROM: usize = 4 << 20;

/// When the heap asks for huge pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HugePages {
    /// For the reserve, and for memory that a heap of 32 MiB or more is about to fill.
    #[default]
    Auto,
    /// Never. Faulting in a huge page can stall one allocation for a millisecond or more.
    Never,
}

/// A request for a span.
#[derive(Clone, Copy)]
pub(super) struct Want {
    pub(super) slices: usize,
    /// In slices: a power of two, at most [`FIRST_SLICE`].
    pub(super) align: usize,
    /// Whether this memory, and what follows it, is likely to be written soon.
    pub(super) dense: bool,
}

pub(super) struct Taken {
    pub(super) span: Span,
    /// The bytes of the span that may not be zero.
    pub(super) dirty: Range<usize>,
}

pub(super) struct Spans {
    /// The oldest segment. The rest follow through [`Slices::next`].
    first: Option<Segment>,
    pub(super) huge: HugeList,
    pub(super) ledger: Ledger,
    pub(super) huge_pages: HugePages,
    /// No idle slice is old enough to hand back before this time.
    purge_at: u64,
    has_tags: bool,
}

// SAFETY: the pointers inside lead to mappings that belong to no thread.
unsafe impl Send for Spans {}

/// Slices are committed and handed back in whole OS pages.
fn slices_per_os_page(os: &impl Os) -> usize {
    os.page_size().div_ceil(SLICE)
}

/// # Safety
///
/// `segment` is the start of a mapped segment.
unsafe fn commit_tags(os: &impl Os, segment: NonNull<u8>) -> bool {
    // SAFETY: even a short segment is mapped past its first slice.
    unsafe { os.commit(segment.add(HEADER), FIRST_SLICE * SLICE - HEADER) }
}

fn widen(range: &Range<usize>, unit: usize) -> Range<usize> {
    range.start & !(unit - 1)..(range.end + unit - 1) & !(unit - 1)
}

impl Spans {
    pub(super) const fn new() -> Self {
        Self {
            first: None,
            huge: HugeList::new(),
            ledger: Ledger::new(),
            huge_pages: HugePages::Auto,
            purge_at: u64::MAX,
            has_tags: false,
        }
    }

    fn slices(&mut self, segment: Segment) -> &mut Slices {
        // SAFETY: `&mut self` proves the lock, and the result borrows it.
        unsafe { segment.slices() }
    }

    /// Visits the segments in order until `visit` gives a result.
    fn find_map<T>(&mut self, mut visit: impl FnMut(&mut Self, Segment) -> Option<T>) -> Option<T> {
        let mut next = self.first;
        while let Some(segment) = next {
            // Read first, since the visit may unmap the segment.
            next = self.slices(segment).next;
            if let Some(found) = visit(self, segment) {
                return Some(found);
            }
        }
        None
    }

    fn for_each(&mut self, mut visit: impl FnMut(&mut Self, Segment)) {
        self.find_map(|spans, segment| {
            visit(spans, segment);
            None::<()>
        });
    }

    fn find(&mut self, want: Want, among: Among) -> Option<(Segment, usize)> {
        self.find_map(|spans, segment| {
            let start = spans.slices(segment).find(want.slices, want.align, among)?;
            Some((segment, start))
        })
    }

    /// Whether serving `want` would commit more memory although much lies free, in short runs.
    pub(super) fn is_fragmented_for(&mut self, want: Want) -> bool {
        let much = (want.slices * SLICE)
            .max(FRAGMENTED_FROM)
            .max(self.ledger.committed / 4);
        self.ledger.free >= much && self.find(want, Among::Committed).is_none()
    }

    pub(super) fn take(&mut self, os: &impl Os, want: Want) -> Result<Taken, HeapErrorKind> {
        let committed = self.find(want, Among::Committed);
        let (segment, start) = match committed.or_else(|| self.find(want, Among::All)) {
            Some(found) => found,
            None => (self.add_segment(os, want.slices)?, FIRST_SLICE),
        };
        let dirty = self.occupy(os, segment, start..start + want.slices, want.dense)?;
        // SAFETY: these slices were just marked as used.
        let span = unsafe { Span::at(segment.address_of(start)) };
        span.page().set_slices(want.slices);
        let dirty = (dirty.start - start) * SLICE..(dirty.end - start) * SLICE;
        Ok(Taken { span, dirty })
    }

    /// # Safety
    ///
    /// The span came from [`Self::take`], and nothing uses it any more.
    pub(super) unsafe fn give_back(&mut self, os: &impl Os, span: Span) {
        self.vacate(os, span.segment(), span.slices());
        span.page().set_slices(0);
    }

    /// Changes a span's length without moving it, if the slices after it allow.
    ///
    /// # Safety
    ///
    /// The span came from [`Self::take`], and nothing uses its slices past the new length.
    pub(super) unsafe fn resize(&mut self, os: &impl Os, span: Span, slices: usize) -> bool {
        let (segment, old) = (span.segment(), span.slices());
        let end = old.start + slices;
        if end < old.end {
            self.vacate(os, segment, end..old.end);
        } else {
            let state = self.slices(segment);
            let has_room = end <= state.all().end && state.free.view().covers(old.end..end);
            if !has_room || self.occupy(os, segment, old.end..end, false).is_err() {
                return false;
            }
        }
        span.page().set_slices(slices);
        true
    }

    fn occupy(
        &mut self,
        os: &impl Os,
        segment: Segment,
        range: Range<usize>,
        dense: bool,
    ) -> Result<Range<usize>, HeapErrorKind> {
        if !self.slices(segment).committed.view().covers(range.clone()) {
            if dense {
                self.fault_in_huge_pages(os, segment, &range);
            }
            self.commit(os, segment, widen(&range, slices_per_os_page(os)))?;
        }
        self.ledger.free -= range.len() * SLICE;
        Ok(self.slices(segment).occupy(range))
    }

    fn vacate(&mut self, os: &impl Os, segment: Segment, range: Range<usize>) {
        self.ledger.free += range.len() * SLICE;
        let now = os.now_ms();
        self.slices(segment).vacate(range, now);
        self.schedule_purge(now);
    }

    /// Commits whichever slices of `range`, which is whole OS pages, are not yet committed.
    fn commit(
        &mut self,
        os: &impl Os,
        segment: Segment,
        range: Range<usize>,
    ) -> Result<(), HeapErrorKind> {
        let already = self.slices(segment).committed.view().count(range.clone());
        let bytes = (range.len() - already) * SLICE;
        self.ledger.allow(bytes)?;
        // SAFETY: the range is whole OS pages of this segment.
        if !unsafe { os.commit(segment.address_of(range.start), range.len() * SLICE) } {
            return Err(HeapErrorKind::OutOfMemory);
        }
        self.ledger.add_committed(bytes);
        self.ledger.free += bytes;
        let now = os.now_ms();
        let slices = self.slices(segment);
        slices.committed.insert(range.clone());
        slices.restart_ageing(range, now);
        slices.forget_failed_searches();
        self.schedule_purge(now);
        Ok(())
    }

    /// Backs each untouched huge page that `range` reaches into. Failing to is no error.
    fn fault_in_huge_pages(&mut self, os: &impl Os, segment: Segment, range: &Range<usize>) {
        // Near a limit, memory is worth more than speed.
        let spare = self
            .ledger
            .allow(range.len() * SLICE + HUGE_PAGES_FROM)
            .is_ok();
        let wanted = self.huge_pages == HugePages::Auto && os.has_huge_pages();
        if !wanted || self.ledger.committed < HUGE_PAGES_FROM || !spare {
            return;
        }
        for start in widen(range, HUGE_PAGE_SLICES).step_by(HUGE_PAGE_SLICES) {
            let page = start..start + HUGE_PAGE_SLICES;
            let slices = self.slices(segment);
            if page.end <= slices.all().end
                && slices.committed.view().first(page.clone()).is_none()
                && self.commit(os, segment, page).is_ok()
            {
                // SAFETY: these slices were committed just now, so all of them are free.
                unsafe { os.populate(segment.address_of(start), HUGE_PAGE, true) };
            }
        }
    }

    /// Maps a segment: a whole one, or where the system refuses that, one with `least` slices or more.
    fn add_segment(&mut self, os: &impl Os, least: usize) -> Result<Segment, HeapErrorKind> {
        let unit = slices_per_os_page(os);
        let least = least.next_multiple_of(unit);
        self.ledger.allow(HEADER + least * SLICE)?;
        let mut count = MAX_SPAN_SLICES;
        let start = loop {
            match os.reserve((FIRST_SLICE + count) * SLICE, SEGMENT, 0) {
                Some(start) => break start,
                None if count == least => return Err(HeapErrorKind::OutOfMemory),
                None => count = (count / 2 / unit * unit).max(least),
            }
        };
        let len = (FIRST_SLICE + count) * SLICE;
        // SAFETY: the reservation is new and ours, and zeros are a valid header.
        let segment = unsafe {
            os.avoid_huge_pages(start, len);
            if !os.commit(start, HEADER) || (self.has_tags && !commit_tags(os, start)) {
                os.release(start, len);
                return Err(HeapErrorKind::OutOfMemory);
            }
            Segment::containing(start)
        };
        self.slices(segment).init(FIRST_SLICE + count);
        directory::add(start.addr().get(), len);
        self.ledger.add_mapped(len);
        self.ledger.add_committed(HEADER);
        *self.link_to(None) = Some(segment);
        Ok(segment)
    }

    /// The link in the list of segments that holds `target`.
    fn link_to(&mut self, target: Option<Segment>) -> &mut Option<Segment> {
        let before = self
            .find_map(|spans, segment| (spans.slices(segment).next == target).then_some(segment));
        match before {
            Some(segment) => &mut self.slices(segment).next,
            None => &mut self.first,
        }
    }

    /// Ends the present reserve, so that its free slices age like any others.
    pub(super) fn drop_reserve(&mut self, os: &impl Os) {
        self.for_each(|spans, segment| {
            let slices = spans.slices(segment);
            slices.kept.remove(slices.all());
        });
        self.ledger.reserved = 0;
        self.schedule_purge(os.now_ms());
    }

    pub(super) fn add_to_reserve(&mut self, span: Span) {
        self.slices(span.segment()).kept.insert(span.slices());
        self.ledger.reserved += span.slices().len() * SLICE;
    }

    fn segment_with(&mut self, address: NonNull<u8>) -> Option<Segment> {
        self.find_map(|spans, segment| {
            let slices = spans.slices(segment).all();
            let data = segment.address_of(slices.start)..segment.address_of(slices.end);
            data.contains(&address).then_some(segment)
        })
    }

    pub(super) fn contains(&mut self, address: NonNull<u8>) -> bool {
        self.segment_with(address).is_some() || self.huge.offset_of(address).is_some()
    }

    /// Whether a block starts at `address` in a span that is in use. The block itself may be free.
    pub(super) fn has_block_at(&mut self, address: NonNull<u8>) -> bool {
        match self.segment_with(address) {
            Some(segment) => segment.has_block_at(address.addr().get() % SEGMENT),
            None => self.huge.offset_of(address) == Some(0),
        }
    }

    /// Commits the tags of every segment, now and from now on. They are not counted as the heap's.
    pub(super) fn enable_tags(&mut self, os: &impl Os) -> bool {
        let refused = |_: &mut Self, segment: Segment| {
            // SAFETY: a listed segment is mapped.
            let committed = unsafe { commit_tags(os, segment.start()) };
            (!committed).then_some(())
        };
        self.has_tags = self.has_tags || self.find_map(refused).is_none();
        self.has_tags
    }

    pub(super) fn check(&mut self) -> Result<(), CheckError> {
        let (mut committed, mut free, mut kept, mut used) = (0, 0, 0, 0);
        self.for_each(|spans, segment| {
            let slices = spans.slices(segment);
            let backed = slices.committed.view();
            committed += HEADER + backed.count(slices.all()) * SLICE;
            free += backed.and(&slices.free).count(slices.all()) * SLICE;
            kept += backed.and(&slices.kept).count(slices.all()) * SLICE;
            used += (slices.all().len() - slices.free.view().count(slices.all())) * SLICE + HEADER;
        });
        let ledger = &self.ledger;
        CheckError::unless(used + free == committed, "every slice in use is committed")?;
        CheckError::unless(kept == ledger.reserved, "the reserve is committed")?;
        CheckError::unless(free == ledger.free, "the free slices add up")?;
        CheckError::unless(
            self.huge.committed() == ledger.huge,
            "the huge blocks add up",
        )?;
        CheckError::unless(
            committed + ledger.huge == ledger.committed,
            "committed memory adds up",
        )
    }
}
