//! Making room: finding the cheapest run of blocks to purge or slide, and then doing so.
//!
//! Runs are tried around the coldest of a sample of blocks and around the largest holes, with a fixed
//! effort. If none of them will do, the tree of obstacles names a place that will, or proves that
//! there is none. So the work grows with the run that is cleared, and not with the zone.

use super::holes::fits;
use super::prices::Prices;
use super::{EDGE, State};
use crate::zone::Event;

/// How many of the sampled blocks have runs tried around them.
const BLOCKS: usize = 12;
/// How many of the largest holes do.
const HOLES: usize = 8;
/// How many blocks a round of the search may look at.
const EFFORT: usize = 1536;

/// Purging or sliding down each block from `start` on makes room.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    start: u32,
    pub(super) prices: Prices,
    pub(super) cost: f32,
    pub(super) blocks: usize,
    moves: usize,
}

struct Search {
    size: usize,
    align: usize,
    best: Option<Plan>,
    effort_left: usize,
}

impl Search {
    /// Counts a step along a run that has cost this much, and says whether it is worth taking.
    #[inline(always)]
    fn goes_on(&mut self, cost: f32) -> bool {
        self.effort_left = self.effort_left.saturating_sub(1);
        self.effort_left > 0 && self.best.is_none_or(|best| cost < best.cost)
    }
}

impl State<'_> {
    /// A block before which there is a hole for a request, unless there can be none.
    #[inline]
    pub(super) fn make_room(&mut self, size: usize, align: usize) -> Option<u32> {
        self.find_hole(size, align).or_else(|| {
            let plan = self.plan(size, align)?;
            Some(self.carry_out(plan, size, align))
        })
    }

    /// Purges and moves nothing.
    #[inline(never)]
    pub(super) fn plan(&mut self, size: usize, align: usize) -> Option<Plan> {
        let census = self.census(0, 1);
        if size > census.free + census.purgeable {
            return None;
        }
        let (sample, prices) = self.sample();
        let mut search = Search {
            size,
            align,
            best: None,
            effort_left: EFFORT,
        };
        let coldest = sample.coldest().take(BLOCKS);
        for slot in coldest.clone().chain(self.largest_holes().take(HOLES)) {
            for prices in prices.within_level() {
                self.try_around(&mut search, slot, prices);
            }
        }
        // A dearer level may be cheaper than so much sliding.
        if (search.best).is_none_or(|plan| plan.cost > Prices::of_next_level(size)) {
            search.effort_left = EFFORT / 2;
            for slot in coldest.clone() {
                self.try_run(&mut search, slot, prices.up_to(f32::INFINITY));
            }
        }
        if search.best.is_none() {
            let first = self.blocks[EDGE].after;
            let mut starts = coldest.take(1).chain([first]);
            let end = starts.find_map(|start| self.room_from(start, size, align))?;
            self.try_until(&mut search, end, prices);
        }
        search.best
    }

    /// Plans for a place where there is sure to be room, sparing the dearer levels if a run not much
    /// longer allows that.
    #[cold]
    fn try_until(&self, search: &mut Search, end: u32, prices: Prices) {
        let [cheaper @ .., all] = prices.by_level();
        search.effort_left = usize::MAX;
        let Some(start) = self.start_before(search, end, all) else {
            return;
        };
        self.try_run(search, start, all);
        let steps = usize::MAX - search.effort_left;
        for prices in cheaper {
            search.effort_left = EFFORT / 4 + steps;
            self.try_run(search, start, prices);
        }
    }

    /// Tries the run that starts with a block or its hole, and the one that ends with them.
    fn try_around(&self, search: &mut Search, slot: u32, prices: Prices) {
        self.try_run(search, slot, prices);
        let block = &self.blocks[slot];
        let is_purged = !block.is_immovable() && self.purging(prices, block).is_some();
        let end = if is_purged { block.after } else { slot };
        if let Some(start) = self
            .start_before(search, end, prices)
            .filter(|&it| it != slot)
        {
            self.try_run(search, start, prices);
        }
    }

    /// Where a run would have to start in order to make room just before `end`, unless that is no use.
    fn start_before(&self, search: &mut Search, end: u32, prices: Prices) -> Option<u32> {
        let (mut slot, mut block, mut cost) = (end, &self.blocks[end], 0.0);
        // All that stays would have to end by here.
        let mut limit = block.address.checked_sub(search.size)? & !(search.align - 1);
        while limit < block.hole_start() {
            (slot, block) = (block.before, &self.blocks[block.before]);
            if block.is_immovable() || !search.goes_on(cost) {
                return None;
            }
            cost += match self.purging(prices, block) {
                Some(cost) => cost,
                None => {
                    limit = limit.checked_sub(block.size())? & !(block.align() - 1);
                    Prices::moving(block)
                }
            };
        }
        Some(slot)
    }

    /// Works out what it costs to make room from the hole before a block on, and keeps that plan if it
    /// is the best yet.
    fn try_run(&self, search: &mut Search, start: u32, prices: Prices) {
        let from = |start| Plan {
            start,
            prices,
            cost: 0.0,
            blocks: 0,
            moves: 0,
        };
        let (mut plan, mut block) = (from(start), &self.blocks[start]);
        // All from here to `block` would be free.
        let mut free_from = block.hole_start();
        while !fits(free_from, block.address, search.size, search.align) {
            if block.is_immovable() || !search.goes_on(plan.cost) {
                return;
            }
            plan.blocks += 1;
            if let Some(cost) = self.purging(prices, block) {
                plan.cost += cost;
            } else {
                let to = free_from.next_multiple_of(block.align());
                if to == block.address {
                    // Nothing before it helps.
                    plan = from(block.after);
                } else {
                    plan.cost += Prices::moving(block);
                    plan.moves += 1;
                }
                free_from = to + block.size();
            }
            block = &self.blocks[block.after];
        }
        if search.best.is_none_or(|best| plan.cost < best.cost) {
            search.best = Some(plan);
        }
    }

    /// Returns the block before which the hole for the request lies.
    pub(super) fn carry_out(&mut self, plan: Plan, size: usize, align: usize) -> u32 {
        self.totals.overflows += u64::from(plan.blocks > 0);
        if plan.moves > 0 {
            self.tell(Event::BeforeCompaction);
        }
        let mut slot = plan.start;
        while !self.hole_holds(slot, size, align) {
            slot = if self.purging(plan.prices, &self.blocks[slot]).is_some() {
                self.purge(slot)
            } else {
                self.slide(slot, self.lowest_place(slot));
                self.blocks[slot].after
            };
        }
        if plan.moves > 0 {
            self.tell(Event::AfterCompaction);
        }
        slot
    }
}
