//! What purging a block costs, judged against a sample of the others.

use core::cmp::Reverse;

use super::{Block, State};
use crate::zone::Keep;

/// How many purgeable blocks are sampled.
const SAMPLE: usize = 64;
/// The sample's coldest bytes, one part in this many, are fit to be purged. The warmest of them sets
/// the unit of cost. The very coldest would not do: they are scraps that no request has had a use for.
const COLD_SHARE: usize = 20;

/// The cost of moving a byte.
const MOVE_COST: f32 = 0.06;
/// The bounds on the cost of purging a byte of the lowest level.
const COLDEST_COST: f32 = 0.25;
const HOTTEST_COST: f32 = 3.75;
/// It is more than the ratio of those, so a level counts for more than any heat.
const LEVEL_FACTOR: f32 = 16.0;
/// A block that costs more than this a byte is warm: it is worth trying to slide it instead.
const WARM_COST: f32 = 3.0;

/// What purging costs at this moment, and from what cost on a block is slid instead.
#[derive(Clone, Copy)]
pub(super) struct Prices {
    /// A byte with this expected wait costs one.
    cold_wait: f32,
    lowest_level: usize,
    threshold: f32,
}

impl Prices {
    #[inline]
    pub(super) fn moving(block: &Block) -> f32 {
        MOVE_COST * block.size() as f32
    }

    /// The least that it costs to purge this many bytes above the lowest level.
    pub(super) fn of_next_level(size: usize) -> f32 {
        size as f32 * LEVEL_FACTOR * COLDEST_COST
    }

    pub(super) fn up_to(self, threshold: f32) -> Self {
        Self { threshold, ..self }
    }

    /// Prices that purge all of the lowest level, and then only its colder blocks. The first make the
    /// shortest run, and so cut the others short.
    pub(super) fn within_level(self) -> [Self; 2] {
        [HOTTEST_COST, WARM_COST].map(|threshold| self.up_to(threshold))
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
struct Sampled {
    slot: u32,
    wait: f32,
}

/// Loose blocks from the lowest levels, the coldest of each first.
pub(super) struct Sample {
    blocks: [Sampled; SAMPLE],
    len: usize,
}

impl Sample {
    pub(super) fn coldest(&self) -> impl Iterator<Item = u32> + Clone {
        self.blocks[..self.len].iter().map(|it| it.slot)
    }
}

impl State<'_> {
    /// The cost of purging a block, if it is to be purged.
    #[inline]
    pub(super) fn purging(&self, prices: Prices, block: &Block) -> Option<f32> {
        if block.keep == Keep::Permanent {
            return None;
        }
        let heat = prices.cold_wait / self.policy.expected_wait(&block.history);
        let cost = (heat * heat * heat * heat).clamp(COLDEST_COST, HOTTEST_COST);
        let levels = prices.lowest_level..block.keep as usize;
        let cost = levels.fold(cost, |cost, _| cost * LEVEL_FACTOR);
        (cost <= prices.threshold).then_some(cost * block.size() as f32)
    }

    /// Draws a sample, lets the policy learn from it, and returns it with the prices that it sets.
    pub(super) fn sample(&mut self) -> (Sample, Prices) {
        let mut prices = Prices {
            cold_wait: 0.0,
            lowest_level: 0,
            threshold: f32::INFINITY,
        };
        let (mut blocks, mut len) = ([Sampled::default(); SAMPLE], 0);
        for index in 0..self.levels.len() {
            let (first, room, level) = (len, SAMPLE - len, &self.levels[index]);
            let count = level.end() as usize;
            for turn in 0..room.min(count) {
                self.random = (self.random.wrapping_mul(0x5851_f42d_4c95_7f2d)).wrapping_add(1);
                let random = ((self.random >> 32) * count as u64) >> 32;
                let slot = level[if count <= room {
                    turn as u32
                } else {
                    random as u32
                }];
                blocks[len].slot = slot;
                len += usize::from(!self.blocks[slot].is_immovable());
            }
            let (drawn, is_lowest) = (&mut blocks[first..len], first == 0 && len > 0);
            if is_lowest {
                let slots = drawn.iter().map(|it| it.slot);
                self.policy.learn(&mut self.blocks, slots, count);
            }
            for it in &mut *drawn {
                it.wait = self.policy.expected_wait(&self.blocks[it.slot].history);
            }
            // Positive numbers are in the order of their bits.
            drawn.sort_unstable_by_key(|it| Reverse(it.wait.to_bits()));
            if is_lowest {
                (prices.cold_wait, prices.lowest_level) = (self.cold_wait(drawn), index);
            }
        }
        (Sample { blocks, len }, prices)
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
