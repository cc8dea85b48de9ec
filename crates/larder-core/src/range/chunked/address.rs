//! Finding an allocation by its address.

use hashbrown::HashMap;

use super::{Outcome, Place, RangeAllocator, RangeHandle};
use crate::range::{Backend, RangeError};

/// A tier, a chunk and an offset.
type Key = (u32, u32, u64);

/// Enters a record in the index, if there is one. With no memory for that, the index is given up.
#[inline(never)]
pub(super) fn enter(index: &mut Option<HashMap<Key, u32>>, key: Key, slot: u32) {
    index.take_if(|index| index.try_reserve(1).is_err());
    if let Some(index) = index {
        index.insert(key, slot);
    }
}

impl<B: Backend> RangeAllocator<B> {
    /// The allocation that starts at an address, found in time logarithmic in the number of chunks.
    ///
    /// The first call builds an index, which every later allocation and free keeps up. So an
    /// allocator that is used only by handle pays nothing for it. While there is no memory for the
    /// index, all allocations are searched.
    pub fn handle_at(&mut self, address: &B::Pointer) -> Outcome<RangeHandle, B> {
        let key = self.locate(address);
        let key = key.ok_or_else(|| self.misuse(RangeError::ForeignAddress))?;
        if self.by_offset.is_none() {
            self.by_offset = self.new_index();
        }
        let slot = match &self.by_offset {
            Some(index) => index.get(&key).copied(),
            None => self.entries().find(|it| it.0 == key).map(|it| it.1),
        };
        (slot.map(|slot| self.handle(slot))).ok_or_else(|| self.misuse(RangeError::UnknownAddress))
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

    fn entries(&self) -> impl Iterator<Item = (Key, u32)> {
        (self.records.iter()).map(|(slot, record)| (self.index_key(record.place), slot))
    }

    fn new_index(&self) -> Option<HashMap<Key, u32>> {
        let mut index = HashMap::new();
        index.try_reserve(self.entries().count()).ok()?;
        index.extend(self.entries());
        Some(index)
    }

    /// Where a chunk's key is in the list, or would go.
    pub(super) fn find_key(&self, key: &B::Key) -> Result<usize, usize> {
        self.by_key.binary_search_by(|entry| entry.0.cmp(key))
    }

    fn locate(&self, address: &B::Pointer) -> Option<Key> {
        let key = self.backend.key(address);
        let not_above = self.by_key.partition_point(|entry| entry.0 <= key);
        let (tier, index) = self.by_key[..not_above].last()?.1;
        let chunk = self.tiers[tier as usize].chunks.get(index)?;
        Some((tier, index, self.backend.offset_in(&chunk.memory, address)?))
    }

    pub(super) fn index_key(&self, place: Place) -> Key {
        let (chunk, offset) = self.tiers[place.tier as usize].locate(place.node);
        (place.tier, chunk, offset)
    }

    pub(super) fn index(&mut self, place: Place, slot: u32) {
        let key = self.index_key(place);
        enter(&mut self.by_offset, key, slot);
    }

    #[inline(always)]
    pub(super) fn unindex(&mut self, place: Place) {
        if self.by_offset.is_some() {
            let key = self.index_key(place);
            self.by_offset.as_mut().map(|index| index.remove(&key));
        }
    }
}
