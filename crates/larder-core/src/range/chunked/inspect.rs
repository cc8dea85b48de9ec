//! A range allocator's figures, map and invariants.

use core::fmt;
use core::ops::Range;

use super::chunks::Chunks;
use super::{IMMOVABLE, NO_OWNER, Place, RangeAllocator};
use crate::range::Backend;
use crate::{BlockState, CheckError, PoolStats, Watch};

impl<B: Backend> RangeAllocator<B> {
    /// The allocator's figures. `used` includes deferred frees and the targets of planned moves, and
    /// an overflow is a request that needed a new chunk.
    pub fn stats(&self) -> PoolStats {
        let largest = self.tiers.iter().map(|tier| tier.largest_free());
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

    /// The `used` of [`Self::stats`] alone.
    #[inline]
    pub fn used(&self) -> u64 {
        self.used
    }

    /// Each chunk, with its size and the bytes that are used in it.
    pub fn chunks(&self) -> impl Iterator<Item = (&B::Chunk, u64, u64)> {
        let chunks = self.tiers.iter().flat_map(|tier| tier.chunks.iter());
        chunks.map(|(_, chunk)| (&chunk.memory, chunk.size, chunk.used + chunk.excess))
    }

    /// Verifies every invariant, and names the first broken one.
    pub fn check(&self) -> Result<(), CheckError> {
        let mut unowned = 0;
        for tier in &self.tiers {
            unowned += self.check_tier(tier)?;
        }
        let steps = self.plan.steps.iter().flat_map(|step| [step.from, step.to]);
        let is_unowned = |&place: &Place| self.node(place).tag() == NO_OWNER;
        let expected = steps.chain(self.deferred.values()).filter(is_unowned);
        CheckError::unless(
            unowned == expected.count(),
            "a range without an allocation waits for a fence or a plan",
        )?;
        CheckError::unless(
            self.chunks().map(|(.., used)| used).sum::<u64>() == self.used,
            "the chunks add up to the bytes in use",
        )?;
        CheckError::unless(
            self.chunks().map(|(_, size, _)| size).sum::<u64>() == self.capacity,
            "the chunks add up to the capacity",
        )?;
        let has_keys = self.chunks().count() == self.by_key.count();
        CheckError::unless(has_keys, "each chunk has a key of its own")
    }

    /// Returns how many of its ranges have no allocation.
    fn check_tier(&self, tier: &Chunks<B>) -> Result<usize, CheckError> {
        tier.spans.check(tier.chunks.iter().map(|(index, chunk)| {
            let base = tier.base(index).unwrap_or(0);
            (chunk.head, base..base + tier.span, !chunk.is_closed)
        }))?;
        let (mut unowned, mut empty, mut tier_used) = (0, 0, 0);
        for (_, chunk) in tier.chunks.iter() {
            let (mut used, mut holds, mut owned) = (0, 0, 0);
            for node in tier.spans.ranges(chunk.head) {
                let (offset, is_owned) = (tier.locate(node.offset()).1, node.tag() != NO_OWNER);
                let is_sound = node.offset().is_multiple_of(node.align())
                    && (!is_owned || tier.data[node.id()].is_some());
                CheckError::unless(is_sound, "each allocation is aligned, and has its data")?;
                let entry = chunk.by_offset.as_ref().map(|index| index.get(&offset));
                let is_indexed = entry.is_none_or(|id| id == is_owned.then_some(&node.id()));
                CheckError::unless(is_indexed, "each allocation is in its chunk's index")?;
                used += node.size();
                holds += u32::from(matches!(node.tag(), IMMOVABLE | NO_OWNER));
                owned += usize::from(is_owned);
                unowned += usize::from(!is_owned);
            }
            let is_current = (chunk.by_offset.as_ref()).is_none_or(|index| index.len() == owned);
            CheckError::unless(is_current, "an index holds only live allocations")?;
            let is_source = chunk.is_closed && !chunk.is_empty();
            CheckError::unless(
                (used, holds + u32::from(is_source)) == (chunk.used, chunk.holds),
                "a chunk counts its bytes, and what keeps it from being emptied",
            )?;
            (empty, tier_used) = (empty + usize::from(chunk.is_empty()), tier_used + used);
        }
        CheckError::unless(tier_used == tier.used, "a tier counts its bytes")?;
        let is_right = empty == tier.count - tier.in_use && empty <= self.kept_chunks;
        CheckError::unless(
            is_right,
            "no more empty chunks are kept than were asked for",
        )?;
        CheckError::unless(tier.is_ranked(), "each chunk is ranked by how full it is")?;
        Ok(unowned)
    }
}

impl<B: Backend> Watch for RangeAllocator<B> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        let runs = self.tiers.iter().flat_map(|tier| {
            tier.chunks.iter().flat_map(move |(_, chunk)| {
                let runs = tier.spans.runs(chunk.head);
                runs.map(|(run, tag)| (run.end - run.start + chunk.excess, tag))
            })
        });
        runs.scan(0, |end: &mut u64, (len, tag)| {
            *end += len;
            let state = match tag {
                Some(IMMOVABLE) => BlockState::Pinned,
                _ => BlockState::used_if(tag.is_some()),
            };
            Some((*end - len..*end, state))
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
