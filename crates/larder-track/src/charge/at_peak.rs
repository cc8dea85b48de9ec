//! What was charged at the heap's peak.
//!
//! Memory is allocated first and charged afterwards, so the very instant of the peak would miss the
//! charges that explain it. Instead this keeps the moment with the most charged, of that instant and
//! the later ones at which the heap is about as high. As for the heap's counters, a new moment only
//! changes a number, and each category saves its charges before their next change.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicI64, AtomicU64};

use crate::at_peak::ROUNDS;
use crate::category::Category;
use crate::gauge::OVERALL;

/// The heap is about as high as its peak within this fraction of it,
const NEAR: u64 = 64;
/// or within what a few threads hold back from the shared sum.
const LEAST_NEAR: u64 = 64 << 10;

static MOMENT: AtomicU64 = AtomicU64::new(1);
/// The heap's peak that the moment belongs to.
static PEAK: AtomicU64 = AtomicU64::new(0);
/// The sum of all charges now, and at the moment.
static TOTAL: AtomicI64 = AtomicI64::new(0);
static MOST: AtomicI64 = AtomicI64::new(0);

pub(super) struct Saved {
    moment: AtomicU64,
    charges: [AtomicU64; 2],
}

impl Saved {
    pub(super) const fn new() -> Self {
        Self {
            moment: AtomicU64::new(0),
            charges: [const { AtomicU64::new(0) }; 2],
        }
    }
}

/// No charge has changed since a peak that this has not seen, so the present stands for that peak.
fn moment() -> u64 {
    let peak = ROUNDS.serial();
    if PEAK.load(Acquire) < peak && PEAK.fetch_max(peak, AcqRel) < peak {
        MOST.store(TOTAL.load(Acquire), Release);
        MOMENT.fetch_add(1, AcqRel);
    }
    MOMENT.load(Acquire)
}

pub(super) fn before_change(categories: [Option<Category>; 2]) {
    let moment = moment();
    for category in categories.into_iter().flatten() {
        // They are read first, since a thread that loses the race goes on to change them.
        let (saved, charges) = (&category.entry().charges.saved, category.charges());
        if saved.moment.load(Acquire) < moment && saved.moment.fetch_max(moment, AcqRel) < moment {
            (saved.charges.iter().zip(charges)).for_each(|(word, it)| word.store(it, Release));
        }
    }
}

pub(super) fn after_change(change: i64) {
    let (total, peak) = (TOTAL.fetch_add(change, AcqRel) + change, ROUNDS.serial());
    let below = peak.saturating_sub(OVERALL.live().max(0) as u64);
    if below <= LEAST_NEAR.max(peak / NEAR) && MOST.fetch_max(total, AcqRel) < total {
        MOMENT.fetch_add(1, AcqRel);
    }
}

impl Category {
    /// [`Self::charges`], at that moment.
    pub(crate) fn charges_at_peak(self) -> [u64; 2] {
        let (moment, saved, now) = (moment(), &self.entry().charges.saved, self.charges());
        match saved.moment.load(Acquire) >= moment {
            true => saved.charges.each_ref().map(|word| word.load(Acquire)),
            false => now,
        }
    }
}
