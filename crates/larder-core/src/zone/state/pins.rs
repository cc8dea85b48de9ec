//! Pinning and unpinning: the whole of a hit.

use core::ptr;

use super::State;
use super::block::{MAX_PINS, PINNED_MUTABLY};
use crate::zone::ZoneError;

impl State<'_> {
    /// Pins a block, which counts as a use, and returns its bytes.
    #[inline(always)]
    pub(in crate::zone) fn pin(
        &mut self,
        slot: u32,
        is_mutable: bool,
    ) -> Result<*mut [u8], ZoneError> {
        let block = &mut self.blocks[slot];
        if block.pins >= if is_mutable { 1 } else { MAX_PINS } {
            return Err(match block.is_purged() {
                true => ZoneError::Purged,
                false => ZoneError::Pinned,
            });
        }
        if !block.is_immovable() {
            self.immovable[usize::from(block.is_purgeable())] += block.size();
        }
        block.pins = if is_mutable {
            PINNED_MUTABLY
        } else {
            block.pins + 1
        };

        self.clock.tick = self.clock.tick.wrapping_add(1);
        let now = self.clock;
        if block.is_purgeable() {
            (self.pressure).remove(now.frame, block.history.age(now), block.size());
            (self.pressure).add(now.frame, 0, block.size());
        }
        block.history.note_use(now);
        Ok(ptr::slice_from_raw_parts_mut(
            self.memory.pointer(block.address),
            block.len,
        ))
    }

    /// The caller has a pin on the block, of either kind.
    #[inline(always)]
    pub(in crate::zone) fn unpin(&mut self, slot: u32) {
        let block = &mut self.blocks[slot];
        block.pins = if block.pins == PINNED_MUTABLY {
            0
        } else {
            block.pins - 1
        };
        if !block.is_immovable() {
            self.immovable[usize::from(block.is_purgeable())] -= block.size();
        }
    }

    /// Turns the caller's mutable pin into a shared one.
    pub(in crate::zone) fn share_pin(&mut self, slot: u32) {
        self.blocks[slot].pins = 1;
    }
}
