//! Finding an allocation by its address.

use hashbrown::HashMap;

use super::chunks::{Chunk, Chunks};
use super::{NO_OWNER, Outcome, Place, RangeAllocator, RangeHandle};
use crate::range::spans::NodeId;
use crate::range::{Backend, RangeError};

impl<B: Backend> Chunk<B> {
    /// Enters an allocation in the index, if there is one.
    #[inline(always)]
    pub(super) fn index(&mut self, offset: u64, node: NodeId) {
        if self.by_offset.is_some() {
            update(&mut self.by_offset, offset, Some(node));
        }
    }

    #[inline(always)]
    pub(super) fn unindex(&mut self, offset: u64) {
        if self.by_offset.is_some() {
            update(&mut self.by_offset, offset, None);
        }
    }
}

/// With no memory for a new entry, the index is given up.
#[inline(never)]
fn update(index: &mut Option<HashMap<u64, NodeId>>, offset: u64, node: Option<NodeId>) {
    index.take_if(|index| node.is_some() && index.try_reserve(1).is_err());
    index.as_mut().map(|index| match node {
        Some(node) => index.insert(offset, node),
        None => index.remove(&offset),
    });
}

impl<B: Backend> Chunks<B> {
    fn entries(&self, index: u32) -> impl Iterator<Item = (u64, NodeId)> {
        let nodes = self.spans.ranges(self.chunks[index].head);
        (nodes.filter(|node| node.tag() != NO_OWNER))
            .map(|node| (self.locate(node.offset()).1, node.id()))
    }

    fn node_at(&mut self, index: u32, offset: u64) -> Option<NodeId> {
        if let Some(by_offset) = &self.chunks[index].by_offset {
            return by_offset.get(&offset).copied();
        }
        let mut by_offset = HashMap::new();
        if by_offset.try_reserve(self.entries(index).count()).is_ok() {
            by_offset.extend(self.entries(index));
            self.chunks[index].by_offset = Some(by_offset);
        }
        Some(self.entries(index).find(|entry| entry.0 == offset)?.1)
    }
}

impl<B: Backend> RangeAllocator<B> {
    /// The allocation that starts at an address, found in time logarithmic in the number of chunks.
    ///
    /// The first call for a chunk builds an index of it, which later allocations and frees keep up.
    /// So an allocator that is used only by handle pays nothing for it. While there is no memory for
    /// the index, the chunk is searched.
    pub fn handle_at(&mut self, address: &B::Pointer) -> Outcome<RangeHandle, B> {
        let found = self.locate(address);
        let (tier, index, offset) = found.ok_or_else(|| self.misuse(RangeError::ForeignAddress))?;
        match self.tiers[tier].node_at(index, offset) {
            Some(node) => Ok(self.handle(Place::new(tier, node))),
            None => Err(self.misuse(RangeError::UnknownAddress)),
        }
    }

    /// Frees the allocation that [`Self::handle_at`] finds.
    pub fn free_at(&mut self, address: &B::Pointer) -> Outcome<(), B> {
        let handle = self.handle_at(address)?;
        self.free(handle)
    }

    /// Whether an address lies in one of the chunks, in an allocation or not.
    pub fn contains(&self, address: &B::Pointer) -> bool {
        self.locate(address).is_some()
    }

    /// An address's tier, chunk and offset.
    fn locate(&self, address: &B::Pointer) -> Option<(usize, u32, u64)> {
        let (tier, index) = self.by_key.floor(&self.backend.key(address))?;
        let chunk = self.tiers[tier].chunks.get(index)?;
        Some((tier, index, self.backend.offset_in(&chunk.memory, address)?))
    }
}
