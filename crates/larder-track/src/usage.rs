//! What the counters add up to.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::category::Category;
use super::counts::Counts;
#[cfg(feature = "stacks")]
use super::record::requested_bytes;
use super::{fault, frames, internal};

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
    /// Their bytes.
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
    /// All categories together.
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

impl Usage {
    fn new(counts: Counts, peak_bytes: u64, requested_bytes: u64) -> Self {
        Self {
            live_blocks: counts.live_blocks(),
            live_bytes: counts.live_bytes(),
            peak_bytes: peak_bytes.max(counts.live_bytes()),
            requested_bytes,
            allocations: counts.allocations,
            frees: counts.frees,
            allocated_bytes: counts.allocated_bytes,
            freed_bytes: counts.freed_bytes,
        }
    }
}

impl Category {
    pub fn stats(self) -> Usage {
        let counts = Counts::of(self);
        Usage::new(counts, counts.peak(Some(self)), requested_bytes(Some(self)))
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
    Totals {
        usage: Usage::new(counts, counts.peak(None), requested_bytes(None)),
        untracked: UNTRACKED.load(Relaxed),
        tracker_bytes: tracker_bytes() as u64,
        frames: frames::marked(),
        faults: fault::count(),
    }
}
