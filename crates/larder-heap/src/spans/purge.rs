//! Hands idle memory back to the OS.

use std::ops::Range;

use super::{Spans, slices_per_os_page, widen};
use crate::segment::{FIRST_SLICE, HEADER, SEGMENT, SLICE, Segment, TAG_SHIFTS};
use larder_sys::{Decommit, Os};

/// How long a slice lies free before it goes back.
const IDLE_MS: u64 = 1000;

/// One pass hands back this much, and more in proportion to how overdue it is. So a busy program
/// sees many short stalls, and one that seldom allocates still catches up.
const BYTES_PER_PASS: usize = 2 << 20;
const BYTES_PER_OVERDUE_MS: usize = 1 << 20;

/// Slices that are nearly old enough go along with those that are, to save calls.
const BATCHING_MS: u64 = 100;

/// With a reserve, idle memory up to this fraction of it is not worth a system call in a frame.
const RESERVE_SLACK: usize = 4;

/// The state of one pass over the segments.
struct Pass {
    now: u64,
    least_age: u64,
    budget: usize,
    /// The age of the oldest idle slice that was too young.
    oldest_left: Option<u64>,
}

impl Spans {
    pub(super) fn schedule_purge(&mut self, now: u64) {
        self.purge_at = self.purge_at.min(now + IDLE_MS);
    }

    /// When [`Self::purge_aged`] next has work to do.
    pub(crate) fn purge_at(&self) -> u64 {
        self.purge_at
    }

    /// Hands back some of what has been idle for about a second.
    pub(crate) fn purge_aged(&mut self, os: &impl Os) {
        let now = os.now_ms();
        let Some(overdue) = now.checked_sub(self.purge_at) else {
            return;
        };
        self.purge_at = u64::MAX;
        if self.ledger.reserved > 0 && self.idle_bytes() <= self.ledger.reserved / RESERVE_SLACK {
            return;
        }
        let overdue = usize::try_from(overdue).unwrap_or(usize::MAX);
        let budget = overdue
            .saturating_mul(BYTES_PER_OVERDUE_MS)
            .max(BYTES_PER_PASS);
        let pass = self.purge(os, now, IDLE_MS - BATCHING_MS, budget);
        if pass.budget == 0 {
            self.purge_at = now + 1;
        } else if let Some(age) = pass.oldest_left {
            self.schedule_purge(now.saturating_sub(age));
        }
    }

    /// Hands back about `most` idle bytes, whatever their age, and returns how many it was.
    pub(crate) fn purge_idle(&mut self, os: &impl Os, most: usize) -> usize {
        let before = self.ledger.committed;
        self.purge(os, os.now_ms(), 0, most);
        before - self.ledger.committed
    }

    fn idle_bytes(&mut self) -> usize {
        let mut slices = 0;
        self.for_each(|spans, segment| slices += spans.slices(segment).count_idle());
        slices * SLICE
    }

    fn purge(&mut self, os: &impl Os, now: u64, least_age: u64, budget: usize) -> Pass {
        let mut pass = Pass {
            now,
            least_age,
            budget,
            oldest_left: None,
        };
        self.for_each(|spans, segment| {
            let mut from = FIRST_SLICE;
            while pass.budget > 0
                && let Some(run) = spans.slices(segment).idle_run(from)
            {
                from = run.end;
                spans.purge_run(os, segment, run, &mut pass);
            }
            if spans.slices(segment).is_unused() {
                spans.remove_segment(os, segment);
            }
        });
        pass
    }

    /// Hands back the whole OS pages in the stretches of an idle run that are old enough.
    fn purge_run(&mut self, os: &impl Os, segment: Segment, run: Range<usize>, pass: &mut Pass) {
        let unit = slices_per_os_page(os);
        let mut start = run.start;
        while start < run.end && pass.budget > 0 {
            let slices = self.slices(segment);
            let affordable = (pass.budget.div_ceil(SLICE) + 2 * unit).min(run.end - start);
            let young = (start..start + affordable)
                .map(|slice| (slice, slices.age(slice, pass.now)))
                .find(|&(_, age)| age < pass.least_age);
            pass.oldest_left = pass.oldest_left.max(young.map(|(_, age)| age));
            let end = young.map_or(start + affordable, |(slice, _)| slice);
            let pages = start.next_multiple_of(unit)..end / unit * unit;
            if !pages.is_empty() {
                pass.budget = pass.budget.saturating_sub(pages.len() * SLICE);
                self.decommit(os, segment, pages, pass.now);
            }
            start = end + 1;
        }
    }

    fn decommit(&mut self, os: &impl Os, segment: Segment, range: Range<usize>, now: u64) {
        let bytes = range.len() * SLICE;
        // SAFETY: the range is whole OS pages of free slices.
        let outcome = unsafe { os.decommit(segment.address_of(range.start), bytes) };
        let slices = self.slices(segment);
        match outcome {
            Decommit::Failed => {
                slices.restart_ageing(range, now);
                return self.schedule_purge(now);
            }
            Decommit::Zeroed => slices.dirty.remove(range.clone()),
            Decommit::Stale => {}
        }
        slices.committed.remove(range.clone());
        self.ledger.committed -= bytes;
        self.ledger.free -= bytes;
        if self.has_tags {
            self.discard_tags(os, segment, range);
        }
    }

    /// Drops the OS pages of tags around `range` that stand for free slices only.
    fn discard_tags(&mut self, os: &impl Os, segment: Segment, range: Range<usize>) {
        let free = self.slices(segment).free.view();
        for shift in TAG_SHIFTS {
            let unit = (os.page_size() << shift) / SLICE;
            let mut slices = widen(&range, unit);
            if !free.covers(slices.start..range.start) {
                slices.start += unit;
            }
            if !free.covers(range.end..slices.end) {
                slices.end -= unit;
            }
            if !slices.is_empty() {
                let offset = (SEGMENT + slices.start * SLICE) >> shift;
                // SAFETY: these are whole OS pages of tags, of which no block has any.
                unsafe { os.discard(segment.start().add(offset), (slices.len() * SLICE) >> shift) };
            }
        }
    }

    fn remove_segment(&mut self, os: &impl Os, segment: Segment) {
        let slices = self.slices(segment);
        let (next, len) = (slices.next, slices.all().end * SLICE);
        *self.link_to(Some(segment)) = next;
        self.ledger.committed -= HEADER;
        self.ledger.remove_mapped(len);
        crate::directory::remove(segment.start().addr().get());
        // SAFETY: none of its slices is committed, so none is in use, and it is off the list.
        unsafe { os.release(segment.start(), len) };
    }
}
