//! A set of chunks of one size, with their free runs in common bins, so that no request scans them.

use crate::range::{Backend, RangeError};
use crate::slab::{FIRST_SPECIAL, Slab};
use crate::spans::{NodeId, Spans};

/// The tag of a run whose allocation is gone, or has not arrived.
pub(super) const NO_OWNER: u32 = FIRST_SPECIAL;
/// The tag of a free run that is kept from use, so that its chunk can be emptied.
pub(super) const WITHHELD: u32 = FIRST_SPECIAL + 1;

/// The requests that one set of chunks serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tier {
    pub(super) limit: u64,
    pub(super) chunk_size: u64,
}

impl Tier {
    /// The most tiers in one allocator.
    pub const MAX_COUNT: usize = 32;

    /// Serves the requests of up to `limit` bytes that no earlier tier does, from chunks of
    /// `chunk_size` bytes.
    pub const fn new(limit: u64, chunk_size: u64) -> Self {
        Self { limit, chunk_size }
    }

    /// Under 1 KiB, to 128 KiB, to 1 MiB and above, and how many of them the back end's chunks allow.
    pub(super) fn defaults(chunk_size: u64, min_alignment: u64) -> ([Self; 4], usize) {
        let small = [(1023, 256 << 10), (128 << 10, 4 << 20), (1 << 20, 16 << 20)];
        let count = small.partition_point(|&(limit, _)| limit < chunk_size);
        let tier = |index| match small[..count].get(index) {
            Some(&(limit, size)) => Self::new(limit, min_alignment.max(size).min(chunk_size)),
            None => Self::new(chunk_size, chunk_size),
        };
        (core::array::from_fn(tier), count + 1)
    }

    pub(super) fn validate<E>(tiers: &[Self], min_alignment: u64) -> Result<(), RangeError<E>> {
        RangeError::validate(1, min_alignment)?;
        if tiers.is_empty() || tiers.len() > Self::MAX_COUNT {
            return Err(RangeError::BadTiers);
        }
        let mut below = 0;
        for &Self { limit, chunk_size } in tiers {
            if chunk_size == 0 || !chunk_size.is_multiple_of(min_alignment) {
                return Err(RangeError::BadChunkSize {
                    chunk_size,
                    min_alignment,
                });
            }
            if limit <= below || limit > chunk_size {
                return Err(RangeError::BadTiers);
            }
            below = limit;
        }
        Ok(())
    }
}

pub(super) struct Chunk<B: Backend> {
    pub(super) memory: B::Chunk,
    pub(super) size: u64,
    pub(super) end: NodeId,
    /// How many of its runs are used, for whatever reason.
    pub(super) runs: usize,
    pub(super) used: u64,
}

/// A chunk's offsets start at its number times a power of two, so one shift finds it, and an aligned
/// offset is aligned within its chunk.
pub(super) struct Chunks<B: Backend> {
    pub(super) limit: u64,
    /// The length of each chunk's span. For dedicated chunks, which are taken whole, it is one.
    pub(super) span: u64,
    shift: u32,
    pub(super) is_dedicated: bool,
    pub(super) spans: Spans,
    pub(super) chunks: Slab<Chunk<B>>,
    pub(super) empty: usize,
}

impl<B: Backend> Chunks<B> {
    pub(super) fn new(tier: Tier, is_dedicated: bool) -> Self {
        Self {
            limit: tier.limit,
            span: tier.chunk_size,
            shift: u64::BITS - (tier.chunk_size - 1).leading_zeros(),
            is_dedicated,
            spans: Spans::new(),
            chunks: Slab::new(),
            empty: 0,
        }
    }

    /// Where a chunk's offsets start, unless they would not fit 64 bits.
    pub(super) fn base(&self, chunk: u32) -> Option<u64> {
        let base = u64::try_from(u128::from(chunk) << self.shift).ok()?;
        base.checked_add(self.span).map(|_| base)
    }

    /// A run's chunk, and its offset there.
    #[inline(always)]
    pub(super) fn locate(&self, node: NodeId) -> (u32, u64) {
        let offset = self.spans[node].offset;
        let chunk = offset.unbounded_shr(self.shift);
        (chunk as u32, offset - chunk.unbounded_shl(self.shift))
    }

    /// The size and alignment to look for among the runs. Only a chunk's start is more than
    /// chunk-aligned.
    #[inline(always)]
    pub(super) fn fit(&self, size: u64, align: u64) -> (u64, u64) {
        (size.min(self.span), align.min(1 << self.shift.min(63)))
    }

    /// Takes a run from a free one, and counts `size` bytes as used.
    #[inline(always)]
    pub(super) fn take(&mut self, node: NodeId, (len, align): (u64, u64), size: u64, tag: u32) {
        self.spans.take(node, len, align, tag);
        let chunk = self.locate(node).0;
        let chunk = &mut self.chunks[chunk];
        self.empty -= usize::from(chunk.runs == 0);
        chunk.runs += 1;
        chunk.used += size;
    }

    /// Undoes [`Self::take`], and returns the chunk if it is empty now.
    #[inline(always)]
    pub(super) fn give_back(&mut self, node: NodeId, size: u64) -> Option<u32> {
        let index = self.locate(node).0;
        self.spans.free(node);
        let chunk = &mut self.chunks[index];
        chunk.runs -= 1;
        chunk.used -= size;
        self.empty += usize::from(chunk.runs == 0);
        (chunk.runs == 0).then_some(index)
    }
}
