//! Making room: finding the cheapest run of blocks to purge or slide, and then doing so.
//!
//! Runs are tried around the coldest of a sample of blocks and around the largest holes, so the work
//! does not grow with the zone. Only if none of them will do is every stretch searched.

use super::State;
use super::prices::{COLDEST_COST, HOTTEST_COST, LEVEL_FACTOR, MOVE_COST, Prices, SAMPLE, Sampled};
use crate::spans::NodeId;
use crate::zone::{Event, ZoneError};

/// How many of the sampled blocks have runs tried around them.
const BLOCKS: usize = 12;
/// How many of the largest holes do.
const HOLES: usize = 8;
/// The best plan so far is settled for once this many blocks have been looked at.
const EFFORT: usize = 4096;

/// Each run is tried with each of these: blocks that cost more a byte to purge are slid instead.
/// The first ends soonest, and so cuts the others short.
const THRESHOLDS: [f32; 2] = [HOTTEST_COST, 1.6];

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
    effort_left: usize,
}

impl Search {
    /// Counts a step along a run that has cost this much, and says whether it is worth taking.
    #[inline(always)]
    fn goes_on(&mut self, cost: f32) -> bool {
        self.effort_left = self.effort_left.saturating_sub(1);
        (self.best).is_none_or(|best| cost < best.cost && self.effort_left > 0)
    }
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
        let mut sample = [Sampled::default(); SAMPLE];
        let (sample, prices) = self.sample(&mut sample);
        let mut search = Search {
            size,
            align,
            best: None,
            effort_left: EFFORT,
        };
        let coldest = (sample.iter().take(BLOCKS)).map(|it| self.blocks[it.slot].node);
        let holes = self.spans.largest_free_runs().take(HOLES);
        for node in coldest.clone().chain(holes) {
            for threshold in THRESHOLDS {
                self.try_around(&mut search, node, prices.up_to(threshold));
            }
            if search.effort_left == 0 {
                break;
            }
        }
        // A dearer level may be cheaper than so much sliding.
        let dearer_level = size as f32 * LEVEL_FACTOR * COLDEST_COST;
        if search.best.is_none_or(|plan| plan.cost > dearer_level) {
            search.effort_left = EFFORT;
            for node in coldest {
                self.try_run(&mut search, node, prices.up_to(f32::INFINITY));
            }
        }
        if search.best.is_none() {
            search.effort_left = usize::MAX;
            self.search_everywhere(&mut search, prices);
        }
        search.best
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

    /// Tries the run that starts with a block or a hole, and the one that ends with it.
    fn try_around(&self, search: &mut Search, node: NodeId, prices: Prices) {
        self.try_run(search, node, prices);
        if let Some(start) = self.start_before(search, node, prices) {
            self.try_run(search, start, prices);
        }
    }

    /// Where a run would have to start in order to end here, unless that is no use.
    fn start_before(&self, search: &mut Search, end: NodeId, prices: Prices) -> Option<NodeId> {
        let after = self.spans[end].after;
        let mut node = if self.spans[after].is_used() {
            end
        } else {
            after
        };
        let (mut wanted, mut cost) = (search.size.saturating_add(search.align - 1), 0.0);
        while search.goes_on(cost) {
            let run = &self.spans[node];
            let purging = match self.block_in(node) {
                None if !run.is_used() => Some(0.0),
                Some((_, block)) if !block.is_immovable() => prices.purging(block),
                _ => return None,
            };
            cost += purging.unwrap_or(MOVE_COST * run.size as f32);
            wanted = wanted.saturating_sub(purging.map_or(0, |_| run.size));
            if wanted == 0 {
                return Some(node);
            }
            node = run.before;
        }
        None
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
        while search.goes_on(plan.cost) {
            let run = &self.spans[node];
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
