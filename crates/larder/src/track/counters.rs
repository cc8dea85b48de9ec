//! Each thread's counts for each category, and the shared running sums behind peaks and budgets.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};

use super::budget;
use super::category::{CATEGORIES, Category};
use super::tenant::all_rows;

/// A peak can be off by this many bytes for each thread and category that contributes to it, since a
/// thread adds to the shared sums only when its own have moved this far. Under full tracking it
/// adds at once.
pub const PEAK_PRECISION: usize = 32 << 10;

/// One thread's counts for one category. Only that thread writes them.
pub(super) struct Row {
    allocations: AtomicU64,
    allocated_bytes: AtomicU64,
    frees: AtomicU64,
    freed_bytes: AtomicU64,
    /// The change in live bytes that the shared sums have yet to hear of.
    unpublished: AtomicI64,
}

/// How far a row may move before it is published, for each category.
static SLACK: [AtomicU32; CATEGORIES] =
    [const { AtomicU32::new(PEAK_PRECISION as u32) }; CATEGORIES];

pub(super) fn set_slack(category: Category, bytes: usize) {
    SLACK[category.index()].store(bytes.min(PEAK_PRECISION) as u32, Relaxed);
}

#[inline(always)]
fn bump(counter: &AtomicU64, amount: usize) {
    counter.store(counter.load(Relaxed).wrapping_add(amount as u64), Release);
}

impl Row {
    /// Says whether it is time to [`Self::publish`].
    #[inline(always)]
    #[must_use]
    pub(super) fn count_allocation(&self, category: Category, bytes: usize) -> bool {
        bump(&self.allocations, 1);
        bump(&self.allocated_bytes, bytes);
        self.shift(bytes as i64) > SLACK[category.index()].load(Relaxed).into()
    }

    /// Says whether it is time to [`Self::publish`].
    #[inline(always)]
    #[must_use]
    pub(super) fn count_free(&self, category: Category, bytes: usize) -> bool {
        bump(&self.frees, 1);
        bump(&self.freed_bytes, bytes);
        -self.shift(-(bytes as i64)) > SLACK[category.index()].load(Relaxed).into()
    }

    #[inline(always)]
    fn shift(&self, bytes: i64) -> i64 {
        let unpublished = self.unpublished.load(Relaxed) + bytes;
        self.unpublished.store(unpublished, Relaxed);
        unpublished
    }

    /// This may call the budget handler, so the caller holds no lock.
    #[inline(never)]
    pub(super) fn publish(&self, category: Category) {
        let change = self.unpublished.load(Relaxed);
        self.unpublished.store(0, Relaxed);
        OVERALL.add(change);
        budget::review(category, GAUGES[category.index()].add(change));
    }
}

/// Live bytes as published, and their peak.
#[repr(align(64))]
pub(super) struct Gauge {
    live: AtomicI64,
    peak: AtomicU64,
}

pub(super) static GAUGES: [Gauge; CATEGORIES] = [const { Gauge::new() }; CATEGORIES];
pub(super) static OVERALL: Gauge = Gauge::new();

impl Gauge {
    const fn new() -> Self {
        Self {
            live: AtomicI64::new(0),
            peak: AtomicU64::new(0),
        }
    }

    fn add(&self, change: i64) -> u64 {
        let live = (self.live.fetch_add(change, Relaxed) + change).max(0) as u64;
        self.peak_with(live);
        live
    }

    /// The peak, after raising it to a level that has been seen.
    pub(super) fn peak_with(&self, live: u64) -> u64 {
        match self.peak.load(Relaxed) {
            peak if peak >= live => peak,
            _ => self.peak.fetch_max(live, Relaxed).max(live),
        }
    }
}

/// Running totals.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Counts {
    pub(super) allocations: u64,
    pub(super) allocated_bytes: u64,
    pub(super) frees: u64,
    pub(super) freed_bytes: u64,
}

impl Counts {
    pub(super) const ZERO: Self = Self {
        allocations: 0,
        allocated_bytes: 0,
        frees: 0,
        freed_bytes: 0,
    };

    /// Sums a category over all threads. Frees are read first: a block's allocation is counted
    /// before its free, so the difference is never negative, however the threads race.
    pub(super) fn of(category: Category) -> Self {
        let rows = || all_rows().map(|rows| &rows[category.index()]);
        let mut counts = Self::ZERO;
        for row in rows() {
            counts.frees += row.frees.load(Acquire);
            counts.freed_bytes = counts
                .freed_bytes
                .wrapping_add(row.freed_bytes.load(Acquire));
        }
        for row in rows() {
            counts.allocations += row.allocations.load(Acquire);
            counts.allocated_bytes = counts
                .allocated_bytes
                .wrapping_add(row.allocated_bytes.load(Acquire));
        }
        counts
    }

    pub(super) fn live_blocks(&self) -> u64 {
        self.allocations.wrapping_sub(self.frees)
    }

    pub(super) fn live_bytes(&self) -> u64 {
        self.allocated_bytes.wrapping_sub(self.freed_bytes)
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            allocations: operation(self.allocations, other.allocations),
            allocated_bytes: operation(self.allocated_bytes, other.allocated_bytes),
            frees: operation(self.frees, other.frees),
            freed_bytes: operation(self.freed_bytes, other.freed_bytes),
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        self.combine(other, u64::wrapping_add)
    }

    pub(super) fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::wrapping_sub)
    }
}
