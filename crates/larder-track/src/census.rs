//! The exact reading of the categories at a frame mark, which brings peaks and budgets up to date.

use std::cell::LazyCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use larder_heap::tags::FIRST_WIDE;

use super::changes::{SINCE_FRAME, Set, USED};
use super::counts::Counts;
use super::{budget, charge};

/// The categories whose live bytes have changed in this reading, or that have a budget.
static TO_JUDGE: Set = Set::new();
/// Those that it found on the other side of their budgets.
static CROSSED: Set = Set::new();

/// A category at the last frame mark. Only the holder of the frames' lock uses it.
pub(super) struct State {
    counts: [AtomicU64; 4],
    own_bytes: AtomicU64,
    /// With the nested categories.
    live_bytes: AtomicU64,
}

fn replace(word: &AtomicU64, new: u64) -> u64 {
    let old = word.load(Relaxed);
    word.store(new, Relaxed);
    old
}

impl State {
    pub(super) const fn new() -> Self {
        Self {
            counts: [const { AtomicU64::new(0) }; 4],
            own_bytes: AtomicU64::new(0),
            live_bytes: AtomicU64::new(0),
        }
    }

    fn replace(&self, now: Counts) -> Counts {
        let [allocations, allocated_bytes, frees, freed_bytes] = &self.counts;
        Counts {
            allocations: replace(allocations, now.allocations),
            allocated_bytes: replace(allocated_bytes, now.allocated_bytes),
            frees: replace(frees, now.frees),
            freed_bytes: replace(freed_bytes, now.freed_bytes),
        }
    }

    fn freed_bytes(&self) -> u64 {
        self.counts[3].load(Relaxed)
    }
}

/// Returns the running totals, given those of the last call. The caller holds the frames' lock.
pub(super) fn take(mut totals: Counts) -> Counts {
    let moved = charge::moved();
    for category in SINCE_FRAME.take().filter(|&it| USED.contains(it)) {
        let (state, now) = (&category.entry().at_mark, Counts::of(category));
        totals = totals.plus(now.since(state.replace(now)));
        let own = category.with_charges(now.live_bytes());
        let rise = own.wrapping_sub(replace(&state.own_bytes, own));
        // If its parents have budgets, they are always read too.
        if rise == 0 && category.tag() < FIRST_WIDE && category.budget().is_none() {
            continue;
        }
        for level in category.and_parents() {
            if rise != 0 {
                let live = &level.entry().at_mark.live_bytes;
                live.store(live.load(Relaxed).wrapping_add(rise), Relaxed);
            }
            if rise != 0 || level.budget().is_some() {
                TO_JUDGE.insert(level);
            }
        }
    }
    let freed = || SINCE_FRAME.freed_since(|it| it.entry().at_mark.freed_bytes());
    // What other threads have given up meanwhile may never have been live with the rest.
    let doubt = LazyCell::new(|| freed().saturating_add(charge::moved().wrapping_sub(moved)));
    for category in TO_JUDGE.drain() {
        let entry = category.entry();
        let live = entry.at_mark.live_bytes.load(Relaxed);
        entry.gauge.peak_after(live, || live.saturating_sub(*doubt));
        if budget::is_crossed(category, live) {
            CROSSED.insert(category);
        }
    }
    totals.overall_peak(freed);
    totals
}

/// Calls the budget handler for what [`take`] has found. The caller holds no lock.
pub(super) fn report_crossings() {
    CROSSED.drain().for_each(budget::confirm);
}
