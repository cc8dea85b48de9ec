//! What the counters add up to.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::category::Category;
use super::counts::Counts;
#[cfg(feature = "stacks")]
use super::record::requested_bytes;
use super::{charge, fault, frames, internal};

/// The heap's use by one category, or by all. Bytes are usable bytes, and a reallocation counts as a
/// free and an allocation.
///
/// The figures are exact while no other thread allocates, and never negative when one does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
// It crosses between modules inside `Totals`, so it cannot grow.
#[repr(C)]
pub struct Usage {
    /// Blocks that are live now.
    pub live_blocks: u64,
    /// Their bytes. Those of a category also follow its charges.
    pub live_bytes: u64,
    /// The most that `live_bytes` has been, to within [`PEAK_PRECISION`](super::PEAK_PRECISION).
    pub peak_bytes: u64,
    /// The bytes that were asked for, of the live blocks that were allocated under full tracking.
    pub requested_bytes: u64,
    /// Blocks ever allocated.
    pub allocations: u64,
    /// Blocks ever freed.
    pub frees: u64,
    /// Bytes ever allocated.
    pub allocated_bytes: u64,
    /// Bytes ever freed.
    pub freed_bytes: u64,
}

/// The tracker's overall figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
// It crosses between modules, so it only grows at its end.
#[repr(C)]
pub struct Totals {
    /// The whole heap. Charges are not in it.
    pub usage: Usage,
    /// How many things could not be recorded, for want of memory or past a limit: call sites, pools,
    /// frames and marks. If this is not zero, other figures are incomplete.
    pub untracked: u64,
    /// The memory that the tracker itself holds. It is in no other figure, nor in the heap's.
    pub tracker_bytes: u64,
    /// How many frames have been marked.
    pub frames: u64,
    /// How many faults there have been.
    pub faults: u64,
}

static UNTRACKED: AtomicU64 = AtomicU64::new(0);

#[cold]
pub(super) fn count_untracked() {
    UNTRACKED.fetch_add(1, Relaxed);
}

#[cfg(feature = "capture")]
pub(super) fn untracked() -> u64 {
    UNTRACKED.load(Relaxed)
}

impl Usage {
    fn new(counts: Counts, live_bytes: u64, peak_bytes: u64, requested_bytes: u64) -> Self {
        Self {
            live_blocks: counts.live_blocks(),
            live_bytes,
            peak_bytes: peak_bytes.max(live_bytes),
            requested_bytes,
            allocations: counts.allocations,
            frees: counts.frees,
            allocated_bytes: counts.allocated_bytes,
            freed_bytes: counts.freed_bytes,
        }
    }
}

/// A category and all that are nested in it, at about one moment.
struct Reading {
    category: Category,
    counts: Counts,
    /// With the charges.
    live_bytes: u64,
    charges_moved: u64,
}

impl Reading {
    fn of(category: Category) -> Self {
        let (charges_moved, mut counts, mut live_bytes) = (charge::moved(), Counts::ZERO, 0u64);
        for nested in category.and_nested() {
            let own = Counts::of(nested);
            counts = counts.plus(own);
            live_bytes = live_bytes.saturating_add(nested.with_charges(own.live_bytes()));
        }
        Self {
            category,
            counts,
            live_bytes,
            charges_moved,
        }
    }

    /// How many bytes were certainly live at one time.
    fn least_live_bytes(&self) -> u64 {
        let freed = self.counts.freed_since(self.category.and_nested());
        let moved = charge::moved().wrapping_sub(self.charges_moved);
        self.live_bytes.saturating_sub(freed).saturating_sub(moved)
    }
}

impl Category {
    /// With the nested categories.
    pub fn stats(self) -> Usage {
        let (all, gauge) = (Reading::of(self), &self.entry().gauge);
        let peak = gauge.peak_after(all.live_bytes, || all.least_live_bytes());
        let requested = self.and_nested().map(|it| requested_bytes(Some(it))).sum();
        Usage::new(all.counts, all.live_bytes, peak, requested)
    }

    /// Without them, except for the peak.
    pub fn own_stats(self) -> Usage {
        let all = self.stats();
        if !self.has_children() {
            return all;
        }
        let counts = Counts::of(self);
        let live_bytes = self.with_charges(counts.live_bytes());
        Usage::new(
            counts,
            live_bytes,
            all.peak_bytes,
            requested_bytes(Some(self)),
        )
    }

    pub(super) fn least_live_bytes(self) -> u64 {
        Reading::of(self).least_live_bytes()
    }
}

pub(super) fn tracker_bytes() -> usize {
    let bytes = internal::HEAP.stats().committed;
    #[cfg(feature = "stacks")]
    let bytes = bytes + super::record::table_bytes();
    bytes
}

#[cfg(not(feature = "stacks"))]
fn requested_bytes(_: Option<Category>) -> u64 {
    0
}

/// The tracker's overall figures.
pub fn totals() -> Totals {
    let counts = Category::all()
        .map(Counts::of)
        .fold(Counts::ZERO, Counts::plus);
    let peak = counts.overall_peak(|| counts.freed_since(Category::all()));
    Totals {
        usage: Usage::new(counts, counts.live_bytes(), peak, requested_bytes(None)),
        untracked: UNTRACKED.load(Relaxed),
        tracker_bytes: tracker_bytes() as u64,
        frames: frames::marked(),
        faults: fault::count(),
    }
}
