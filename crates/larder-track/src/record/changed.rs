//! A bit for each site, set when its statistics change and taken when a frame ends.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

pub(super) struct Changed<const WORDS: usize>([AtomicU64; WORDS]);

impl<const WORDS: usize> Changed<WORDS> {
    pub(super) const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; WORDS])
    }

    /// The caller has made its change, and then passed a sequentially consistent fence. So if it
    /// finds the bit still set, whoever takes that sees the change, and the word need not be written.
    #[inline(always)]
    pub(super) fn set(&self, id: u32) {
        let bit = 1 << (id % u64::BITS);
        if let Some(word) = self.0.get((id / u64::BITS) as usize)
            && word.load(Relaxed) & bit == 0
        {
            word.fetch_or(bit, Release);
        }
    }

    /// Clears the bits up to `last`, and returns the ids that had one, in order.
    pub(super) fn take(&self, last: u32) -> Vec<u32> {
        let mut ids = Vec::new();
        for (word, first) in self.0.iter().zip((0..=last).step_by(u64::BITS as usize)) {
            if word.load(Relaxed) != 0 {
                let mut bits = word.swap(0, Acquire);
                while bits != 0 {
                    ids.push(first + bits.trailing_zeros());
                    bits &= bits - 1;
                }
            }
        }
        fence(SeqCst);
        ids
    }
}
