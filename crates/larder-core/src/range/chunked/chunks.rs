//! A tier's chunks, with their gaps in common bins, so that no request scans them.

use hashbrown::HashMap;

use super::ranking::{Ranking, Standing};
use super::{Place, Tier};
use crate::range::Backend;
use crate::range::spans::{BATCH, NodeId, Spans};
use crate::range::store::{NoMemory, Segmented, Slab};

pub(super) struct Chunk<B: Backend> {
    pub(super) memory: B::Chunk,
    pub(super) size: u64,
    /// How much longer it is than its span, which only a dedicated chunk is.
    pub(super) excess: u64,
    pub(super) head: NodeId,
    /// How much of its span is used.
    pub(super) used: u64,
    /// What keeps it from being a plan's source: each immovable or unowned range, and being one.
    pub(super) holds: u32,
    /// A source or an empty chunk is closed to requests.
    pub(super) is_closed: bool,
    /// The size and node of its largest allocation, which may be gone.
    pub(super) largest: (u64, NodeId),
    /// Each allocation's node. It is made by the first look-up, and dropped if it cannot grow.
    pub(super) by_offset: Option<HashMap<u64, NodeId>>,
    pub(super) standing: Standing,
}

impl<B: Backend> Chunk<B> {
    pub(super) fn is_empty(&self) -> bool {
        self.used == 0 && self.holds == 0
    }
}

/// A chunk's offsets start at its number times a power of two, so one shift finds it, and an aligned
/// offset is aligned within its chunk.
pub(super) struct Chunks<B: Backend> {
    pub(super) limit: u64,
    /// The length of each chunk's span. For dedicated chunks, which are taken whole, it is one.
    pub(super) span: u64,
    shift: u32,
    /// The bits of an offset within a chunk.
    mask: u64,
    pub(super) is_dedicated: bool,
    /// How much of the spans is used.
    pub(super) used: u64,
    /// How many chunks there are, and how many of them are not empty.
    pub(super) count: usize,
    pub(super) in_use: usize,
    pub(super) spans: Spans,
    /// The back end's data, by node.
    pub(super) data: Segmented<Option<B::Data>>,
    pub(super) chunks: Slab<Chunk<B>>,
    pub(super) ranking: Ranking,
}

impl<B: Backend> Chunks<B> {
    pub(super) fn new(tier: Tier, is_dedicated: bool) -> Result<Self, NoMemory> {
        let shift = u64::BITS - (tier.chunk_size - 1).leading_zeros();
        let mut data = Segmented::new();
        data.try_reserve(BATCH as usize)?;
        (0..BATCH).for_each(|_| data.push(None));
        Ok(Self {
            limit: tier.limit,
            span: tier.chunk_size,
            shift,
            mask: !u64::MAX.unbounded_shl(shift),
            is_dedicated,
            used: 0,
            count: 0,
            in_use: 0,
            spans: Spans::new()?,
            data,
            chunks: Slab::new(),
            ranking: Ranking::new(tier.chunk_size),
        })
    }

    /// Makes sure of one or two spare nodes.
    #[inline(always)]
    pub(super) fn reserve_nodes(&mut self, count: usize) -> Result<(), NoMemory> {
        match self.spans.has_spares(count) {
            true => Ok(()),
            false => self.add_nodes(),
        }
    }

    #[cold]
    fn add_nodes(&mut self) -> Result<(), NoMemory> {
        if self.spans.node_count() == 1 << Place::NODE_BITS {
            return Err(NoMemory);
        }
        self.data.try_reserve(BATCH as usize)?;
        self.spans.add_spares()?;
        (0..BATCH).for_each(|_| self.data.push(None));
        Ok(())
    }

    /// Where a chunk's offsets start, unless they would not fit 64 bits.
    pub(super) fn base(&self, chunk: u32) -> Option<u64> {
        let base = u64::try_from(u128::from(chunk) << self.shift).ok()?;
        base.checked_add(self.span).map(|_| base)
    }

    /// The chunk of an offset of the spans, and the offset there.
    #[inline(always)]
    pub(super) fn locate(&self, offset: u64) -> (u32, u64) {
        let chunk = (offset & !self.mask).wrapping_shr(self.shift);
        (chunk as u32, offset & self.mask)
    }

    /// The chunk of a node's range, and its offset there.
    #[inline(always)]
    pub(super) fn locate_node(&self, node: NodeId) -> (u32, u64) {
        self.locate(self.spans[node].offset())
    }

    /// The size and alignment to look for among the gaps. Only a chunk's start is more than
    /// chunk-aligned.
    #[inline(always)]
    pub(super) fn fit(&self, size: u64, align: u64) -> (u64, u64) {
        (size.min(self.span), ((align - 1) & self.mask) + 1)
    }

    pub(super) fn largest_free(&self) -> u64 {
        match self.count > self.in_use {
            true => self.span,
            false => self.spans.largest_gap(),
        }
    }

    /// Frees a range, with the `holds` that it has on its chunk. Returns the chunk, the bytes that it
    /// counted as, and whether the chunk's rank may have changed.
    #[inline(always)]
    pub(super) fn give_back(&mut self, node: NodeId, holds: u32) -> (u32, u64, bool) {
        let ((index, offset), len) = (self.locate_node(node), self.spans[node].size());
        let host = self.spans.release(node);
        let chunk = &mut self.chunks[index];
        chunk.used -= len;
        chunk.holds -= holds;
        self.used -= len;
        let is_changed = chunk.used <= chunk.standing.low || holds > 0 && chunk.holds == 0;
        let size = len + chunk.excess;
        chunk.unindex(offset);
        if chunk.is_closed {
            self.spans.close_gap(host);
        }
        (index, size, is_changed)
    }

    pub(super) fn hold(&mut self, index: u32) {
        let holds = &mut self.chunks[index].holds;
        *holds += 1;
        if *holds == 1 {
            self.rank(index);
        }
    }

    /// Undoes [`Self::hold`] for a chunk that is not empty.
    pub(super) fn let_go(&mut self, index: u32) {
        self.chunks[index].holds -= 1;
        self.rank(index);
    }

    /// Lets requests into a chunk, or keeps them out.
    pub(super) fn set_open(&mut self, index: u32, is_open: bool) {
        let chunk = &mut self.chunks[index];
        chunk.is_closed = !is_open;
        self.spans.set_open(chunk.head, is_open);
    }
}
