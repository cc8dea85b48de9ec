//! One load of an asset.

use core::fmt;

use super::super::state::State;
use crate::lock::{NoLock, RawMutex};
use crate::zone::{Keep, Pinned, PinnedMut, Request, Zone, ZoneError, ZoneHandle};

/// Gives a loader the block to fill. If the loader fails or panics, the block is taken back.
pub struct Loader<'l, 'm, L: RawMutex = NoLock> {
    zone: &'l Zone<'m, L>,
    /// The asset's purged block, if it has been loaded before.
    earlier: Option<ZoneHandle>,
    block: Option<PinnedMut<'l, L>>,
}

impl<'l, 'm, L: RawMutex> Loader<'l, 'm, L> {
    pub(super) fn new(zone: &'l Zone<'m, L>, earlier: Option<ZoneHandle>) -> Self {
        let block = None;
        Self {
            zone,
            earlier,
            block,
        }
    }

    /// Allocates the asset's block, in place of any that this load had. Unless the request says
    /// otherwise, it is kept at [`Keep::Normal`]. A loader that never calls this loads an empty asset.
    pub fn allocate(&mut self, mut request: Request) -> Result<&mut [u8], ZoneError> {
        request.keep.get_or_insert(Keep::Normal);
        let mut state = self.zone.state.lock();
        self.take_back(&mut state);
        let slot = match self.purged_slot(&state) {
            Some(slot) => state.refill(slot, request).map(|()| slot),
            None => state.allocate(request),
        };
        Ok(self
            .block
            .insert(PinnedMut::new(self.zone, &mut state, slot?)?))
    }

    fn purged_slot(&self, state: &State<'_>) -> Option<u32> {
        let slot = state.slot(self.earlier?).ok()?;
        state.blocks[slot].is_purged().then_some(slot)
    }

    fn take_back(&mut self, state: &mut State<'_>) {
        if let Some(block) = self.block.take() {
            let slot = block.release(state);
            if Some(state.handle(slot)) == self.earlier {
                state.unload(slot);
            } else {
                state.free(slot);
            }
        }
    }

    pub(super) fn has_block(&self) -> bool {
        self.block.is_some()
    }

    pub(super) fn handle(&self, state: &State<'_>) -> Option<ZoneHandle> {
        Some(state.handle(self.block.as_ref()?.slot()))
    }

    /// `state` is the zone's.
    pub(super) fn finish(&mut self, state: &mut State<'_>) -> Option<Pinned<'l, L>> {
        Some(self.block.take()?.share(state))
    }
}

impl<L: RawMutex> Drop for Loader<'_, '_, L> {
    fn drop(&mut self) {
        if self.has_block() {
            self.take_back(&mut self.zone.state.lock());
        }
    }
}

impl<L: RawMutex> fmt::Debug for Loader<'_, '_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Loader").field(&self.block).finish()
    }
}
