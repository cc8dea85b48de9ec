//! Resizing a block.

use super::State;
use super::prices::Prices;
use crate::zone::{Event, ZoneError};

/// How many blocks on each side are looked at first. That doubles for as long as it may pay.
const FIRST_REACH: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Below,
    Above,
}

/// Purging the blocks between two bounds, or sliding them outwards, lets a block grow.
#[derive(Clone, Copy)]
struct Clearing {
    /// None if the blocks above are enough.
    below: Option<u32>,
    above: u32,
    prices: Prices,
    cost: f32,
}

impl State<'_> {
    /// The block is in memory, and loose.
    pub(in crate::zone) fn resize(&mut self, slot: u32, len: usize) -> Result<(), ZoneError> {
        let block = &self.blocks[slot];
        if self.blocks[block.after].address - block.address < len {
            self.grow(slot, len)?;
        }
        let block = &self.blocks[slot];
        let (old, new) = ((block.address, block.len), (block.address, len));
        self.memory.enter(old, new);
        self.memory.leave(old, new);
        self.amend(slot, |block| block.len = len);
        let (end, after) = (self.blocks[slot].end(), self.blocks[slot].after);
        self.set_hole(after, self.blocks[after].address - end);
        Ok(())
    }

    /// Makes room after a block, by moving it or by clearing the blocks around it.
    fn grow(&mut self, slot: u32, size: usize) -> Result<(), ZoneError> {
        let align = self.blocks[slot].align();
        if let Some(hole) = self.find_hole(size, align) {
            self.relocate(slot, hole);
            return Ok(());
        }
        // No plan may purge or move the block itself.
        self.set_locked(slot, true);
        let plan = self.plan(size, align);
        self.set_locked(slot, false);
        let most_reach = match plan {
            Some(plan) => plan.blocks,
            None if self.can_grow_in_order(slot, size) => self.residents,
            None => return Err(self.refuse(size, align)),
        };
        // Another sample could change the policy, on which the plan rests.
        let prices = plan.map_or_else(|| self.sample().1, |plan| plan.prices);
        let mut reach = FIRST_REACH;
        let in_place = loop {
            let choices = prices.by_level().into_iter().chain([prices.up_to(0.0)]);
            let clearings = choices.filter_map(|prices| self.clearing(slot, size, prices, reach));
            let cheapest = clearings.min_by(|a, b| a.cost.total_cmp(&b.cost));
            if cheapest.is_some() || reach >= most_reach {
                break cheapest;
            }
            reach = reach.saturating_mul(2);
        };
        match (plan, in_place) {
            (Some(plan), _) if in_place.is_none_or(|it| plan.cost <= it.cost) => {
                let hole = self.carry_out(plan, size, align);
                self.relocate(slot, hole);
            }
            (_, Some(clearing)) => self.clear_around(slot, clearing),
            _ => return Err(self.refuse(size, align)),
        }
        Ok(())
    }

    fn neighbour(&self, slot: u32, side: Side) -> u32 {
        match side {
            Side::Below => self.blocks[slot].before,
            Side::Above => self.blocks[slot].after,
        }
    }

    /// The nearest block on one side that is immovable, or out of reach, or past `wanted` bytes that
    /// could be cleared.
    fn bound(&self, own: u32, side: Side, wanted: usize, prices: Prices, reach: usize) -> u32 {
        let (mut inner, mut gained) = (own, 0i128);
        for _ in 0..reach {
            let slot = self.neighbour(inner, side);
            let block = &self.blocks[slot];
            gained += self.blocks[if side == Side::Above { slot } else { inner }].hole as i128;
            if block.is_immovable() || gained >= wanted as i128 {
                break;
            }
            gained += match self.purging(prices, block) {
                Some(_) => block.size() as i128,
                None => 1 - block.align() as i128,
            };
            inner = slot;
        }
        self.neighbour(inner, side)
    }

    /// Works from a bound towards a block, purging or sliding each block towards the bound. Returns
    /// where that would leave the edge of the free space, and its cost.
    fn edge_after(&self, own: u32, bound: u32, towards: Side, prices: Prices) -> (usize, f32) {
        let (mut slot, mut cost) = (self.neighbour(bound, towards), 0.0);
        let mut edge = match towards {
            Side::Above => self.blocks[slot].hole_start(),
            Side::Below => self.blocks[bound].address,
        };
        while slot != own {
            let block = &self.blocks[slot];
            cost += self.purging(prices, block).unwrap_or_else(|| {
                edge = match towards {
                    Side::Above => edge.next_multiple_of(block.align()) + block.size(),
                    Side::Below => (edge - block.size()) & !(block.align() - 1),
                };
                Prices::moving(block)
            });
            slot = self.neighbour(slot, towards);
        }
        (edge, cost)
    }

    /// How a block could get a size where it is, if it can within `reach` blocks on each side.
    fn clearing(&self, slot: u32, size: usize, prices: Prices, reach: usize) -> Option<Clearing> {
        let block = &self.blocks[slot];
        let above = self.bound(slot, Side::Above, size - block.size(), prices, reach);
        let (top, mut cost) = self.edge_after(slot, above, Side::Below, prices);
        let mut below = None;
        if top - block.address < size {
            let wanted = (size - (top - block.address)).saturating_add(block.align() - 1);
            let bound = *below.insert(self.bound(slot, Side::Below, wanted, prices, reach));
            let (bottom, more) = self.edge_after(slot, bound, Side::Above, prices);
            if top - bottom.next_multiple_of(block.align()) < size {
                return None;
            }
            cost += more + Prices::moving(block);
        }
        Some(Clearing {
            below,
            above,
            prices,
            cost,
        })
    }

    fn clear_around(&mut self, slot: u32, clearing: Clearing) {
        self.totals.overflows += 1;
        self.tell(Event::BeforeCompaction);
        self.clear(slot, clearing.above, Side::Below, clearing.prices);
        if let Some(below) = clearing.below {
            self.clear(slot, below, Side::Above, clearing.prices);
            self.slide(slot, self.lowest_place(slot));
        }
        self.tell(Event::AfterCompaction);
    }

    /// Does what [`Self::edge_after`] works out.
    fn clear(&mut self, own: u32, bound: u32, towards: Side, prices: Prices) {
        let mut slot = self.neighbour(bound, towards);
        while slot != own {
            let next = self.neighbour(slot, towards);
            match self.purging(prices, &self.blocks[slot]) {
                Some(_) => _ = self.purge(slot),
                None if towards == Side::Above => self.slide(slot, self.lowest_place(slot)),
                None => self.slide(slot, self.highest_place(slot)),
            }
            slot = next;
        }
    }
}
