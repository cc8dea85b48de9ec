//! A seeded generator (SplitMix64) that gives the same numbers on every platform, and that a
//! fuzzer can steer.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A small random number generator whose draws never allocate.
#[derive(Clone, Debug)]
pub struct Rng {
    state: u64,
    script: Option<Arc<Script>>,
}

/// A fuzzer's input, and how much of it has been drawn.
#[derive(Debug)]
struct Script {
    bytes: Vec<u8>,
    drawn: AtomicUsize,
}

impl Rng {
    /// A generator that always gives the same sequence for `seed`.
    pub const fn new(seed: u64) -> Self {
        Self {
            state: seed,
            script: None,
        }
    }

    /// A generator that reads each choice from as few of `bytes` as can hold it, so that a small
    /// change to them is a small change to the test. Its clones and splits read on from the same place.
    /// After the last byte it is an ordinary one.
    pub fn steered_by(bytes: &[u8]) -> Self {
        let (bytes, drawn) = (bytes.to_vec(), AtomicUsize::new(0));
        Self {
            state: 0,
            script: Some(Arc::new(Script { bytes, drawn })),
        }
    }

    /// Runs a fuzz target's `work` on `count` seeded inputs, of up to 4 KiB like the fuzzer's.
    pub fn rehearse(count: usize, work: impl Fn(&mut Self)) {
        let mut rng = Self::for_test(0);
        for _ in 0..count {
            let bytes = (0..rng.log_uniform(16..=4096)).map(|_| rng.next_u64() as u8);
            work(&mut Self::steered_by(&Vec::from_iter(bytes)));
        }
    }

    /// How many of the bytes that steer it are still to be drawn.
    pub fn bytes_left(&self) -> usize {
        (self.script.as_ref()).map_or(0, |it| {
            it.bytes.len().saturating_sub(it.drawn.load(Relaxed))
        })
    }

    fn steered(&self, len: usize) -> Option<u64> {
        let script = self.script.as_ref()?;
        let start = script.drawn.fetch_add(len, Relaxed);
        let bytes = script.bytes.get(start..start + len)?;
        Some((bytes.iter()).fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// A generator for one test, seeded by `LARDER_TEST_SEED` if that is set, else by `default`.
    /// The seed is printed, so a failure shows it.
    pub fn for_test(default: u64) -> Self {
        let seed = std::env::var("LARDER_TEST_SEED").map_or(default, |text| {
            text.parse()
                .expect("LARDER_TEST_SEED must be a decimal number")
        });
        println!("LARDER_TEST_SEED={seed}");
        Self::new(seed)
    }

    /// An independent generator, for another thread.
    pub fn split(&mut self) -> Self {
        Self {
            state: self.next_u64(),
            script: self.script.clone(),
        }
    }

    /// The next 64 bits.
    pub fn next_u64(&mut self) -> u64 {
        self.steered(8).unwrap_or_else(|| self.generate())
    }

    fn generate(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.state;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    /// A number in `0..bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        assert!(bound > 0, "no number is below zero");
        match self.steered((usize::BITS - (bound - 1).leading_zeros()).div_ceil(8) as usize) {
            Some(bits) => bits as usize % bound,
            None => ((u128::from(self.generate()) * bound as u128) >> 64) as usize,
        }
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

    /// One of `items`.
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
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
