//! The record of a live block, and its form in a slot.

use super::peak;
use super::side_table::Words;
use crate::category::Category;

/// What is known of one live block.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub(super) size: usize,
    pub(super) shard: u32,
    /// How many blocks a sample stands for. It is zero under full tracking.
    pub(super) estimate: u32,
    pub(super) period: u32,
    pub(super) born_ms: u32,
    pub(super) thread: u32,
    /// How many reallocations in a row have led to it.
    pub(super) chain: u16,
    pub(crate) category: Category,
}

impl Record {
    #[inline(always)]
    pub(super) fn is_exact(&self) -> bool {
        self.estimate == 0
    }

    #[inline(always)]
    pub(super) fn weight(&self) -> u64 {
        self.estimate.max(1).into()
    }

    #[inline(always)]
    pub(super) fn amounts(&self) -> peak::Amounts {
        [self.weight(), self.weight().wrapping_mul(self.size as u64)].map(|it| it as i64)
    }

    #[inline(always)]
    pub(super) fn pack(&self) -> Words {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let labels = u32::from(self.chain) | (self.category.index() as u32) << 16;
        [
            (self.size as u64) << 16,
            pair(self.shard, self.estimate),
            pair(self.period, self.born_ms),
            pair(self.thread, labels),
        ]
    }

    #[inline(always)]
    pub(super) fn unpack(words: Words) -> Self {
        let high = |index: usize| (words[index] >> 32) as u32;
        Self {
            size: (words[0] >> 16) as usize,
            shard: words[1] as u32,
            estimate: high(1),
            period: words[2] as u32,
            born_ms: high(2),
            thread: words[3] as u32,
            chain: high(3) as u16,
            category: Category::from_index((high(3) >> 16) as _).unwrap_or(Category::NONE),
        }
    }
}
