//! Tells the pointers in a thread's live frames from those that finished calls have left behind.
//!
//! The part of a stack below a blocked thread's saved registers is dead, if the thread's calls lead
//! back to its start. Otherwise it may be on a fiber's or a signal handler's stack that is a local
//! array, with live frames below. A function that makes a call keeps nothing in its red zone.

use std::collections::BTreeSet;
use std::ops::Range;

use larder_sys::inspect::Inspector;

use super::graph::{Graph, with_buffer};
use super::registers::{LOOK_COST, STACK_BYTES};
use super::work::{CALL, Work};
use crate::record::live::Block;

const WORD_COST: u64 = 60;

/// The memory that a thread started on.
pub(super) struct Stack {
    range: Range<usize>,
    thread: u64,
}

/// In order of address. The words of a stack that is not listed are ordinary roots.
pub(super) fn list(
    inspector: &Inspector,
    mappings: &[Range<usize>],
    work: &mut Work,
) -> Option<Vec<Stack>> {
    let mut stacks = Vec::new();
    for (thread, _) in inspector.threads().into_iter().flatten() {
        work.spend(4 * CALL)?;
        let range = inspector.stack_of(thread, mappings);
        stacks.extend(range.map(|range| Stack { range, thread }));
    }
    stacks.sort_unstable_by_key(|it| it.range.start);
    Some(stacks)
}

pub(super) fn around(stacks: &[Stack], address: usize) -> Option<&Stack> {
    let after = stacks.partition_point(|it| it.range.start <= address);
    stacks[..after]
        .last()
        .filter(|it| it.range.contains(&address))
}

impl Stack {
    /// Where its live frames begin, if that can be told now.
    fn live_start(
        &self,
        inspector: &Inspector,
        buffer: &mut [u8],
        cost: &mut u64,
    ) -> Option<usize> {
        *cost += LOOK_COST;
        let blocked = inspector.blocked_thread(self.thread, buffer, |_, _| ())?;
        let read = |address: usize| {
            let mut word = [0; size_of::<usize>()];
            *cost += CALL;
            let len = inspector.read(address, &mut word)?;
            (len == word.len() && self.range.contains(&address)).then(|| usize::from_ne_bytes(word))
        };
        larder_unwind::leads_to_threads_start(blocked.frame, read).then_some(blocked.start)
    }
}

/// The words, by address, that were seen in dead stack while nothing else led to their blocks.
///
/// They stay dead while their thread is busy, and when a later frame covers them without writing them.
#[derive(Default)]
pub(super) struct Stale(BTreeSet<(usize, Block)>);

impl Stale {
    pub(super) fn has(&self, address: usize, block: Block) -> bool {
        self.0.contains(&(address, block))
    }

    /// Takes the other words on the stacks as roots. A stale word that is seen in a live frame counts
    /// again, unless its block `is_settled`.
    pub(super) fn follow_others(
        &mut self,
        graph: &mut Graph,
        inspector: &Inspector,
        is_settled: impl Fn(&Block) -> bool,
        work: &mut Work,
    ) -> Option<()> {
        let mut words = std::mem::take(&mut graph.on_stacks);
        work.spend(words.len() as u64 * WORD_COST)?;
        words.retain(|it| !graph.is_reached[it.1 as usize]);
        let (mut live, mut dead) = (Vec::new(), Vec::new());
        live.try_reserve_exact(words.len()).ok()?;
        dead.try_reserve_exact(words.len()).ok()?;
        with_buffer(|buffer| {
            let mut seen = None;
            for (address, target) in words {
                let (stack, block) = (
                    around(&graph.stacks, address)?,
                    graph.blocks[target as usize],
                );
                if seen.is_none_or(|(thread, _)| thread != stack.thread) {
                    let mut cost = 0;
                    let start = stack.live_start(inspector, &mut buffer[..STACK_BYTES], &mut cost);
                    seen = Some((stack.thread, start));
                    work.spend(cost)?;
                }
                let is_dead = match seen?.1 {
                    Some(start) => {
                        address < start || (self.has(address, block) && is_settled(&block))
                    }
                    None => self.has(address, block),
                };
                match is_dead {
                    true => dead.push((address, target as usize)),
                    false => live.push(target as usize),
                }
            }
            Some(())
        })?;
        graph.add_roots(live, work)?;
        let lost = dead.into_iter().filter(|it| !graph.is_reached[it.1]);
        self.0 = lost.map(|it| (it.0, graph.blocks[it.1])).collect();
        Some(())
    }

    /// Forgets the words whose blocks have turned out to be held.
    pub(super) fn forget_reached(&mut self, graph: &Graph) {
        let is_lost = |block| {
            graph
                .blocks
                .binary_search(block)
                .is_ok_and(|it| !graph.is_reached[it])
        };
        self.0 = self.0.iter().filter(|it| is_lost(&it.1)).copied().collect();
    }
}
