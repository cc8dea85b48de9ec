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

/// Under heavy churn no reading is ever undisturbed, so the attempts are few.
const REREADINGS: usize = 2;

/// One thread's counts for one category. Only that thread writes them.
pub(super) struct Row {
    allocations: AtomicU64,
    allocated_bytes: AtomicU64,
    frees: AtomicU64,
    freed_bytes: AtomicU64,
    /// The live bytes that the shared sums have heard of.
    published: AtomicU64,
    /// Until the low halves of the bytes allocated or freed pass these, the live bytes are close to
    /// those published. So each count needs one comparison, and none with the other count.
    allocated_limit: AtomicU32,
    freed_limit: AtomicU32,
}

/// Has every thread review at its next allocation, and so take note of a new budget.
pub(super) fn expire_limits(category: Category) {
    for rows in all_rows() {
        let row = &rows[category.index()];
        row.allocated_limit
            .store(row.allocated_bytes.load(Relaxed) as u32, Relaxed);
    }
}

fn slack(category: Category) -> i64 {
    budget::slack(category).min(PEAK_PRECISION) as i64
}

#[inline(always)]
fn bump(counter: &AtomicU64, amount: usize) -> u64 {
    let sum = counter.load(Relaxed).wrapping_add(amount as u64);
    counter.store(sum, Release);
    sum
}

/// Compares wrapping counts that are less than 2 GiB apart.
#[inline(always)]
fn passes(count: u64, limit: &AtomicU32) -> bool {
    (limit.load(Relaxed).wrapping_sub(count as u32) as i32) < 0
}

impl Row {
    /// Says whether it is time to [`Self::review`]. After a block above [`PEAK_PRECISION`], it always is.
    #[inline(always)]
    #[must_use]
    pub(super) fn count_allocation(&self, bytes: usize) -> bool {
        bump(&self.allocations, 1);
        passes(bump(&self.allocated_bytes, bytes), &self.allocated_limit)
    }

    /// Says whether it is time to [`Self::review`]. After a block above [`PEAK_PRECISION`], it always is.
    #[inline(always)]
    #[must_use]
    pub(super) fn count_free(&self, bytes: usize) -> bool {
        bump(&self.frees, 1);
        passes(bump(&self.freed_bytes, bytes), &self.freed_limit)
    }

    /// It wraps below zero in a thread that frees what others allocate.
    fn live_bytes(&self) -> u64 {
        self.allocated_bytes
            .load(Relaxed)
            .wrapping_sub(self.freed_bytes.load(Relaxed))
    }

    fn unpublished(&self) -> i64 {
        self.live_bytes().wrapping_sub(self.published.load(Relaxed)) as i64
    }

    /// Lets the live bytes rise and fall by this much more.
    fn allow(&self, rise: i64, fall: i64) {
        let limit = |count: &AtomicU64, more| count.load(Relaxed).wrapping_add_signed(more) as u32;
        (self.allocated_limit).store(limit(&self.allocated_bytes, rise), Relaxed);
        self.freed_limit
            .store(limit(&self.freed_bytes, fall), Relaxed);
    }

    /// Publishes, unless frees have made up for most of the allocations. The caller holds no lock.
    #[inline]
    pub(super) fn review(&self, category: Category) {
        let (change, slack) = (self.unpublished(), slack(category));
        if change.abs() > slack / 2 {
            return self.publish(category);
        }
        self.allow(slack - change.max(0), slack + change.min(0));
        if category.budget().is_some() {
            let live = GAUGES[category.index()].live.load(Relaxed) + change;
            budget::review(category, live.max(0) as u64);
        }
    }

    /// This may call the budget handler, so the caller holds no lock.
    #[inline]
    pub(super) fn publish(&self, category: Category) {
        let (change, slack) = (self.unpublished(), slack(category));
        self.published.store(self.live_bytes(), Relaxed);
        self.allow(slack, slack);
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

    /// The peak, after raising it to what `counts`, the sum of `categories`, prove to have been live.
    pub(super) fn peak_after(
        &self,
        counts: &Counts,
        categories: impl IntoIterator<Item = Category>,
    ) -> u64 {
        match self.peak.load(Relaxed) {
            peak if peak >= counts.live_bytes() => peak,
            _ => self.peak_with(counts.least_live_bytes(categories)),
        }
    }

    fn peak_with(&self, live: u64) -> u64 {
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

    /// Sums a category over all threads. What others allocate and free during a reading looks live,
    /// so one that was held up is taken again.
    pub(super) fn of(category: Category) -> Self {
        let mut counts = Self::read(category);
        for _ in 0..REREADINGS {
            if counts.live_bytes() - counts.least_live_bytes([category]) <= PEAK_PRECISION as u64 {
                break;
            }
            counts = Self::read(category);
        }
        counts
    }

    /// How many bytes were certainly live, given that these counts are the sum of `categories`.
    pub(super) fn least_live_bytes(&self, categories: impl IntoIterator<Item = Category>) -> u64 {
        let freed = |category: Category| {
            all_rows().map(move |rows| rows[category.index()].freed_bytes.load(Acquire))
        };
        let freed_now = categories
            .into_iter()
            .flat_map(freed)
            .fold(0, u64::wrapping_add);
        (self.live_bytes()).saturating_sub(freed_now.wrapping_sub(self.freed_bytes))
    }

    /// Frees are read first: a block's allocation is counted before its free, so the difference is
    /// never negative, however the threads race.
    fn read(category: Category) -> Self {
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
