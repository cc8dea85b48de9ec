//! Choosing moves that empty whole chunks.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::mem;

use super::chunks::Chunks;
use super::moves::{Fate, Move, Step};
use super::{MOVABLE, NO_OWNER, Outcome, Place, RangeAllocator};
use crate::range::spans::{NodeId, Taken};
use crate::range::store::NoMemory;
use crate::range::{Backend, RangeError};

/// How many ranges a plan may visit in chunks that it then cannot empty, before it gives up.
const BASE_PATIENCE: u64 = 1024;
/// It may visit one more for each so many bytes of its budget.
const BYTES_PER_VISIT: u64 = 4096;
/// What a chunk counts as when it is passed for its largest allocation alone.
const GLANCE: u64 = 4;
/// How many tight gaps are tried for an allocation.
const TRIES: usize = 64;

/// What a plan may still spend.
struct Allowance {
    /// All that it was given, which no allocation of a source may exceed.
    budget: u64,
    bytes: u64,
    patience: u64,
    may_restart: bool,
}

impl<B: Backend> RangeAllocator<B> {
    /// Plans up to `budget` bytes of moves out of the emptiest chunks, into the free runs of others.
    /// A chunk is begun only if all that it holds can go; if the budget runs out in it, the next plan
    /// goes on there.
    ///
    /// The work depends on the budget and on what a chunk holds, not on the number of chunks. So a
    /// plan tries only some of the chunks that cannot be emptied, and leaves the rest to the next.
    /// The list is empty if it finds nothing to move. With a budget of `u64::MAX` it tries them all.
    ///
    /// The caller copies each range, and then commits or cancels. Until then every allocation keeps
    /// its old address, and allocating and freeing go on as usual, but not into those chunks.
    pub fn plan_moves(&mut self, budget: u64) -> Outcome<Vec<Move<B::Pointer>>, B> {
        if !self.plan.steps.is_empty() {
            return Err(self.misuse(RangeError::MovesPending));
        }
        let mut moves = Vec::new();
        let planned = self.plan_tiers(budget).and_then(|()| {
            self.deferred.try_reserve(self.plan.leftovers())?;
            Ok(moves.try_reserve_exact(self.plan.steps.len())?)
        });
        if planned.is_err() {
            self.cancel_moves();
            return Err(RangeError::OutOfMemory);
        }
        self.peak = self.peak.max(self.used);
        moves.extend(self.plan.steps.iter().map(|step| Move {
            handle: self.handle(step.from),
            from: self.pointer_to(step.from),
            to: self.pointer_to(step.to),
            size: self.size_at(step.from),
        }));
        Ok(moves)
    }

    fn plan_tiers(&mut self, budget: u64) -> Result<(), NoMemory> {
        let mut bytes = budget;
        for tier in 0..self.tiers.len() {
            let mut left = Allowance {
                budget,
                bytes,
                patience: BASE_PATIENCE + budget / BYTES_PER_VISIT,
                may_restart: true,
            };
            let mut queue = VecDeque::new();
            let planned = self.plan_tier(tier, &mut queue, &mut left);
            (queue.into_iter()).for_each(|index| self.tiers[tier].dismiss(index));
            planned?;
            bytes = left.bytes;
        }
        Ok(())
    }

    /// `queue` holds the next sources. They are closed already, since moving into one would spoil it.
    fn plan_tier(
        &mut self,
        tier: usize,
        queue: &mut VecDeque<u32>,
        left: &mut Allowance,
    ) -> Result<(), NoMemory> {
        let chunks = &self.tiers[tier];
        // Emptying a chunk takes its whole size from the free bytes of those that are in use.
        let mut affordable = chunks.in_use - chunks.used.div_ceil(chunks.span) as usize;
        let mut queued_bytes = 0;
        while affordable > 0 && left.bytes > 0 {
            let chunks = &mut self.tiers[tier];
            while queue.len() < affordable
                && queued_bytes < left.bytes
                && let Some(index) = chunks.next_source(left)
            {
                queue.try_reserve(1)?;
                queue.push_back(index);
                queued_bytes += chunks.chunks[index].used;
                chunks.set_open(index, false);
                chunks.hold(index);
            }
            let Some(&index) = queue.front() else {
                break;
            };
            queued_bytes -= chunks.chunks[index].used;
            if self.evacuate(tier, index, left)? {
                affordable -= 1;
            } else {
                self.tiers[tier].dismiss(index);
            }
            queue.pop_front();
        }
        Ok(())
    }

    /// If all of a source's allocations find a place, plans the moves that fit the budget. Says
    /// whether any did.
    fn evacuate(
        &mut self,
        tier: usize,
        index: u32,
        left: &mut Allowance,
    ) -> Result<bool, NoMemory> {
        let chunks = &mut self.tiers[tier];
        let residents = chunks.residents(index)?;
        self.plan.steps.try_reserve(residents.len())?;
        self.plan.sources.try_reserve(1)?;
        let is_small = chunks.chunks[index].largest.0 <= left.budget;
        let targets = is_small
            .then(|| chunks.targets_for(&residents))
            .transpose()?;
        let Some(targets) = targets.flatten() else {
            left.patience = left
                .patience
                .saturating_sub(GLANCE + residents.len() as u64);
            chunks.pass(index, left.budget);
            return Ok(false);
        };
        let planned = self.plan.steps.len();
        let mut is_partial = false;
        for (&(size, node), target) in residents.iter().zip(targets) {
            if size > left.bytes {
                is_partial = true;
                chunks.spans.release(target.id);
                continue;
            }
            left.bytes -= size;
            self.used += size;
            chunks.count_target(target, node, size);
            chunks.spans.set_tag(node, self.plan.steps.len() as u32);
            self.plan.steps.push(Step {
                from: Place::new(tier, node),
                to: Place::new(tier, target.id),
                fate: Fate::Moves,
            });
        }
        if is_partial {
            // One unfinished chunk is enough.
            left.bytes = 0;
        }
        let is_begun = self.plan.steps.len() > planned;
        if is_begun {
            chunks.begin(index);
            (self.plan.sources).push(Place::new(tier, chunks.chunks[index].head));
        }
        Ok(is_begun)
    }
}

impl<B: Backend> Chunks<B> {
    /// The next chunk that its largest allocation does not rule out. A plan may start one new sweep.
    fn next_source(&mut self, left: &mut Allowance) -> Option<u32> {
        while left.patience > 0 {
            if self.next_in_sweep().is_none() && mem::take(&mut left.may_restart) {
                self.ranking.restart(left.budget);
            }
            let index = self.next_in_sweep()?;
            let node = &self.spans[self.chunks[index].largest.1];
            let is_there = node.tag() == MOVABLE && self.locate(node.offset()).0 == index;
            let has_room = || self.spans.may_hold(node.size());
            if !is_there || node.size() <= left.budget && has_room() {
                return Some(index);
            }
            left.patience = left.patience.saturating_sub(GLANCE);
            self.pass(index, left.budget);
        }
        None
    }

    /// Opens a chunk that is not to be a source after all.
    fn dismiss(&mut self, index: u32) {
        self.set_open(index, true);
        self.let_go(index);
    }

    /// The sizes and nodes of a chunk's allocations, the largest first.
    fn residents(&mut self, index: u32) -> Result<Vec<(u64, NodeId)>, NoMemory> {
        let (chunk, mut residents) = (&mut self.chunks[index], Vec::new());
        for node in self.spans.ranges(chunk.head) {
            residents.try_reserve(1)?;
            residents.push((node.size(), node.id()));
        }
        residents.sort_unstable_by_key(|&(size, node)| (Reverse(size), node));
        chunk.largest = residents.first().copied().unwrap_or((0, chunk.head));
        Ok(residents)
    }

    /// Takes a range for each allocation, or else for none. The chunks do not count them yet.
    fn targets_for(&mut self, residents: &[(u64, NodeId)]) -> Result<Option<Vec<Taken>>, NoMemory> {
        let (mut targets, mut reserved) = (Vec::new(), Ok(()));
        targets.try_reserve_exact(residents.len())?;
        targets.extend(residents.iter().map_while(|&(size, node)| {
            reserved = self.reserve_nodes(1);
            reserved.ok()?;
            let align = self.spans[node].align();
            self.spans.take(size, align, NO_OWNER).or_else(|| {
                let host = self.spans.search_first(TRIES, size, align)?;
                Some(self.spans.take_after(host, size, align, NO_OWNER))
            })
        }));
        if targets.len() == residents.len() && !targets.is_empty() {
            return Ok(Some(targets));
        }
        (targets.iter().rev()).for_each(|target| _ = self.spans.release(target.id));
        reserved.map(|()| None)
    }

    /// Counts the range that an allocation is to move to.
    fn count_target(&mut self, target: Taken, node: NodeId, size: u64) {
        let (index, _) = self.locate(target.offset);
        let chunk = &mut self.chunks[index];
        chunk.largest = chunk.largest.max((size, node));
        chunk.used += size;
        chunk.holds += 1;
        self.used += size;
        self.rank_fuller(index);
    }
}
