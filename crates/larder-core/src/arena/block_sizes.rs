//! The sizes of the blocks that all threads' arenas hold.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::PoolStats;

const COUNT_BITS: u32 = 20;

/// For each bit length, the bytes of such blocks, and below them their number.
#[derive(Debug)]
pub struct BlockSizes([AtomicU64; (u64::BITS - COUNT_BITS) as usize]);

impl BlockSizes {
    /// With no block.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; _])
    }

    fn entry(&self, bytes: usize) -> Option<(&AtomicU64, u64)> {
        let sum = self.0.get(bytes.checked_ilog2()? as usize)?;
        Some((sum, (bytes as u64) << COUNT_BITS | 1))
    }

    /// Counts a block that can hand out this much.
    pub fn add(&self, bytes: usize) {
        _ = self
            .entry(bytes)
            .map(|(sum, it)| sum.fetch_add(it, Relaxed));
    }

    /// Undoes [`Self::add`].
    pub fn remove(&self, bytes: usize) {
        _ = self
            .entry(bytes)
            .map(|(sum, it)| sum.fetch_sub(it, Relaxed));
    }

    /// The longest run that such figures leave free. It lies in one block, and the mean of the
    /// largest blocks stands for that.
    pub fn largest_free(&self, stats: &PoolStats) -> u64 {
        let mean = |sum: u64| (sum >> COUNT_BITS).checked_div(sum & ((1 << COUNT_BITS) - 1));
        let largest = self.0.iter().rev().find_map(|sum| mean(sum.load(Relaxed)));
        (largest.unwrap_or(0)).min(stats.capacity.saturating_sub(stats.used))
    }
}
