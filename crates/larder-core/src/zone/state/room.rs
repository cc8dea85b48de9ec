//! Making room: finding the cheapest run of blocks to purge or slide, and then doing so.
//!
//! Runs are tried from a sample of the purgeable blocks and from the largest holes, so the work does
//! not grow with the zone. Only if none of them will do is every stretch searched.

use super::{Block, Clock, State};
use crate::spans::NodeId;
use crate::zone::{Event, Keep, ZoneError};

/// How many purgeable blocks are tried as the start of a run.
const SAMPLE: usize = 96;
/// How many of the largest holes are.
const HOLES: usize = 16;
/// No further run is tried once this many blocks have been looked at.
const EFFORT: usize = 4096;

/// The cost of moving a byte.
pub(super) const MOVE_COST: f32 = 0.2;
/// The cost of purging a byte of the coldest block. For a hot one it is up to one more.
const PURGE_COST: f32 = 0.25;
const LEVEL_FACTOR: f32 = 16.0;
/// Each run is tried with each of these: blocks that cost more a byte to purge are slid instead.
const THRESHOLDS: [f32; 2] = [PURGE_COST + 0.4, PURGE_COST + 1.0];

/// What purging costs at this moment, and from what cost on a block is slid instead.
#[derive(Clone, Copy)]
pub(super) struct Prices {
    now: Clock,
    longest_wait: f32,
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
        let coldness = (block.history.expected_wait(self.now) / self.longest_wait).min(1.0);
        let levels = self.lowest_level..block.keep as usize;
        let cost = levels.fold(PURGE_COST + 1.0 - coldness, |cost, _| cost * LEVEL_FACTOR);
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
        .map(|factor| self.up_to(THRESHOLDS[1] * factor))
    }
}

/// Purging or sliding down each block from `start` on makes room.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    start: NodeId,
    prices: Prices,
    pub(super) cost: f32,
    moves: usize,
}

struct Search {
    size: u64,
    align: u64,
    best: Option<Plan>,
    effort: usize,
}

impl State<'_> {
    /// A free run that holds a request, with spare nodes to take it, unless there can be none.
    #[inline]
    pub(super) fn make_room(&mut self, size: u64, align: u64) -> Result<Option<NodeId>, ZoneError> {
        self.spans.reserve(2).map_err(ZoneError::no_memory)?;
        if let Some(hole) = self.spans.find(size, align) {
            return Ok(Some(hole));
        }
        (self
            .plan(size, align)
            .map(|plan| self.carry_out(plan, size, align)))
        .transpose()
    }

    /// Changes nothing but the state of the sampler.
    #[inline(never)]
    pub(super) fn plan(&mut self, size: u64, align: u64) -> Option<Plan> {
        let census = self.census(0, 1);
        if size > (census.free + census.purgeable) as u64 {
            return None;
        }
        let mut sample = [0; SAMPLE];
        let (sample, prices) = self.sample(&mut sample);
        let mut search = Search {
            size,
            align,
            best: None,
            effort: 0,
        };
        let blocks = sample.iter().map(|&slot| self.blocks[slot].node);
        for start in self.spans.largest_free_runs().take(HOLES).chain(blocks) {
            for threshold in THRESHOLDS {
                self.try_run(&mut search, start, prices.up_to(threshold));
            }
            if search.effort > EFFORT {
                break;
            }
        }
        if search
            .best
            .is_none_or(|plan| plan.cost > size as f32 * LEVEL_FACTOR * PURGE_COST)
        {
            // A dearer level may be cheaper than so much sliding.
            for &slot in sample.iter().take(HOLES) {
                self.try_run(
                    &mut search,
                    self.blocks[slot].node,
                    prices.up_to(f32::INFINITY),
                );
            }
        }
        if search.best.is_none() {
            self.search_everywhere(&mut search, prices);
        }
        search.best
    }

    pub(super) fn prices(&mut self) -> Prices {
        self.sample(&mut [0; SAMPLE]).1
    }

    /// Loose blocks from the lowest levels, the coldest first, and the prices that they set.
    fn sample<'s>(&mut self, sample: &'s mut [u32; SAMPLE]) -> (&'s [u32], Prices) {
        let mut prices = Prices {
            now: self.clock,
            longest_wait: 0.0,
            lowest_level: 0,
            threshold: f32::INFINITY,
        };
        let mut len = 0;
        for (index, level) in self.levels.iter().enumerate() {
            let (room, is_lowest) = (SAMPLE - len, len == 0);
            for turn in 0..room.min(level.len()) {
                self.random = (self.random.wrapping_mul(0x5851_f42d_4c95_7f2d)).wrapping_add(1);
                let random = (((self.random >> 32) * level.len() as u64) >> 32) as usize;
                let slot = level[if level.len() <= room { turn } else { random }];
                let block = &self.blocks[slot];
                if block.is_immovable() {
                    continue;
                }
                sample[len] = slot;
                let wait = block.history.expected_wait(self.clock);
                if is_lowest && wait > prices.longest_wait {
                    (prices.longest_wait, prices.lowest_level) = (wait, index);
                    sample.swap(0, len);
                }
                len += 1;
            }
        }
        (&sample[..len], prices)
    }

    /// Tries each stretch between immovable blocks from its start, which finds room if there is any.
    #[cold]
    fn search_everywhere(&self, search: &mut Search, prices: Prices) {
        let mut starts_stretch = true;
        for (node, _) in self.spans.runs(self.edge) {
            if starts_stretch {
                for prices in prices.by_level() {
                    self.try_run(search, node, prices);
                }
            }
            starts_stretch = self
                .block_in(node)
                .is_some_and(|(_, block)| block.is_immovable());
        }
    }

    /// Works out what it costs to make room from a run on, and keeps that plan if it is the best yet.
    fn try_run(&self, search: &mut Search, start: NodeId, prices: Prices) {
        let before = self.spans[start].before;
        let start = if self.spans[before].is_used() {
            start
        } else {
            before
        };
        let mut plan = Plan {
            start,
            prices,
            cost: 0.0,
            moves: 0,
        };
        // All from here to the end of `node` would be free.
        let (mut free_from, mut node) = (self.spans[start].offset, start);
        while search.best.is_none_or(|best| plan.cost < best.cost) {
            let run = &self.spans[node];
            search.effort += 1;
            if run.is_used() {
                let Some((_, block)) = self.block_in(node).filter(|it| !it.1.is_immovable()) else {
                    return;
                };
                if let Some(cost) = prices.purging(block) {
                    plan.cost += cost;
                } else {
                    let to = free_from.next_multiple_of(block.align());
                    if to == run.offset {
                        // Nothing before it helps.
                        (plan.start, plan.cost, plan.moves) = (run.after, 0.0, 0);
                    } else {
                        plan.cost += MOVE_COST * run.size as f32;
                        plan.moves += 1;
                    }
                    free_from = to + run.size;
                }
            }
            let padding = free_from.wrapping_neg() & (search.align - 1);
            if (run.end() - free_from).checked_sub(search.size) >= Some(padding) {
                search.best = search
                    .best
                    .filter(|best| best.cost <= plan.cost)
                    .or(Some(plan));
                return;
            }
            node = run.after;
        }
    }

    /// Returns the free run that holds the request, with spare nodes to take it.
    pub(super) fn carry_out(
        &mut self,
        plan: Plan,
        size: u64,
        align: u64,
    ) -> Result<NodeId, ZoneError> {
        (self.spans.reserve(plan.moves + 2)).map_err(ZoneError::no_memory)?;
        self.totals.overflows += u64::from(plan.cost > 0.0);
        if plan.moves > 0 {
            self.tell(Event::BeforeCompaction);
        }
        let mut node = plan.start;
        while self.spans[node].is_used() || !self.spans[node].can_hold(size, align) {
            node = match self.block_in(node) {
                None => self.spans[node].after,
                Some((slot, block)) if plan.prices.purging(block).is_some() => self.purge(slot),
                Some((slot, _)) => {
                    self.slide(slot, self.lowest_place(slot));
                    self.spans[node].after
                }
            };
        }
        if plan.moves > 0 {
            self.tell(Event::AfterCompaction);
        }
        Ok(node)
    }
}
