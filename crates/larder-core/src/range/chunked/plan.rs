//! Choosing moves that empty whole chunks.

use alloc::vec::Vec;
use core::cmp::Reverse;

use super::moves::{Move, Step};
use super::tier::{NO_OWNER, WITHHELD};
use super::{Mobility, Outcome, Place, RangeAllocator};
use crate::range::{Backend, RangeError};

/// A chunk that might be emptied, and its free runs while they are withheld.
struct Source {
    chunk: u32,
    used: u64,
    withheld: Option<Vec<Place>>,
}

impl<B: Backend> RangeAllocator<B> {
    /// Plans up to `budget` bytes of moves out of the emptiest chunks, into the free runs of others.
    /// A chunk is begun only if all that it holds can go; if the budget runs out in it, the next plan
    /// goes on there. The list is empty when no such chunk is found.
    ///
    /// The caller copies each range, and then commits or cancels. Until then every allocation keeps
    /// its old address, and allocating and freeing go on as usual, but not into those chunks.
    pub fn plan_moves(&mut self, budget: u64) -> Outcome<Vec<Move<B::Pointer>>, B> {
        if !self.plan.steps.is_empty() {
            return Err(self.misuse(RangeError::MovesPending));
        }
        let mut left = budget;
        for tier in 0..self.tiers.len() as u32 {
            if !self.tiers[tier as usize].is_dedicated {
                self.plan_tier(tier, budget, &mut left);
            }
        }
        if self.deferred.try_reserve(self.plan.runs()).is_err() {
            self.cancel_moves();
            return Err(RangeError::OutOfMemory);
        }
        self.peak = self.peak.max(self.used);
        let describe = |step: &Step<B::Data>| Move {
            handle: self.handle(step.slot),
            from: self.pointer_to(self.records[step.slot].place),
            to: self.pointer_to(step.to),
            size: step.size,
        };
        Ok(self.plan.steps.iter().map(describe).collect())
    }

    fn plan_tier(&mut self, tier: u32, budget: u64, left: &mut u64) {
        let chunks = &self.tiers[tier as usize];
        let span = chunks.span;
        let (empty, others): (Vec<_>, Vec<_>) = (chunks.chunks.iter())
            .map(|(index, chunk)| (index, chunk.runs, chunk.used))
            .partition(|&(_, runs, _)| runs == 0);
        // Emptying a chunk takes its whole size from the free bytes of those that are in use.
        let mut affordable = others.iter().map(|&(.., used)| span - used).sum::<u64>() / span;
        let mut sources: Vec<_> = (others.into_iter())
            .filter(|&(chunk, ..)| self.residents(tier, chunk, budget).is_some())
            .map(|(chunk, _, used)| Source {
                chunk,
                used,
                withheld: None,
            })
            .collect();
        sources.sort_unstable_by_key(|source| (source.used, source.chunk));

        // Moving into an empty chunk gains nothing, and moving into the next source spoils it.
        let mut idle: Vec<_> = (empty.iter())
            .flat_map(|&(chunk, ..)| self.withhold(tier, chunk))
            .collect();
        let mut ahead = 0u64;
        for source in sources.iter_mut().take(affordable as usize) {
            if ahead < *left {
                ahead += source.used;
                source.withheld = Some(self.withhold(tier, source.chunk));
            }
        }
        let mut passed_over = Vec::new();
        for source in &mut sources {
            let mut withheld = source.withheld.take();
            if affordable > 0
                && *left > 0
                && let Some(residents) = self.residents(tier, source.chunk, budget)
            {
                if source.used > *left {
                    // If half a chunk went into an emptier source, the next plan could send it back.
                    for chunk in passed_over.drain(..) {
                        idle.extend(self.withhold(tier, chunk));
                    }
                }
                let holes = withheld.get_or_insert_with(|| self.withhold(tier, source.chunk));
                if self.evacuate(tier, &residents, left) {
                    self.plan.withheld.append(holes);
                    affordable -= 1;
                } else {
                    passed_over.push(source.chunk);
                }
            }
            (withheld.into_iter().flatten()).for_each(|place| self.release(place, 0));
        }
        idle.into_iter().for_each(|place| self.release(place, 0));
    }

    /// The slots of a chunk's allocations, the largest first, if each could be moved within `budget`.
    fn residents(&self, tier: u32, chunk: u32, budget: u64) -> Option<Vec<u32>> {
        let chunks = &self.tiers[tier as usize];
        let can_go = |&slot: &u32| {
            (self.records.get(slot))
                .is_some_and(|record| record.mobility == Mobility::Movable && record.size <= budget)
        };
        let tags = (chunks.spans.runs(chunks.chunks[chunk].end)).filter_map(|(_, node)| node.tag());
        let mut slots: Vec<_> = (tags.filter(|&tag| tag != WITHHELD))
            .map(|slot| Some(slot).filter(can_go))
            .collect::<Option<_>>()?;
        slots.sort_by_key(|&slot| Reverse(self.records[slot].size));
        Some(slots)
    }

    /// Takes all of a chunk's free runs out of use.
    fn withhold(&mut self, tier: u32, chunk: u32) -> Vec<Place> {
        let chunks = &mut self.tiers[tier as usize];
        let runs = chunks.spans.runs(chunks.chunks[chunk].end);
        let free = runs.filter_map(|(node, run)| (!run.is_used()).then_some(Place { tier, node }));
        let places: Vec<_> = free.collect();
        for place in &places {
            chunks.take(place.node, (chunks.spans[place.node].size, 1), 0, WITHHELD);
        }
        places
    }

    /// If all the allocations find a place, plans the moves that fit the budget. Says whether any did.
    fn evacuate(&mut self, tier: u32, slots: &[u32], left: &mut u64) -> bool {
        let places: Vec<_> = (slots.iter())
            .map_while(|&slot| self.reserve_for(tier, slot))
            .collect();
        let (is_whole, planned) = (places.len() == slots.len(), self.plan.steps.len());
        let mut is_partial = false;
        for (&slot, to) in slots.iter().zip(places) {
            let size = self.records[slot].size;
            if !is_whole || size > *left {
                is_partial = is_whole;
                self.release(to, size);
                continue;
            }
            *left -= size;
            self.records[slot].mobility = Mobility::Moving(self.plan.steps.len() as u32);
            self.plan.steps.push(Step {
                slot,
                to,
                size,
                is_skipped: false,
                orphan: None,
            });
        }
        if is_partial {
            // One unfinished chunk is enough.
            *left = 0;
        }
        self.plan.steps.len() > planned
    }

    fn reserve_for(&mut self, tier: u32, slot: u32) -> Option<Place> {
        let (record, chunks) = (&self.records[slot], &mut self.tiers[tier as usize]);
        let (len, align) = chunks.fit(record.size, record.align);
        chunks.spans.reserve(2).ok()?;
        let node = (chunks.spans.find(len, align)).or_else(|| chunks.spans.search(len, align))?;
        chunks.take(node, (len, align), record.size, NO_OWNER);
        self.used += record.size;
        Some(Place { tier, node })
    }
}
