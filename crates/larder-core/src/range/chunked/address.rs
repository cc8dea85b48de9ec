//! Finding an allocation by its address.

use super::{Outcome, Place, RangeAllocator, RangeHandle};
use crate::range::{Backend, RangeError};

impl<B: Backend> RangeAllocator<B> {
    /// The allocation that starts at an address, found in logarithmic time.
    ///
    /// The first call builds an index, which every later allocation and free keeps up. So an
    /// allocator that is used only by handle pays nothing for it.
    pub fn handle_at(&mut self, address: &B::Pointer) -> Outcome<RangeHandle, B> {
        let key = self.locate(address);
        let key = key.ok_or_else(|| self.misuse(RangeError::ForeignAddress))?;
        if self.by_offset.is_none() {
            let entries = self.records.iter();
            let entries = entries.map(|(slot, record)| (self.index_key(record.place), slot));
            self.by_offset = Some(entries.collect());
        }
        match self.by_offset.as_ref().and_then(|index| index.get(&key)) {
            Some(&slot) => Ok(self.handle(slot)),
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

    fn locate(&self, address: &B::Pointer) -> Option<(u32, u32, u64)> {
        let key = self.backend.key(address);
        let (_, &(tier, index)) = self.by_key.range(..=key).next_back()?;
        let chunk = self.tiers[tier as usize].chunks.get(index)?;
        Some((tier, index, self.backend.offset_in(&chunk.memory, address)?))
    }

    pub(super) fn index_key(&self, place: Place) -> (u32, u32, u64) {
        let (chunk, offset) = self.tiers[place.tier as usize].locate(place.node);
        (place.tier, chunk, offset)
    }

    pub(super) fn index(&mut self, place: Place, slot: u32) {
        let key = self.index_key(place);
        if let Some(by_offset) = &mut self.by_offset {
            by_offset.insert(key, slot);
        }
    }

    #[inline(always)]
    pub(super) fn unindex(&mut self, place: Place) {
        if self.by_offset.is_some() {
            let key = self.index_key(place);
            self.by_offset.as_mut().map(|index| index.remove(&key));
        }
    }
}
