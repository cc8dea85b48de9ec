//! Picks allocations at random, weighted by bytes.
//!
//! Sample points fall on the usable bytes that a thread allocates under a category, as a Poisson
//! process. A block of `size` bytes is hit with probability `p = 1 - exp(-size / interval)`, and
//! stands for `1 / p` blocks, rounded up or down at random so that the estimate stays unbiased. The
//! fast path is allowed to run up to the next point, and so needs no counter of its own.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::category::Category;
use super::counters::Row;
use super::settings::{self, Level, SAMPLE_INTERVAL};
use super::thread::Thread;

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// Counts the changes of level and interval, each of which voids the points that have been drawn.
static GENERATION: AtomicU32 = AtomicU32::new(1);

pub(super) fn void_points() {
    GENERATION.fetch_add(1, Relaxed);
}

/// All zeros is a sampler that has not started.
#[derive(Default)]
pub(super) struct Sampler {
    random: Cell<u64>,
    generation: Cell<u32>,
}

impl Sampler {
    /// Moves `point` past a block that ends at byte `end`, and returns how many blocks that stands
    /// for if it is hit.
    fn pass(&self, point: &mut u64, end: u64, size: usize, interval: usize) -> Option<u32> {
        if end < *point {
            return None;
        }
        *point = end + self.distance(interval);
        let chance = -libm::expm1(-(size as f64) / interval as f64);
        Some((1.0 / chance + self.uniform()) as u32)
    }

    fn distance(&self, interval: usize) -> u64 {
        (-libm::log(1.0 - self.uniform()) * interval as f64) as u64 + 1
    }

    /// From zero up to one, by SplitMix64.
    fn uniform(&self) -> f64 {
        static SEED: AtomicU64 = AtomicU64::new(0);

        let state = match self.random.get() {
            0 => SEED.fetch_add(GOLDEN << 32 | 1, Relaxed),
            state => state,
        };
        let mut bits = state.wrapping_add(GOLDEN);
        self.random.set(bits);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }
}

impl Thread {
    /// The next sample point in a row that has allocated this many bytes.
    fn point(self, row: Row, allocated: u64) -> u64 {
        let (sampler, generation) = (self.sampler(), GENERATION.load(Relaxed));
        if sampler.generation.replace(generation) != generation {
            let points = Category::all().map(|category| &self.row(category).notes().sample_at);
            (points.filter(|point| point.load(Relaxed) != 0)).for_each(|it| it.store(0, Relaxed));
        }
        let point = &row.notes().sample_at;
        if point.load(Relaxed) <= allocated {
            point.store(allocated + sampler.distance(SAMPLE_INTERVAL.get()), Relaxed);
        }
        point.load(Relaxed)
    }

    /// How many blocks a new block stands for, if it is sampled. It has not been counted yet.
    pub(super) fn sample(self, category: Category, size: usize) -> Option<u32> {
        let row = self.row(category);
        let allocated = row.allocated().bytes;
        let (mut point, end) = (self.point(row, allocated), allocated + size as u64);
        let weight = self
            .sampler()
            .pass(&mut point, end, size, SAMPLE_INTERVAL.get());
        row.notes().sample_at.store(point, Relaxed);
        weight
    }

    #[inline]
    pub(super) fn bytes_before_sample(self, row: Row, allocated: u64) -> usize {
        match settings::current() {
            Level::Sampled => {
                usize::try_from(self.point(row, allocated) - allocated - 1).unwrap_or(usize::MAX)
            }
            _ => usize::MAX,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_are_unbiased_for_interleaved_sizes_below_and_above_the_interval() {
        let (sampler, sizes, rounds) = (Sampler::default(), [16, 48, 700, 1024, 50_000], 500_000);
        let (mut estimates, mut end, mut point) = ([0u64; 5], 0, sampler.distance(1024));
        for _ in 0..rounds {
            for (estimate, size) in estimates.iter_mut().zip(sizes) {
                end += size as u64;
                *estimate += u64::from(sampler.pass(&mut point, end, size, 1024).unwrap_or(0));
            }
        }
        for (estimate, size) in estimates.into_iter().zip(sizes) {
            let hits = rounds as f64 * (size as f64 / 1024.0).min(1.0);
            let error = (estimate as f64 / rounds as f64 - 1.0).abs();
            assert!(error < 5.0 / hits.sqrt(), "{size} bytes: {estimate}");
        }
    }
}
