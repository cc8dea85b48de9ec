//! A range allocator's figures, map and invariants.

use core::fmt;
use core::ops::Range;

use super::tier::{Chunks, WITHHELD};
use super::{Mobility, Place, RangeAllocator};
use crate::range::Backend;
use crate::spans::Node;
use crate::{BlockState, CheckError, PoolStats, Watch};

impl<B: Backend> RangeAllocator<B> {
    /// The allocator's figures. `used` includes deferred frees and the targets of planned moves, and
    /// an overflow is a request that needed a new chunk.
    pub fn stats(&self) -> PoolStats {
        let largest = self.tiers.iter().map(|tier| tier.spans.largest_free());
        PoolStats {
            capacity: self.capacity,
            used: self.used,
            peak: self.peak,
            largest_free: largest.max().unwrap_or(0),
            failures: self.failures,
            overflows: self.chunks_created,
            frame_overflows: 0,
            enough: 0,
        }
    }

    /// Each chunk, with its size and the bytes that are used in it.
    pub fn chunks(&self) -> impl Iterator<Item = (&B::Chunk, u64, u64)> {
        let chunks = self.tiers.iter().flat_map(|tier| tier.chunks.iter());
        chunks.map(|(_, chunk)| (&chunk.memory, chunk.size, chunk.used))
    }

    /// Verifies every invariant, and names the first broken one.
    pub fn check(&self) -> Result<(), CheckError> {
        self.tiers
            .iter()
            .try_for_each(|tier| self.check_tier(tier))?;
        let (mut owned, mut live) = (0, 0);
        for (slot, record) in self.records.iter() {
            let Place { tier, node } = record.place;
            let chunks = &self.tiers[tier as usize];
            let is_placed = chunks.spans[node].tag() == Some(slot)
                && chunks.spans[node].size == record.size.min(chunks.span)
                && chunks.locate(node).1.is_multiple_of(record.align);
            CheckError::unless(is_placed, "each allocation has a run that suits it")?;
            let key = self.index_key(record.place);
            let is_indexed = (self.by_offset.as_ref()).is_none_or(|it| it.get(&key) == Some(&slot));
            CheckError::unless(is_indexed, "each allocation is in the index")?;
            (owned, live) = (owned + record.size, live + 1);
        }
        let is_current = (self.by_offset.as_ref()).is_none_or(|index| index.len() == live);
        CheckError::unless(is_current, "the index holds only live allocations")?;
        let orphans = self.plan.steps.iter().flat_map(|step| &step.orphan);
        let waiting = self.deferred.iter().chain(orphans).map(|left| left.size);
        let targets = self.plan.steps.iter().map(|step| step.size);
        CheckError::unless(
            owned + waiting.chain(targets).sum::<u64>() == self.used
                && self.chunks().map(|(.., used)| used).sum::<u64>() == self.used,
            "allocations, deferred frees and moves add up to the bytes in use",
        )?;
        CheckError::unless(
            self.chunks().map(|(_, size, _)| size).sum::<u64>() == self.capacity,
            "the chunks add up to the capacity",
        )?;
        let has_keys = self.chunks().count() == self.by_key.len();
        CheckError::unless(has_keys, "each chunk has a key of its own")
    }

    fn check_tier(&self, tier: &Chunks<B>) -> Result<(), CheckError> {
        tier.spans.check(tier.chunks.iter().map(|(index, chunk)| {
            let base = tier.base(index).unwrap_or(0);
            (chunk.end, base..base + tier.span)
        }))?;
        for (_, chunk) in tier.chunks.iter() {
            let used = tier.spans.runs(chunk.end).filter(|(_, run)| run.is_used());
            CheckError::unless(used.count() == chunk.runs, "a chunk counts its used runs")?;
        }
        let empty = tier.chunks.iter().filter(|(_, chunk)| chunk.runs == 0);
        let is_right = empty.count() == tier.empty && tier.empty <= self.kept_chunks;
        CheckError::unless(
            is_right,
            "no more empty chunks are kept than were asked for",
        )
    }

    fn state_of(&self, run: &Node) -> BlockState {
        match run.tag() {
            None | Some(WITHHELD) => BlockState::Free,
            Some(slot) => match self.records.get(slot).map(|record| record.mobility) {
                Some(Mobility::Immovable) => BlockState::Pinned,
                _ => BlockState::Used,
            },
        }
    }
}

impl<B: Backend> Watch for RangeAllocator<B> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        let runs = self.tiers.iter().flat_map(|tier| {
            tier.chunks.iter().flat_map(move |(_, chunk)| {
                let len = move |run: &Node| {
                    if tier.is_dedicated {
                        chunk.size
                    } else {
                        run.size
                    }
                };
                (tier.spans.runs(chunk.end)).map(move |(_, run)| (len(run), run))
            })
        });
        runs.scan(0, |end: &mut u64, (len, run)| {
            *end += len;
            Some((*end - len..*end, self.state_of(run)))
        })
    }
}

impl<B: Backend> fmt::Debug for RangeAllocator<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RangeAllocator")
            .field(&self.stats())
            .finish()
    }
}
