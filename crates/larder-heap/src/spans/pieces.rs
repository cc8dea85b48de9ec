//! Chooses free memory to hand back to the system or to move elsewhere, a piece at a time.

use std::ops::Range;
use std::ptr::NonNull;

use larder_sys::{Decommit, HUGE_PAGE, Os};

use super::{Retention, Spans, widen};
use crate::error::HeapErrorKind;
use crate::huge::Mapping;
use crate::segment::{FIRST_SLICE, HEADER, HUGE_PAGE_SLICES, SLICE, Segment};
use crate::slices::Pool;

/// One search for old slices looks inside this many segments at most, and passes over a few dozen.
const SCANS: usize = 2;
const SKIPS_PER_SCAN: usize = 32;

/// Moving free slices costs calls each time and growing costs them once. So they move only while this
/// much, and this fraction of the heap, lies idle. For a request below this size they move only to
/// keep the peak down, and once in a tick of the clock, so that a heap which churns soon settles.
const DONORS_FROM: usize = 8 << 20;
const SLACK: usize = 8;

/// Committed memory that one thread has taken off the free books, to call the system about it.
#[must_use]
pub(crate) struct Piece {
    pub(crate) start: NonNull<u8>,
    /// Whole OS pages.
    pub(crate) len: usize,
    pub(crate) source: Source,
}

pub(crate) enum Source {
    /// `held` has the piece, and any neighbours that are neither used nor committed.
    Slices {
        segment: Segment,
        held: Range<usize>,
        is_reserved: bool,
    },
    /// The end of the committed part of a freed huge block.
    Huge(Mapping),
}

/// Where memory may be taken from for a span that finds no place. Each allows the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Donors {
    None,
    Huge,
    Idle,
    Reserve,
}

impl Spans {
    /// Takes committed free slices, which are whole OS pages.
    pub(crate) fn take_piece(&mut self, segment: Segment, range: Range<usize>) -> Piece {
        let slices = self.slices(segment);
        // Tags go back only for slices that are held, and an OS page of them covers many slices.
        let (untouched, wide) = (slices.untouched(), widen(&range, HUGE_PAGE_SLICES));
        let held = untouched.run_start(range.start).max(wide.start)
            ..untouched.run_end(range.end).min(wide.end);
        let is_reserved = slices.kept.view().covers(range.clone());
        let traffic = self.traffic;
        self.occupy(segment, held.clone());
        self.traffic = traffic;
        Piece {
            start: segment.address_of(range.start),
            len: range.len() * SLICE,
            source: Source::Slices {
                segment,
                held,
                is_reserved,
            },
        }
    }

    /// Takes up to `most` bytes, which is whole OS pages, of the huge block that was freed first.
    pub(crate) fn take_huge_piece(&mut self, most: usize) -> Option<Piece> {
        let mapping = self.cached_huge.last()?;
        self.uncache(mapping);
        let len = mapping.usable_size().min(most);
        Some(Piece {
            start: mapping.address(mapping.end() - len),
            len,
            source: Source::Huge(mapping),
        })
    }

    /// Puts a piece back on the books. A mapping that this empties is returned for unmapping.
    pub(crate) fn settle(&mut self, piece: Piece, outcome: Decommit, now: u64) -> Option<Mapping> {
        let gone = if outcome == Decommit::Failed {
            0
        } else {
            piece.len
        };
        self.ledger.committed -= gone;
        match piece.source {
            Source::Slices { segment, held, .. } => {
                let first = crate::segment::slice_of(piece.start);
                let (range, slices) = (first..first + gone / SLICE, self.slices(segment));
                let kept = slices.kept.view().count(range.clone());
                slices.kept.remove(range.clone());
                slices.committed.remove(range.clone());
                if outcome == Decommit::Zeroed {
                    slices.dirty.remove(range);
                }
                self.ledger.kept -= kept * SLICE;
                if gone == 0 {
                    self.vacate(segment, held, now);
                } else {
                    self.runs(Pool::Free).insert(segment, held);
                }
                None
            }
            Source::Huge(mapping) => self.recache(mapping, gone, outcome, now),
        }
    }

    pub(crate) fn note_growth(&mut self, bytes: usize, now: u64) {
        self.retention.note_growth(bytes, self.ledger.idle(), now);
    }

    /// Whether [`Self::take_old`] may have something to find.
    pub(crate) fn has_old(&self, now: u64) -> bool {
        self.hand.is_some() || Retention::is_old(self.oldest, now) || self.old_huge(now).is_some()
    }

    fn old_huge(&self, now: u64) -> Option<u64> {
        let freed_at = self.cached_huge.last()?.freed_at();
        (Retention::is_old(freed_at, now) && !self.retention.policy.huge_mappings)
            .then_some(freed_at)
    }

    /// Searches a little further for memory that has been idle for long, and takes up to about
    /// `most` bytes of it. `page` is the size of an OS page.
    pub(crate) fn take_old(&mut self, most: usize, page: usize, now: u64) -> Option<Piece> {
        let most = most.next_multiple_of(page.max(SLICE));
        let idle = self.ledger.idle();
        if let Some(freed_at) = self.old_huge(now) {
            let piece = self.take_huge_piece(most)?;
            self.retention
                .note_release(piece.len, freed_at, idle - piece.len);
            return Some(piece);
        }
        if self.hand.is_none() && Retention::is_old(self.oldest, now) {
            (self.hand, self.oldest) = (self.first.map(|first| (first, FIRST_SLICE)), u64::MAX);
        }
        let mut effort = 0;
        while effort < SCANS * SKIPS_PER_SCAN {
            let (segment, from) = self.hand?;
            effort += 1;
            if from > FIRST_SLICE || Retention::is_old(self.slices(segment).oldest, now) {
                effort += SKIPS_PER_SCAN;
                if let Some(range) = self.scan(segment, from, most / SLICE, page, now) {
                    self.hand = Some((segment, range.end));
                    let freed_at = self.slices(segment).freed_at(range.clone(), now);
                    let bytes = range.len() * SLICE;
                    self.retention.note_release(bytes, freed_at, idle - bytes);
                    return Some(self.take_piece(segment, range));
                }
            }
            let slices = self.slices(segment);
            let (oldest, next) = (slices.oldest, slices.next);
            self.oldest = self.oldest.min(oldest);
            self.hand = next.map(|next| (next, FIRST_SLICE));
        }
        None
    }

    /// The first stretch of old OS pages from `from` on, within one huge page. It notes the age of
    /// those that it passes.
    fn scan(
        &mut self,
        segment: Segment,
        mut from: usize,
        most: usize,
        page: usize,
        now: u64,
    ) -> Option<Range<usize>> {
        let (slices, unit) = (self.slices(segment), page.div_ceil(SLICE));
        if from == FIRST_SLICE {
            slices.oldest = u64::MAX;
        }
        while let Some(run) = { slices.idle().first_run(from..slices.end) } {
            from = run.end;
            let pages = run.start.next_multiple_of(unit)..run.end / unit * unit;
            for start in pages.clone().step_by(unit) {
                let freed_at = slices.freed_at(start..start + unit, now);
                if !Retention::is_old(freed_at, now) {
                    slices.oldest = slices.oldest.min(freed_at);
                    continue;
                }
                let end = (pages.end.min(start + most))
                    .min((start + 1).next_multiple_of(HUGE_PAGE_SLICES));
                let is_young =
                    |&at: &usize| !Retention::is_old(slices.freed_at(at..at + unit, now), now);
                return Some(start..(start..end).step_by(unit).find(is_young).unwrap_or(end));
            }
        }
        None
    }

    /// Takes the first whole OS pages from `from` on that are idle, or else are free in the reserve,
    /// up to about `most` bytes.
    pub(crate) fn take_any(
        &mut self,
        (segment, mut from): (Segment, usize),
        from_reserve: bool,
        most: usize,
        page: usize,
    ) -> Option<Piece> {
        let (slices, unit) = (self.slices(segment), page.div_ceil(SLICE));
        if most == 0 {
            return None;
        }
        loop {
            let run = match from_reserve {
                true => slices.pool(Pool::Committed).first_run(from..slices.end)?,
                false => slices.idle().first_run(from..slices.end)?,
            };
            let start = run.start.next_multiple_of(unit);
            let end = (run.end / unit * unit).min(start + most.div_ceil(SLICE * unit) * unit);
            if start < end {
                return Some(self.take_piece(segment, start..end));
            }
            from = run.end;
        }
    }

    /// Where `bytes` that find no committed place may get their memory from.
    pub(crate) fn donors_for(&mut self, bytes: usize, os: &impl Os) -> Donors {
        let longest = self.runs(Pool::Committed).longest();
        let has_donor = longest.is_some_and(|(_, run)| run.len() >= HUGE_PAGE_SLICES);
        let (ledger, now) = (&self.ledger, os.now_ms());
        let is_movable = bytes >= HUGE_PAGE && os.can_move_pages();
        let is_worth_it = bytes >= DONORS_FROM
            || (is_movable && ledger.would_peak(bytes) && self.donated_at != now);
        if is_movable && ledger.free_in_reserve >= bytes {
            Donors::Reserve
        } else if has_donor
            && is_worth_it
            && ledger.idle() >= DONORS_FROM.max(ledger.committed / SLACK)
        {
            self.donated_at = now;
            Donors::Idle
        } else if self.cached_huge.last().is_some() {
            Donors::Huge
        } else {
            Donors::None
        }
    }

    /// Whether `bytes` could fit the limit, if the donors gave all that they have.
    pub(crate) fn allow_with(&self, bytes: usize, donors: Donors) -> Result<(), HeapErrorKind> {
        let donated = match donors {
            Donors::None => 0,
            Donors::Huge | Donors::Idle => self.ledger.idle(),
            Donors::Reserve => self.ledger.free,
        };
        self.ledger
            .allow_after_freeing(bytes, donated.min(bytes.saturating_sub(HEADER)))
    }

    /// Takes one huge page's worth of free memory, if there is that much in a row.
    pub(crate) fn take_donor(&mut self, donors: Donors, page: usize) -> Option<Piece> {
        if donors >= Donors::Huge && self.cached_huge.last().is_some() {
            return self.take_huge_piece(HUGE_PAGE);
        }
        let unit = page.div_ceil(SLICE);
        let pools = [
            (Donors::Reserve, Pool::Reserved),
            (Donors::Idle, Pool::Committed),
        ];
        for (_, pool) in pools.into_iter().filter(|&(least, _)| donors >= least) {
            let Some((segment, run)) = self.runs(pool).longest() else {
                continue;
            };
            // A huge page moves fastest whole.
            let aligned = run.end / HUGE_PAGE_SLICES * HUGE_PAGE_SLICES;
            let mut ends = [aligned, run.end / unit * unit].into_iter();
            let Some(end) = ends.find(|&end| end >= run.start + HUGE_PAGE_SLICES) else {
                continue;
            };
            let range = end - HUGE_PAGE_SLICES..end;
            if pool == Pool::Reserved || self.slices(segment).idle().covers(range.clone()) {
                return Some(self.take_piece(segment, range));
            }
        }
        None
    }
}
