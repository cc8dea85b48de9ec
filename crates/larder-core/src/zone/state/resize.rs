//! Resizing a block.

use super::State;
use super::prices::{MOVE_COST, Prices};
use crate::spans::NodeId;
use crate::zone::{Event, ZoneError};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Below,
    Above,
}

impl State<'_> {
    /// The block is in memory, and loose.
    pub(in crate::zone) fn resize(&mut self, slot: u32, len: usize) -> Result<(), ZoneError> {
        self.spans.reserve(2).map_err(ZoneError::no_memory)?;
        let size = len.max(1) as u64;
        if self.reach(slot) < size {
            self.grow(slot, size, len)?;
        }
        let (node, address) = (self.blocks[slot].node, self.blocks[slot].address as u64);
        self.spans.free(node);
        self.spans.take_at(node, address, size, slot);
        self.amend(slot, |block| block.len = len);
        Ok(())
    }

    /// The size that a block could have where it is.
    fn reach(&self, slot: u32) -> u64 {
        let run = &self.spans[self.blocks[slot].node];
        let after = &self.spans[run.after];
        run.size + if after.is_used() { 0 } else { after.size }
    }

    /// Gives a block that reach, by moving it or by clearing the blocks around it.
    fn grow(&mut self, slot: u32, size: u64, len: usize) -> Result<(), ZoneError> {
        let align = self.blocks[slot].align();
        // No plan may purge or move the block itself.
        self.set_locked(slot, true);
        let plan = self.plan(size, align);
        self.set_locked(slot, false);
        let free_of_charge = plan.filter(|plan| plan.cost == 0.0);

        let prices = self.prices();
        let choices = prices.by_level().into_iter().chain([prices.up_to(0.0)]);
        let in_place = choices.filter_map(|prices| {
            let (reach, cost, moves) = self.reach_by_clearing(slot, size, prices);
            (reach >= size).then_some((prices, cost, moves))
        });
        let in_place = in_place.min_by(|a, b| a.1.total_cmp(&b.1));
        let plan = plan.filter(|plan| in_place.is_none_or(|(_, cost, _)| plan.cost < cost));
        if let Some(plan) = free_of_charge.or(plan) {
            let hole = self.carry_out(plan, size, align)?;
            let (old, old_size) = (self.blocks[slot].node, self.blocks[slot].size() as u64);
            self.spans.take(hole, old_size, align, slot);
            self.release_run(old);
            self.follow(slot, hole);
            return Ok(());
        }
        let Some((prices, _, moves)) = in_place else {
            return Err(self.refuse(len, align as usize));
        };
        self.spans
            .reserve(moves + 2)
            .map_err(ZoneError::no_memory)?;
        self.totals.overflows += 1;
        self.tell(Event::BeforeCompaction);
        self.clear_around(slot, size, prices);
        self.tell(Event::AfterCompaction);
        Ok(())
    }

    fn step(&self, node: NodeId, side: Side) -> NodeId {
        match side {
            Side::Below => self.spans[node].before,
            Side::Above => self.spans[node].after,
        }
    }

    /// The nearest immovable run on one side of a block, or the first that is past `wanted` bytes
    /// that could be cleared.
    fn wall(&self, slot: u32, side: Side, wanted: u64, prices: Prices) -> NodeId {
        let (mut node, mut gained) = (self.step(self.blocks[slot].node, side), 0i128);
        loop {
            let run = &self.spans[node];
            match self.block_in(node) {
                None if !run.is_used() => gained += i128::from(run.size),
                Some((_, block)) if !block.is_immovable() && gained < wanted.into() => {
                    gained += match prices.purging(block) {
                        Some(_) => i128::from(run.size),
                        None => 1 - i128::from(block.align()),
                    }
                }
                _ => return node,
            }
            node = self.step(node, side);
        }
    }

    /// The runs that bound what is cleared for a block to grow. Those above it are enough if they can be.
    fn walls(&self, slot: u32, size: u64, prices: Prices) -> [NodeId; 2] {
        let block = &self.blocks[slot];
        let above = self.wall(slot, Side::Above, size - block.size() as u64, prices);
        let (top, ..) = self.clearing(slot, above, Side::Below, prices);
        match size.checked_sub(top - block.address as u64) {
            None | Some(0) => [block.node, above],
            Some(short) => {
                let wanted = short.saturating_add(block.align() - 1);
                [self.wall(slot, Side::Below, wanted, prices), above]
            }
        }
    }

    /// Works from a wall towards a block, purging or sliding each block towards the wall. Returns
    /// where that would leave the edge of the free space, its cost and its moves.
    fn clearing(
        &self,
        slot: u32,
        wall: NodeId,
        towards: Side,
        prices: Prices,
    ) -> (u64, f32, usize) {
        let (mut node, mut cost, mut moves) = (self.step(wall, towards), 0.0, 0);
        let mut edge = match towards {
            Side::Above => self.spans[node].offset,
            Side::Below => self.spans[node].end(),
        };
        while node != self.blocks[slot].node {
            if let Some((_, block)) = self.block_in(node) {
                let size = block.size() as u64;
                if let Some(purging) = prices.purging(block) {
                    cost += purging;
                } else {
                    edge = match towards {
                        Side::Above => edge.next_multiple_of(block.align()) + size,
                        Side::Below => (edge - size) & !(block.align() - 1),
                    };
                    cost += MOVE_COST * size as f32;
                    moves += 1;
                }
            }
            node = self.step(node, towards);
        }
        (edge, cost, moves)
    }

    /// What [`Self::clear_around`] would give a block, what it would cost, and its moves.
    fn reach_by_clearing(&self, slot: u32, size: u64, prices: Prices) -> (u64, f32, usize) {
        let (block, [below, above]) = (&self.blocks[slot], self.walls(slot, size, prices));
        let (top, cost, moves) = self.clearing(slot, above, Side::Below, prices);
        if below == block.node {
            return (top - block.address as u64, cost, moves);
        }
        let (bottom, more_cost, more_moves) = self.clearing(slot, below, Side::Above, prices);
        let own_cost = MOVE_COST * block.size() as f32;
        let reach = top - bottom.next_multiple_of(block.align());
        (reach, cost + more_cost + own_cost, moves + more_moves + 1)
    }

    fn clear_around(&mut self, slot: u32, size: u64, prices: Prices) {
        let (own, [below, above]) = (self.blocks[slot].node, self.walls(slot, size, prices));
        self.clear(own, above, Side::Below, prices);
        if below != own {
            self.clear(own, below, Side::Above, prices);
            self.slide(slot, self.lowest_place(slot));
        }
    }

    /// Does what [`Self::clearing`] works out.
    fn clear(&mut self, own: NodeId, wall: NodeId, towards: Side, prices: Prices) {
        let mut node = self.step(wall, towards);
        while node != own {
            match self.block_in(node) {
                Some((slot, block)) if prices.purging(block).is_some() => _ = self.purge(slot),
                Some((slot, _)) if towards == Side::Above => {
                    self.slide(slot, self.lowest_place(slot))
                }
                Some((slot, _)) => self.slide(slot, self.highest_place(slot)),
                None => {}
            }
            node = self.step(node, towards);
        }
    }
}
