//! Picks allocations at random, weighted by bytes.
//!
//! Sample points fall on the stream of a thread's allocated bytes as a Poisson process. A block of
//! `size` bytes is hit with probability `p = 1 - exp(-size / interval)`, and stands for `1 / p`
//! blocks, rounded up or down at random so that the estimate stays unbiased.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// All zeros is a sampler that has not started.
#[derive(Default)]
pub(crate) struct Sampler {
    /// Bytes to go to the next sample point.
    distance: Cell<u64>,
    /// The mean that `distance` was drawn with.
    interval: Cell<usize>,
    random: Cell<u64>,
}

/// An empty block counts as one byte, so that it can be hit.
#[inline(always)]
fn weight(size: usize) -> u64 {
    size.max(1) as u64
}

impl Sampler {
    #[inline(always)]
    pub(crate) fn passes_over(&self, size: usize) -> bool {
        weight(size) < self.distance.get()
    }

    /// Moves past a block that it [`Self::passes_over`].
    #[inline(always)]
    pub(crate) fn advance(&self, size: usize) {
        self.distance.set(self.distance.get() - weight(size));
    }

    /// Moves past a block, and returns how many blocks it stands for if it is hit.
    pub(super) fn sample(&self, size: usize, interval: usize) -> Option<u32> {
        if self.interval.get() == 0 {
            static SEED: AtomicU64 = AtomicU64::new(0);
            self.random.set(SEED.fetch_add(GOLDEN << 32 | 1, Relaxed));
            self.restart(interval);
        }
        if self.passes_over(size) {
            self.advance(size);
            return None;
        }
        let chance = -libm::expm1(-(weight(size) as f64) / self.interval.get() as f64);
        self.restart(interval);
        Some((1.0 / chance + self.uniform()) as u32)
    }

    fn restart(&self, interval: usize) {
        self.interval.set(interval);
        self.distance
            .set((-libm::log(1.0 - self.uniform()) * interval as f64) as u64 + 1);
    }

    /// From zero up to one, by SplitMix64.
    fn uniform(&self) -> f64 {
        let mut bits = self.random.get().wrapping_add(GOLDEN);
        self.random.set(bits);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_are_unbiased_for_interleaved_sizes_below_and_above_the_interval() {
        let (sampler, sizes, rounds) = (Sampler::default(), [0, 24, 700, 1024, 50_000], 2_000_000);
        let mut estimates = [0u64; 5];
        for _ in 0..rounds {
            for (estimate, size) in estimates.iter_mut().zip(sizes) {
                *estimate += u64::from(sampler.sample(size, 1024).unwrap_or(0));
            }
        }
        for (estimate, size) in estimates.into_iter().zip(sizes) {
            let hits = rounds as f64 * (weight(size) as f64 / 1024.0).min(1.0);
            let error = (estimate as f64 / rounds as f64 - 1.0).abs();
            assert!(error < 5.0 / hits.sqrt(), "{size} bytes: {estimate}");
        }
    }
}
