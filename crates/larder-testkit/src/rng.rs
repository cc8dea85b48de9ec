//! A seeded generator (SplitMix64) that gives the same numbers on every platform.

use std::ops::RangeInclusive;

/// A small random number generator that never allocates.
#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    /// A generator that always gives the same sequence for `seed`.
    pub const fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// A generator for one test, seeded by `LARDER_TEST_SEED` if that is set, else by `default`.
    /// The seed is printed, so a failure shows it.
    pub fn for_test(default: u64) -> Self {
        let seed = std::env::var("LARDER_TEST_SEED").map_or(default, |text| {
            text.parse()
                .expect("LARDER_TEST_SEED must be a decimal number")
        });
        println!("LARDER_TEST_SEED={seed}");
        Self(seed)
    }

    /// An independent generator, for another thread.
    pub fn split(&mut self) -> Self {
        Self(self.next_u64())
    }

    /// The next 64 bits.
    pub fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.0;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    /// A number in `0..bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        assert!(bound > 0, "no number is below zero");
        ((u128::from(self.next_u64()) * bound as u128) >> 64) as usize
    }

    /// A number in `range`, each as likely as any other.
    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    /// A number in `range`, each power of two as likely as any other.
    pub fn log_uniform(&mut self, range: RangeInclusive<usize>) -> usize {
        let (low, high) = range.into_inner();
        let power = self.within(low.max(1).ilog2() as usize..=high.max(1).ilog2() as usize);
        let first = if power == 0 { 0 } else { 1 << power };
        let last = usize::MAX >> (usize::BITS as usize - 1 - power);
        self.within(low.max(first)..=high.min(last))
    }

    /// True once in `times`, on average.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    /// Puts `items` in a random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
