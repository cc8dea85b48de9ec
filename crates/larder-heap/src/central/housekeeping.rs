//! Who does the work that no call needs done, and when.
//!
//! In order of preference: the program's idle time or the background thread, then the ends of its
//! frames, and then the slow paths of its allocations, one short step each.

use std::sync::atomic::Ordering::Relaxed;

use larder_sys::lock::Guard;
use larder_sys::{HUGE_PAGE, Os};

use super::Central;
use super::grow::Growth;
use super::release::STEP_BYTES;
use crate::segment::{HUGE_PAGE_SLICES, SLICE};
use crate::slices::Pool;
use crate::spans::{Donors, Spans};

/// Once so much has been taken or freed, there is enough at stake for a background thread.
const TRAFFIC: usize = 4 << 20;

/// How long the others leave the work to idle time or to frames, and to the background thread.
const LEASE_MS: u64 = 250;
const BACKGROUND_LEASE_MS: u64 = 2000;

/// How long the background thread sleeps while it has work, and otherwise.
const BUSY_SLEEP_MS: u32 = 10;
const IDLE_SLEEP_MS: u32 = 400;

/// The most steps that the end of one frame takes.
pub(crate) const FRAME_STEPS: usize = 8;

/// What can be handed back in a microsecond, or faulted in, on a slow machine.
const RELEASED_PER_US: usize = 4 << 10;
const POPULATED_PER_US: usize = 1 << 10;

/// Memory is faulted in ahead of a growing heap up to this fraction of it, and this much.
const AHEAD: usize = 32;
const MOST_AHEAD: usize = 8 << 20;

impl<O: Os> Central<O> {
    /// Unlocks the books, and notes whether they have been busy.
    #[inline]
    pub(super) fn unlock(&self, mut spans: Guard<'_, Spans>) {
        if spans.traffic >= TRAFFIC {
            spans.traffic = 0;
            self.has_traffic.store(true, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn is_releasing(&self) -> bool {
        self.is_releasing.load(Relaxed)
    }

    /// One step, unless another thread is taking one. Says whether another is due at once.
    fn step(&self, most: usize, is_paced: bool) -> bool {
        self.releasing.try_lock().is_some_and(|releasing| {
            self.drain_large_caches(&releasing, false)
                || self.release_old(&releasing, most, is_paced)
        })
    }

    /// An allocation's or a free's share of the work. Says whether it is behind, in which case the
    /// caller should come again soon, even if the clock has not moved.
    pub(crate) fn housekeep(&self, now: u64) -> bool {
        let swept = self.sweep_if_due(now);
        let is_due = swept.is_some() || self.is_releasing();
        let lease = self
            .idle_until
            .load(Relaxed)
            .max(self.frames_until.load(Relaxed));
        swept == Some(true) || (is_due && now >= lease && self.step(STEP_BYTES, true))
    }

    /// Does one frame's share of the work, so that frames are even and their allocations do none.
    pub fn end_frame(&self) {
        let _time = crate::stopwatch::time_heap();
        let now = self.os.now_ms();
        let is_due = self.sweep_if_due(now).is_some() || self.is_releasing();
        let is_behind = is_due
            && now >= self.idle_until.load(Relaxed)
            && (0..FRAME_STEPS).all(|_| self.step(STEP_BYTES, true));
        (self.frames_until).store(if is_behind { 0 } else { now + LEASE_MS }, Relaxed);
    }

    /// Works while `microseconds_left` has time for it, and says whether work is left.
    pub fn use_idle_time(&self, mut microseconds_left: impl FnMut() -> usize) -> bool {
        let now = self.os.now_ms();
        loop {
            let time = microseconds_left();
            let most = time.saturating_mul(RELEASED_PER_US).min(STEP_BYTES);
            let is_behind = self.sweep_if_due(now) == Some(true) || self.step(most, false);
            if is_behind && most < self.os.page_size().max(SLICE) {
                return true;
            }
            if !is_behind && !self.grow_ahead(microseconds_left().saturating_mul(POPULATED_PER_US))
            {
                self.idle_until.fetch_max(now + LEASE_MS, Relaxed);
                return false;
            }
        }
    }

    /// A short turn of the background thread. Returns how many milliseconds it may sleep.
    /// `reclaimed_at` is when it last emptied the caches of sleeping threads.
    pub(crate) fn work_in_background(&self, reclaimed_at: &mut u64) -> u32 {
        let now = self.os.now_ms();
        self.idle_until.store(now + BACKGROUND_LEASE_MS, Relaxed);
        if now >= *reclaimed_at + u64::from(IDLE_SLEEP_MS / 2) {
            *reclaimed_at = now;
            self.reclaim_caches(|heap| heap.owner.is_inactive(now));
        }
        if self.sweep_if_due(now) == Some(true)
            || self.step(STEP_BYTES, true)
            || self.grow_ahead(HUGE_PAGE)
        {
            return 0;
        }
        let is_growing = self.spans.lock().density.expected_growth(now) >= HUGE_PAGE / 4;
        if is_growing || self.is_releasing() {
            BUSY_SLEEP_MS
        } else {
            IDLE_SLEEP_MS
        }
    }

    /// Has the allocations take the work over again at once.
    pub(crate) fn end_background_work(&self) {
        self.idle_until.store(0, Relaxed);
    }

    pub(crate) fn threads(&self) -> usize {
        self.idle.lock().threads()
    }

    /// Whether the calling thread is between the heap's fork handlers.
    pub(crate) fn is_forking(&self) -> bool {
        self.releasing.is_held_for_fork()
    }

    /// Faults in up to `most` bytes where a growing heap will go next, and says whether it did.
    fn grow_ahead(&self, most: usize) -> bool {
        let (unit, mut spans) = (self.slices_per_os_page(), self.spans.lock());
        let expected = spans.density.expected_growth(self.os.now_ms());
        let wanted = (expected / 2)
            .min(spans.ledger.in_use() / AHEAD)
            .min(MOST_AHEAD);
        let Some((segment, start)) = spans.frontier else {
            return false;
        };
        let slices = spans.slices(segment);
        let ready = start - slices.pool(Pool::Committed).run_start(start);
        let room = slices.untouched().run_end(start) - start;
        let lacking = (wanted / SLICE).saturating_sub(ready);
        let uses_huge_pages = spans.wants_huge_pages(&self.os) && wanted >= HUGE_PAGE / 2;
        let to_boundary = HUGE_PAGE_SLICES - start % HUGE_PAGE_SLICES;
        let count = if uses_huge_pages {
            to_boundary
        } else {
            lacking.min(to_boundary)
        };
        let held = start..start + count.min(room).min(most / SLICE) / unit * unit;
        // A heap with other free memory will use that first.
        let is_needed =
            lacking > 0 && spans.ledger.free < 2 * wanted + spans.ledger.in_use() / AHEAD;
        if !is_needed || held.is_empty() || !spans.has_room_to_spare(HUGE_PAGE) {
            return false;
        }
        let growth = Growth {
            segment,
            populate: held.clone(),
            held,
            uses_huge_pages,
            donors: Donors::None,
            heeds_limit: true,
        };
        self.commit_growth(spans, &growth, start..start).is_ok()
    }
}
