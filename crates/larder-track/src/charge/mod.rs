//! Charges: bytes that count under a category, though they are no heap blocks of its own.
//!
//! They go straight to the gauges. The threads' rows, and so the totals, know nothing of them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::category::Category;
use super::gauge::{self, Part};
use super::{budget, changes, counters};

#[cfg(feature = "capture")]
mod at_peak;

/// So no sum over all categories can wrap.
const MOST_CHARGED: u64 = 1 << 48;

static MOVED: AtomicU64 = AtomicU64::new(0);

/// The running total of all changes' sizes. It bounds what a reading can have seen in two places.
pub(super) fn moved() -> u64 {
    MOVED.load(Acquire)
}

pub(super) struct State {
    charged: AtomicU64,
    /// The bytes of its heap blocks that back charges.
    lent: AtomicU64,
    /// The rises, the falls and the ceiling of all charges in it and those nested in it.
    part: [AtomicU64; 3],
    #[cfg(feature = "capture")]
    saved: at_peak::Saved,
}

impl State {
    pub(super) const fn new() -> Self {
        Self {
            charged: AtomicU64::new(0),
            lent: AtomicU64::new(0),
            part: [const { AtomicU64::new(0) }; 3],
            #[cfg(feature = "capture")]
            saved: at_peak::Saved::new(),
        }
    }

    pub(super) fn part(&self) -> Part<'_> {
        let [allocated, freed, ceiling] = &self.part;
        Part {
            allocated,
            freed,
            ceiling,
        }
    }
}

/// Changes a sum, unless it would leave its range.
fn adjust(sum: &AtomicU64, change: i64) -> bool {
    let changed = |it: u64| {
        it.checked_add_signed(change)
            .filter(|&it| it <= MOST_CHARGED)
    };
    sum.try_update(AcqRel, Acquire, changed).is_ok()
}

impl Category {
    /// The bytes that are charged to it, and those that it has lent.
    pub(super) fn charges(self) -> [u64; 2] {
        let State { charged, lent, .. } = &self.entry().charges;
        [charged, lent].map(|it| it.load(Acquire))
    }

    /// Its own live bytes, given those of its heap blocks.
    pub(super) fn with_charges(self, heap_bytes: u64) -> u64 {
        let [charged, lent] = self.charges();
        heap_bytes.saturating_sub(lent).saturating_add(charged)
    }

    /// Changes what is charged to it out of `backing`, unless either sum would leave its range.
    /// This may call the budget handler, so the caller holds no lock.
    pub fn charge(self, backing: Option<Self>, change: i64) -> bool {
        let is_done = self.charge_quietly(backing, change);
        for category in [Some(self), backing].into_iter().flatten() {
            budget::review(category, 0);
        }
        is_done
    }

    /// The same, but a budget that is crossed waits for the next review or frame mark.
    pub(super) fn charge_quietly(self, backing: Option<Self>, change: i64) -> bool {
        let (charged, lent) = (
            &self.entry().charges.charged,
            backing.map(|it| &it.entry().charges.lent),
        );
        if change.unsigned_abs() > MOST_CHARGED {
            return false;
        }
        MOVED.fetch_add(change.unsigned_abs(), AcqRel);
        #[cfg(feature = "capture")]
        at_peak::before_change([Some(self), backing]);
        // A reader meanwhile finds the bytes in neither place, rather than in both.
        let mut sums = [lent, Some(charged)];
        let mut sides = [(backing, -change), (Some(self), change)];
        if change < 0 {
            sums.reverse();
            sides.reverse();
        }
        if !sums[0].is_none_or(|sum| adjust(sum, change)) {
            return false;
        }
        if !sums[1].is_none_or(|sum| adjust(sum, change)) {
            sums[0].inspect(|sum| _ = adjust(sum, -change));
            return false;
        }
        for (category, change) in sides {
            category.inspect(|category| category.move_gauges(change));
        }
        #[cfg(feature = "capture")]
        at_peak::after_change(change);
        true
    }

    fn move_gauges(self, change: i64) {
        for level in self.and_parents() {
            let (gauge, part) = (&level.entry().gauge, level.entry().charges.part());
            gauge.add(change);
            let side = if change > 0 {
                part.allocated
            } else {
                part.freed
            };
            side.fetch_add(change.unsigned_abs(), Release);
            if gauge::are_peaks_exact() {
                gauge.follow(part, || counters::parts(level));
            }
        }
        changes::note(self);
    }
}
