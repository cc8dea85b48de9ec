//! What purging a block costs, judged against a sample of the others.

use core::cmp::Reverse;

use super::{Block, Clock, State};
use crate::zone::Keep;

/// How many purgeable blocks are sampled.
pub(super) const SAMPLE: usize = 48;
/// The sample's coldest bytes, one part in this many, are fit to be purged. The warmest of them sets
/// the unit of cost. The very coldest would not do: they are scraps that no request has had a use for.
const COLD_SHARE: usize = 16;

/// The cost of moving a byte.
pub(super) const MOVE_COST: f32 = 0.07;
/// The bounds on the cost of purging a byte of the lowest level.
pub(super) const COLDEST_COST: f32 = 0.25;
pub(super) const HOTTEST_COST: f32 = 3.75;
/// It is more than the ratio of those, so a level counts for more than any heat.
pub(super) const LEVEL_FACTOR: f32 = 16.0;

/// What purging costs at this moment, and from what cost on a block is slid instead.
#[derive(Clone, Copy)]
pub(super) struct Prices {
    now: Clock,
    /// A byte with this expected wait costs one.
    cold_wait: f32,
    lowest_level: usize,
    threshold: f32,
}

impl Prices {
    /// The cost of purging a block, if it is to be purged.
    #[inline]
    pub(super) fn purging(&self, block: &Block) -> Option<f32> {
        if block.keep == Keep::Permanent {
            return None;
        }
        let heat = self.cold_wait / block.history.expected_wait(self.now);
        let cost = (heat * heat).clamp(COLDEST_COST, HOTTEST_COST);
        let levels = self.lowest_level..block.keep as usize;
        let cost = levels.fold(cost, |cost, _| cost * LEVEL_FACTOR);
        (cost <= self.threshold).then_some(cost * block.size() as f32)
    }

    pub(super) fn up_to(self, threshold: f32) -> Self {
        Self { threshold, ..self }
    }

    /// Prices that purge the lowest level, then the next too, and so on.
    pub(super) fn by_level(self) -> [Self; 4] {
        [
            1.0,
            LEVEL_FACTOR,
            LEVEL_FACTOR * LEVEL_FACTOR,
            f32::INFINITY,
        ]
        .map(|factor| self.up_to(HOTTEST_COST * factor))
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sampled {
    pub(super) slot: u32,
    wait: f32,
}

impl State<'_> {
    pub(super) fn prices(&mut self) -> Prices {
        self.sample(&mut [Sampled::default(); SAMPLE]).1
    }

    /// Loose blocks from the lowest levels, the coldest of each first, and the prices that they set.
    pub(super) fn sample<'s>(
        &mut self,
        sample: &'s mut [Sampled; SAMPLE],
    ) -> (&'s [Sampled], Prices) {
        let mut prices = Prices {
            now: self.clock,
            cold_wait: 0.0,
            lowest_level: 0,
            threshold: f32::INFINITY,
        };
        let mut len = 0;
        for (index, level) in self.levels.iter().enumerate() {
            let (first, room) = (len, SAMPLE - len);
            for turn in 0..room.min(level.len()) {
                self.random = (self.random.wrapping_mul(0x5851_f42d_4c95_7f2d)).wrapping_add(1);
                let random = (((self.random >> 32) * level.len() as u64) >> 32) as usize;
                let slot = level[if level.len() <= room { turn } else { random }];
                let block = &self.blocks[slot];
                if !block.is_immovable() {
                    let wait = block.history.expected_wait(self.clock);
                    sample[len] = Sampled { slot, wait };
                    len += 1;
                }
            }
            // Positive numbers are in the order of their bits.
            sample[first..len].sort_unstable_by_key(|it| Reverse(it.wait.to_bits()));
            if first == 0 && len > 0 {
                (prices.cold_wait, prices.lowest_level) = (self.cold_wait(&sample[..len]), index);
            }
        }
        (&sample[..len], prices)
    }

    /// The wait at which the cold share of a sorted sample ends.
    fn cold_wait(&self, sample: &[Sampled]) -> f32 {
        let size = |it: &Sampled| self.blocks[it.slot].size();
        let mut left = sample.iter().map(size).fold(0, usize::saturating_add) / COLD_SHARE;
        let last = sample.iter().find(|it| {
            left = left.saturating_sub(size(it));
            left == 0
        });
        last.map_or(0.0, |it| it.wait)
    }
}
