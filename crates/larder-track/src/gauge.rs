//! The shared sums behind peaks and budgets.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use super::category::CATEGORIES;

pub(super) static GAUGES: [Gauge; CATEGORIES] = [const { Gauge::new() }; CATEGORIES];
pub(super) static OVERALL: Gauge = Gauge::new();

static HAS_COUNTED_FAST: AtomicBool = AtomicBool::new(false);

/// Whether the slow path has seen every counted call.
#[inline(always)]
pub(super) fn are_peaks_exact() -> bool {
    !HAS_COUNTED_FAST.load(Relaxed)
}

pub(super) fn end_exact_peaks() {
    HAS_COUNTED_FAST.store(true, Relaxed);
}

/// One thread's share of a gauge, for exact peaks. Only that thread writes the two counts.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub(super) allocated: &'a AtomicU64,
    pub(super) freed: &'a AtomicU64,
    /// How high its live bytes may go without a look at the other parts.
    pub(super) ceiling: &'a AtomicU64,
}

impl Part<'_> {
    /// It is negative in a thread that frees what others allocate.
    #[inline(always)]
    pub(super) fn live(self) -> i64 {
        let freed = self.freed.load(Acquire);
        self.allocated.load(Acquire).wrapping_sub(freed) as i64
    }

    #[inline(always)]
    fn ceiling(self) -> i64 {
        self.ceiling.load(Relaxed) as i64
    }
}

/// Live bytes as published, and their peak.
#[repr(align(64))]
pub(super) struct Gauge {
    live: AtomicI64,
    peak: AtomicU64,
    /// The sum of the parts' ceilings. While it is within the peak, no part below its ceiling can
    /// make a new one, so threads that are not growing write nothing shared.
    ceilings: AtomicI64,
}

impl Gauge {
    pub(super) const fn new() -> Self {
        Self {
            live: AtomicI64::new(0),
            peak: AtomicU64::new(0),
            ceilings: AtomicI64::new(0),
        }
    }

    pub(super) fn live(&self) -> i64 {
        self.live.load(Relaxed)
    }

    pub(super) fn add(&self, change: i64) {
        let live = self.live.fetch_add(change, Relaxed) + change;
        if !are_peaks_exact() {
            self.peak_with(live.max(0) as u64);
        }
    }

    /// Keeps the peak exact, after `own` has risen.
    #[inline(always)]
    pub(super) fn follow<'a, I>(&self, own: Part<'a>, parts: impl Fn() -> I)
    where
        I: Iterator<Item = Part<'a>>,
    {
        if own.live() > own.ceiling() {
            self.raise_ceiling(own, parts);
        }
    }

    #[inline(never)]
    fn raise_ceiling<'a, I>(&self, own: Part<'a>, parts: impl Fn() -> I)
    where
        I: Iterator<Item = Part<'a>>,
    {
        let (live, peak) = (own.live(), self.peak.load(Relaxed) as i64);
        let spare = peak - self.ceilings.load(Relaxed) - (live - own.ceiling());
        if self.set_ceiling(own, live + spare.max(0) / 2) <= peak {
            return;
        }
        let mut allocated = 0u64;
        for part in parts() {
            if part.ceiling() != part.live() {
                self.set_ceiling(part, part.live());
            }
            allocated = allocated.wrapping_add(part.allocated.load(Acquire));
        }
        // Frees are read last, so that the sum is never more than was live at one time.
        let live = parts().fold(allocated, |sum, part| {
            sum.wrapping_sub(part.freed.load(Acquire))
        });
        self.peak_with((live as i64).max(0) as u64);
    }

    /// Returns the new sum of the ceilings.
    fn set_ceiling(&self, part: Part, ceiling: i64) -> i64 {
        let change = ceiling - part.ceiling.swap(ceiling as u64, Relaxed) as i64;
        self.ceilings.fetch_add(change, Relaxed) + change
    }

    /// The peak, after raising it to `certain()` if a reading of `live` bytes is above it.
    pub(super) fn peak_after(&self, live: u64, certain: impl FnOnce() -> u64) -> u64 {
        match self.peak.load(Relaxed) {
            peak if peak >= live => peak,
            _ => self.peak_with(certain()),
        }
    }

    fn peak_with(&self, live: u64) -> u64 {
        match self.peak.load(Relaxed) {
            peak if peak >= live => peak,
            _ => self.peak.fetch_max(live, Relaxed).max(live),
        }
    }
}
