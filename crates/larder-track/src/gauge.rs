//! The shared sums behind peaks and budgets.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use super::at_peak::ROUNDS;
use super::counters;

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

/// Frees are read last, so that the sum is never more than was live at one time.
pub(super) fn certain_sum<'a, I: Iterator<Item = Part<'a>>>(parts: impl Fn() -> I) -> u64 {
    let add = |sum: u64, counter: &AtomicU64| sum.wrapping_add(counter.load(Acquire));
    let allocated = parts().map(|part| part.allocated).fold(0, add);
    let freed = parts().map(|part| part.freed).fold(0, add);
    (allocated.wrapping_sub(freed) as i64).max(0) as u64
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
            self.rise_to(live.max(0) as u64);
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
        for part in parts() {
            if part.ceiling() != part.live() {
                self.set_ceiling(part, part.live());
            }
        }
        self.rise_to(certain_sum(parts));
    }

    fn peak(&self) -> u64 {
        self.peak.load(Relaxed)
    }

    /// The overall peak is measured again, at a moment at which its parts can be saved.
    fn rise_to(&self, live: u64) {
        if live > self.peak() {
            self.peak_with(match std::ptr::eq(self, &OVERALL) {
                true => ROUNDS.after_rise(counters::measure),
                false => live,
            });
        }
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

/// Zero unless it would be a new overall peak.
pub(super) fn if_higher(live: u64) -> u64 {
    if live > OVERALL.peak() { live } else { 0 }
}

/// The overall peak, after raising it to `certain()` if a reading of `live` bytes is above it.
pub(super) fn overall_peak(live: u64, certain: impl Fn() -> u64) -> u64 {
    if live > OVERALL.peak() {
        ROUNDS.after_rise(|| if_higher(certain()).max(counters::measure()));
    }
    let serial = ROUNDS.serial();
    // Blocks that threads were still counting were live too.
    let held = are_peaks_exact().then(|| counters::held_at_peak(None, serial)[1]);
    let held = held.filter(|_| ROUNDS.serial() == serial);
    OVERALL.peak_with(held.unwrap_or(0).max(serial))
}
