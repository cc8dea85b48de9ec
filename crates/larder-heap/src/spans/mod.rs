//! The books of the heap's memory, under one lock: which slices are free, committed and reserved.
//!
//! Nothing here calls the system. A thread that must do so first takes the slices out of the pools,
//! makes its call without the lock, and then reports the outcome: see `central::grow` and
//! `central::release`.

mod density;
mod pieces;
mod retention;
mod runs;

use std::ops::Range;
use std::ptr::NonNull;

use larder_core::CheckError;

pub(crate) use density::{Advance, Density};
pub(crate) use pieces::{Donors, Piece, Source};
pub use retention::KeepPolicy;
use retention::Retention;
use runs::Runs;
pub(crate) use runs::{bin_of, round_to_bin};

use super::directory;
use super::huge::HugeList;
use super::segment::{FIRST_SLICE, HEADER, SEGMENT, SLICE, Segment, Span};
use super::slices::{POOLS, Pool, Slices, round_to_stamp};
use super::stats::Ledger;

/// Less free memory than this is not worth emptying a cache for.
const FRAGMENTED_FROM: usize = 4 << 20;

/// When the heap asks for huge pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HugePages {
    /// For the reserve, and for memory that a heap of 16 MiB or more is filling quickly.
    #[default]
    Auto,
    /// Never. Faulting in a huge page can stall one allocation for a millisecond or more.
    Never,
}

/// A request for a span.
#[derive(Clone, Copy)]
pub(crate) struct Want {
    pub(crate) slices: usize,
    /// In slices: a power of two, at most [`FIRST_SLICE`].
    pub(crate) align: usize,
    /// Whether all of this memory is sure to be written soon.
    pub(crate) dense: bool,
}

pub(crate) struct Taken {
    pub(crate) span: Span,
    /// The bytes of the span that may not be zero.
    pub(crate) dirty: Range<usize>,
}

pub(crate) struct Spans {
    /// The newest segment. The rest follow through [`Slices::next`].
    pub(crate) first: Option<Segment>,
    pub(crate) segments: usize,
    runs: [Runs; POOLS],
    pub(crate) huge: HugeList,
    /// The mappings of freed huge blocks, the latest first.
    pub(crate) cached_huge: HugeList,
    pub(crate) ledger: Ledger,
    pub(crate) retention: Retention,
    pub(crate) density: Density,
    pub(crate) huge_pages: HugePages,
    /// Where the search for old slices has got to, if one is under way.
    hand: Option<(Segment, usize)>,
    /// No idle slice behind the hand was freed before this time.
    oldest: u64,
    /// When idle slices were last offered to a request that found no place.
    donated_at: u64,
    /// Just past the slices that were committed last.
    pub(crate) frontier: Option<(Segment, usize)>,
    /// The bytes outside the reserve that have been taken or freed since this was last cleared.
    pub(crate) traffic: usize,
    /// Whether new segments get their tags committed.
    pub(crate) wants_tags: bool,
    pub(crate) has_tags: bool,
}

// SAFETY: the pointers inside lead to mappings that belong to no thread.
unsafe impl Send for Spans {}

/// The shortest range of whole units, which are a power of two, that holds `range`.
pub(crate) fn widen(range: &Range<usize>, unit: usize) -> Range<usize> {
    range.start & !(unit - 1)..(range.end + unit - 1) & !(unit - 1)
}

impl Spans {
    pub(crate) const fn new() -> Self {
        Self {
            first: None,
            segments: 0,
            runs: [
                Runs::new(Pool::Reserved),
                Runs::new(Pool::Committed),
                Runs::new(Pool::Free),
            ],
            huge: HugeList::new(),
            cached_huge: HugeList::new(),
            ledger: Ledger::new(),
            retention: Retention::new(),
            density: Density::new(),
            huge_pages: HugePages::Auto,
            hand: None,
            oldest: u64::MAX,
            donated_at: 0,
            frontier: None,
            traffic: 0,
            wants_tags: false,
            has_tags: false,
        }
    }

    pub(crate) fn slices(&mut self, segment: Segment) -> &mut Slices {
        // SAFETY: `&mut self` proves the lock, and the result borrows it.
        unsafe { segment.slices() }
    }

    fn runs(&mut self, pool: Pool) -> &mut Runs {
        &mut self.runs[pool as usize]
    }

    /// Visits the segments until `visit` gives a result.
    fn find_map<T>(&mut self, mut visit: impl FnMut(&mut Self, Segment) -> Option<T>) -> Option<T> {
        let mut next = self.first;
        while let Some(segment) = next {
            if let Some(found) = visit(self, segment) {
                return Some(found);
            }
            next = self.slices(segment).next;
        }
        None
    }

    fn for_each(&mut self, mut visit: impl FnMut(&mut Self, Segment)) {
        self.find_map(|spans, segment| {
            visit(spans, segment);
            None::<()>
        });
    }

    pub(crate) fn find(&mut self, pool: Pool, want: Want) -> Option<(Segment, usize)> {
        self.runs(pool).find(want.slices, want.align)
    }

    /// How many runs all searches so far have looked at.
    #[cfg(test)]
    pub(crate) fn runs_tried(&self) -> usize {
        self.runs.iter().map(|runs| runs.tried).sum()
    }

    pub(crate) fn find_committed(&mut self, want: Want) -> Option<(Segment, usize)> {
        (self.find(Pool::Reserved, want)).or_else(|| self.find(Pool::Committed, want))
    }

    /// Whether so much lies free that a request which finds no place must have found it cut up.
    pub(crate) fn has_much_free_for(&self, want: Want) -> bool {
        let much = (want.slices * SLICE).max(FRAGMENTED_FROM);
        self.ledger.free >= much.max(self.ledger.committed / 4)
    }

    /// Takes a span that needs no system call, if there is one.
    pub(crate) fn take_committed(&mut self, want: Want) -> Option<Taken> {
        let (segment, start) = self.find_committed(want)?;
        let range = start..start + want.slices;
        self.occupy(segment, range.clone());
        let taken = self.hand_out(segment, range);
        (self.density).note_first_use(want.slices * SLICE - taken.dirty.len(), want.dense);
        Some(taken)
    }

    /// Makes a span of committed slices that the caller has occupied.
    pub(crate) fn hand_out(&mut self, segment: Segment, range: Range<usize>) -> Taken {
        let dirty = self.slices(segment).soil(range.clone());
        // SAFETY: these slices are marked as used.
        let span = unsafe { Span::at(segment.address_of(range.start)) };
        span.set_length(range.len());
        let dirty = (dirty.start - range.start) * SLICE..(dirty.end - range.start) * SLICE;
        Taken { span, dirty }
    }

    /// Takes free slices out of the pools.
    pub(crate) fn occupy(&mut self, segment: Segment, range: Range<usize>) {
        self.runs(Pool::Free).remove(segment, range.clone());
        self.ledger.free -= self.runs(Pool::Committed).remove(segment, range.clone()) * SLICE;
        let mut reserved = 0;
        if self.ledger.free_in_reserve > 0 {
            reserved = self.runs(Pool::Reserved).remove(segment, range.clone());
            self.ledger.free_in_reserve -= reserved * SLICE;
        }
        self.add_traffic(range.len() - reserved);
    }

    /// Puts occupied slices back, in the pools that their state says.
    pub(crate) fn vacate(&mut self, segment: Segment, range: Range<usize>, now: u64) {
        if range.is_empty() {
            return;
        }
        self.retention.observe(&self.ledger, now);
        self.runs(Pool::Free).insert(segment, range.clone());
        let committed = self.insert_marked(Pool::Committed, segment, range.clone());
        self.ledger.free += committed * SLICE;
        let mut reserved = 0;
        if self.ledger.kept > 0 {
            reserved = self.insert_marked(Pool::Reserved, segment, range.clone());
            self.ledger.free_in_reserve += reserved * SLICE;
        }
        self.add_traffic(committed - reserved);
        self.stamp(segment, range, now);
    }

    fn add_traffic(&mut self, slices: usize) {
        self.traffic = self.traffic.saturating_add(slices * SLICE);
    }

    fn stamp(&mut self, segment: Segment, range: Range<usize>, now: u64) {
        self.slices(segment).stamp(range, now);
        self.oldest = self.oldest.min(round_to_stamp(now));
    }

    /// Adds the slices of `range` that belong in `pool` to it, and counts them.
    fn insert_marked(&mut self, pool: Pool, segment: Segment, mut range: Range<usize>) -> usize {
        let mut count = 0;
        loop {
            let slices = self.slices(segment);
            let marks = match pool {
                Pool::Reserved => &slices.kept,
                _ => &slices.committed,
            };
            let Some(part) = marks.view().first_run(range.clone()) else {
                return count;
            };
            (count, range.start) = (count + part.len(), part.end);
            self.runs(pool).insert(segment, part);
        }
    }

    /// # Safety
    ///
    /// The span came from these books, and nothing uses it any more.
    pub(crate) unsafe fn give_back(&mut self, span: Span, now: u64) {
        let slices = span.slices();
        span.set_length(0);
        self.vacate(span.segment(), slices, now);
    }

    /// Lists a new segment whose header, which is pending, is all zeros.
    pub(crate) fn add_segment(&mut self, segment: Segment, end: usize) {
        let next = self.first.replace(segment);
        if let Some(next) = next {
            self.slices(next).previous = Some(segment);
        }
        let slices = self.slices(segment);
        (slices.next, slices.end, slices.oldest) = (next, end, u64::MAX);
        self.runs(Pool::Free).insert(segment, FIRST_SLICE..end);
        self.segments += 1;
        directory::add(segment.start().addr().get(), end * SLICE);
        self.ledger.add_mapped(end * SLICE);
        self.ledger.confirm_pending(HEADER);
    }

    /// Unlists a segment in which nothing is used or committed, and returns its length.
    pub(crate) fn remove_if_deserted(&mut self, segment: Segment) -> Option<usize> {
        let slices = self.slices(segment);
        let (all, previous, next) = (slices.all(), slices.previous, slices.next);
        if !slices.untouched().covers(all.clone()) {
            return None;
        }
        self.runs(Pool::Free).remove(segment, all.clone());
        match previous {
            Some(previous) => self.slices(previous).next = next,
            None => self.first = next,
        }
        if let Some(next) = next {
            self.slices(next).previous = previous;
        }
        if self.hand.is_some_and(|(at, _)| at == segment) {
            self.hand = next.map(|next| (next, FIRST_SLICE));
        }
        self.frontier.take_if(|(at, _)| *at == segment);
        self.segments -= 1;
        directory::remove(segment.start().addr().get());
        self.ledger.committed -= HEADER;
        self.ledger.remove_mapped(all.end * SLICE);
        Some(all.end * SLICE)
    }

    /// Ends the present reserve, so that its free slices age like any others.
    pub(crate) fn drop_reserve(&mut self, now: u64) {
        self.for_each(|spans, segment| {
            let all = spans.slices(segment).all();
            spans.slices(segment).kept.remove(all.clone());
            if spans.runs(Pool::Reserved).remove(segment, all.clone()) > 0 {
                spans.stamp(segment, all, now);
            }
        });
        let ledger = &mut self.ledger;
        (ledger.reserved, ledger.kept, ledger.free_in_reserve) = (0, 0, 0);
    }

    /// Marks committed slices that the caller has occupied, none of them marked, as the reserve's.
    pub(crate) fn keep(&mut self, segment: Segment, range: Range<usize>) {
        self.ledger.kept += range.len() * SLICE;
        self.slices(segment).kept.insert(range);
    }

    fn segment_with(&mut self, address: NonNull<u8>) -> Option<Segment> {
        self.find_map(|spans, segment| {
            let slices = spans.slices(segment).all();
            let data = segment.address_of(slices.start)..segment.address_of(slices.end);
            data.contains(&address).then_some(segment)
        })
    }

    pub(crate) fn contains(&mut self, address: NonNull<u8>) -> bool {
        self.segment_with(address).is_some() || self.huge.offset_of(address).is_some()
    }

    /// Whether a block starts at `address` in a span that is in use. The block itself may be free.
    pub(crate) fn has_block_at(&mut self, address: NonNull<u8>) -> bool {
        match self.segment_with(address) {
            Some(segment) => segment.has_block_at(address.addr().get() % SEGMENT),
            None => self.huge.offset_of(address) == Some(0),
        }
    }

    pub(crate) fn check(&mut self) -> Result<(), CheckError> {
        let (mut committed, mut kept, mut pooled, mut nested) = (0, 0, [0; POOLS], true);
        self.for_each(|spans, segment| {
            let slices = spans.slices(segment);
            let all = slices.all();
            committed += HEADER + slices.committed.view().count(all.clone()) * SLICE;
            kept += slices.kept.view().count(all.clone()) * SLICE;
            let counts = (slices.pools.each_ref()).map(|pool| pool.view().count(all.clone()));
            let [reserved, backed, free] = counts;
            nested &= free == backed + slices.untouched().count(all.clone())
                && backed == reserved + slices.idle().count(all.clone())
                && slices.kept.view().without(&slices.committed).count(all) == 0;
            pooled = std::array::from_fn(|pool| pooled[pool] + counts[pool]);
        });
        let (ledger, cached) = (&self.ledger, self.cached_huge.committed());
        let free = pooled[Pool::Committed as usize] * SLICE + cached;
        CheckError::unless(nested && free == ledger.free, "the free slices add up")?;
        let free_in_reserve = pooled[Pool::Reserved as usize] * SLICE;
        CheckError::unless(
            kept == ledger.kept && free_in_reserve == ledger.free_in_reserve,
            "the reserve adds up",
        )?;
        let huge = self.huge.committed();
        CheckError::unless(huge == ledger.huge, "the huge blocks add up")?;
        CheckError::unless(
            committed + huge + cached + ledger.pending == ledger.committed,
            "committed memory adds up",
        )?;
        let mut indexes = self.runs.iter_mut().zip(pooled);
        let listed = indexes.all(|(runs, count)| runs.count(count) == Some(count));
        CheckError::unless(listed, "every free run is listed by its length")
    }
}
