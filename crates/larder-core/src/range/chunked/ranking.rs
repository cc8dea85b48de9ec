//! Lists of a tier's chunks by how full they are, so that a plan finds the emptiest without a scan.
//!
//! A sweep tries each chunk once, over as many plans as it takes. A chunk that could not be emptied
//! is passed: it waits in a second set of lists, which becomes the first when the next sweep starts.

use super::chunks::{Chunk, Chunks};
use crate::range::Backend;

/// Where each rank starts, in 32nds of a chunk.
const STARTS: [u8; RANKS] = [0, 1, 3, 6, 10, 14, 19, 24];
const RANKS: usize = 8;
/// How many chunks of the lowest ranks are compared for the emptiest.
const SAMPLE: usize = 8;
/// The list of the chunks that a plan has begun to empty.
const BEGUN: usize = 2 * RANKS;
const EMPTY: usize = BEGUN + 1;

/// A chunk's place in the lists. One with a hold is in none.
#[derive(Default)]
pub(super) struct Standing {
    /// It is ranked again when its used bytes fall to `low` or rise above `high`. That is a rank
    /// late on the way up, so that a chunk on a border does not change lists with every call.
    pub(super) low: u64,
    pub(super) high: u64,
    list: Option<u8>,
    neighbours: [Option<u32>; 2],
    /// The last sweep that passed it.
    passed_in: u64,
    is_begun: bool,
}

pub(super) struct Ranking {
    /// [`STARTS`] in bytes.
    starts: [u64; RANKS],
    /// Whether anything has happened in this sweep that could help a chunk that was passed.
    pub(super) is_stirred: bool,
    /// The least budget with which this sweep passed a chunk.
    least_budget: u64,
    sweep: u64,
    firsts: [Option<u32>; EMPTY + 1],
}

impl Ranking {
    pub(super) fn new(span: u64) -> Self {
        Self {
            starts: STARTS.map(|start| (u128::from(span) * u128::from(start) / 32) as u64),
            is_stirred: false,
            least_budget: u64::MAX,
            sweep: 1,
            firsts: [None; EMPTY + 1],
        }
    }

    /// Where the lists of the chunks that this sweep has passed start, or those of the others.
    fn set(&self, is_passed: bool) -> usize {
        (self.sweep + u64::from(is_passed)) as usize % 2 * RANKS
    }

    /// The list that a chunk belongs in, and its `low` and `high` there.
    fn place_for<B: Backend>(&self, chunk: &Chunk<B>) -> (Option<u8>, u64, u64) {
        match chunk.used {
            _ if chunk.holds > 0 => (None, 0, u64::MAX),
            0 => (Some(EMPTY as u8), 0, 0),
            used if chunk.standing.is_begun => (Some(BEGUN as u8), 0, used),
            used => {
                let rank = self.starts[1..]
                    .iter()
                    .filter(|&&start| start < used)
                    .count();
                let list = self.set(chunk.standing.passed_in == self.sweep) + rank;
                let high = self.starts.get(rank + 2).copied().unwrap_or(u64::MAX);
                (Some(list as u8), self.starts[rank], high)
            }
        }
    }

    pub(super) fn empty_chunk(&self) -> Option<u32> {
        self.firsts[EMPTY]
    }

    /// Starts a new sweep, unless it would go as this one did. This one has no source left.
    pub(super) fn restart(&mut self, budget: u64) {
        if self.is_stirred || budget > self.least_budget {
            (self.is_stirred, self.least_budget) = (false, u64::MAX);
            self.sweep += 1;
        }
    }
}

impl<B: Backend> Chunks<B> {
    fn listed(&self, list: usize) -> impl Iterator<Item = u32> + Clone {
        let next = |&index: &u32| self.chunks[index].standing.neighbours[1];
        core::iter::successors(self.ranking.firsts[list], next)
    }

    /// The chunk to try next: one that is begun, or else about the emptiest that has not been passed.
    pub(super) fn next_in_sweep(&self) -> Option<u32> {
        self.ranking.firsts[BEGUN].or_else(|| {
            let lists = (self.ranking.set(false)..).take(RANKS);
            let sample = lists.flat_map(|list| self.listed(list)).take(SAMPLE);
            sample.min_by_key(|&index| (self.chunks[index].used, index))
        })
    }

    /// Puts a chunk in the list that it belongs in.
    #[inline]
    pub(super) fn rank(&mut self, index: u32) {
        let chunk = &mut self.chunks[index];
        let list;
        (list, chunk.standing.low, chunk.standing.high) = self.ranking.place_for(chunk);
        self.move_to(index, list);
    }

    /// Ranks a chunk that has gained bytes, so that plans no longer prefer it.
    #[cold]
    pub(super) fn rank_fuller(&mut self, index: u32) {
        self.chunks[index].standing.is_begun = false;
        self.rank(index);
    }

    /// Ranks a chunk that has lost bytes or a hold, so that this sweep tries it again.
    #[inline]
    pub(super) fn rank_emptier(&mut self, index: u32) {
        self.chunks[index].standing.passed_in = 0;
        self.rank(index);
    }

    /// Notes that a chunk could not be emptied with this budget.
    pub(super) fn pass(&mut self, index: u32, budget: u64) {
        let standing = &mut self.chunks[index].standing;
        (standing.passed_in, standing.is_begun) = (self.ranking.sweep, false);
        self.ranking.least_budget = self.ranking.least_budget.min(budget);
        self.rank(index);
    }

    /// Notes that a plan empties a chunk, wholly or in part. The chunk has a hold.
    pub(super) fn begin(&mut self, index: u32) {
        self.chunks[index].standing.is_begun = true;
    }

    #[inline]
    pub(super) fn move_to(&mut self, index: u32, list: Option<u8>) {
        let Standing {
            list: old,
            neighbours: [previous, next],
            ..
        } = self.chunks[index].standing;
        if old == list {
            return;
        }
        if let Some(old) = old {
            match previous {
                Some(previous) => self.chunks[previous].standing.neighbours[1] = next,
                None => self.ranking.firsts[usize::from(old)] = next,
            }
            if let Some(next) = next {
                self.chunks[next].standing.neighbours[0] = previous;
            }
        }
        let next = list.and_then(|list| self.ranking.firsts[usize::from(list)].replace(index));
        if let Some(next) = next {
            self.chunks[next].standing.neighbours[0] = Some(index);
        }
        let standing = &mut self.chunks[index].standing;
        (standing.list, standing.neighbours) = (list, [None, next]);
    }

    /// Whether each list holds just the chunks that belong in it.
    pub(super) fn is_ranked(&self) -> bool {
        let belongs = |list: usize, index: u32| {
            let Chunk { used, standing, .. } = &self.chunks[index];
            let is_within = (standing.low < *used || list == EMPTY) && *used <= standing.high;
            is_within && standing.list == Some(list as u8) && self.chunks[index].holds == 0
        };
        let listed = (0..=EMPTY).flat_map(|list| self.listed(list).map(move |index| (list, index)));
        let unheld = self.chunks.iter().filter(|(_, chunk)| chunk.holds == 0);
        listed.clone().all(|(list, index)| belongs(list, index)) && listed.count() == unheld.count()
    }
}
