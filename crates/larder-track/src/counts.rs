//! Sums the threads' counts, while they go on counting.

use larder_heap::Total;

use super::category::Category;
use super::counters::{PEAK_PRECISION, Row, rows};
use super::gauge;

/// Under heavy churn no reading is ever undisturbed, so the attempts are few.
const REREADINGS: usize = 2;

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
            let is_small = |bytes: u64| bytes <= PEAK_PRECISION as u64;
            if is_small(counts.live_bytes()) || is_small(counts.freed_since([category])) {
                break;
            }
            counts = Self::read(category);
        }
        counts
    }

    /// The overall peak, given that these are the totals, and how much has been freed since they were read.
    pub(super) fn overall_peak(&self, freed_since: impl Fn() -> u64) -> u64 {
        let live = self.live_bytes();
        gauge::overall_peak(live, || live.saturating_sub(freed_since()))
    }

    /// The bytes that `categories` have freed since these counts, which are their sum, were read.
    pub(super) fn freed_since(&self, categories: impl IntoIterator<Item = Category>) -> u64 {
        let freed = |category: Category| rows(category.tag()).map(|row| row.freed().bytes);
        let each = categories.into_iter().flat_map(freed);
        each.fold(0, u64::wrapping_add)
            .wrapping_sub(self.freed_bytes)
    }

    /// Frees are read first: a block's allocation is counted before its free, so the difference is
    /// never negative, however the threads race.
    fn read(category: Category) -> Self {
        let mut counts = Self::ZERO;
        // With a category for each system of a game, most are never used, and the rest by few threads.
        if !super::changes::USED.contains(category) {
            return counts;
        }
        let used = || rows(category.tag()).filter(Row::has_counted);
        for Total { blocks, bytes } in used().map(Row::freed) {
            counts.frees += blocks;
            counts.freed_bytes = counts.freed_bytes.wrapping_add(bytes);
        }
        for Total { blocks, bytes } in used().map(Row::allocated) {
            counts.allocations += blocks;
            counts.allocated_bytes = counts.allocated_bytes.wrapping_add(bytes);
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
