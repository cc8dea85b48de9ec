//! Pinning and unpinning: the whole of a hit.
//!
//! Most pins are dropped before the next is taken. So a hit only notes its slot, and its block shows
//! the pin once anything else needs the state.

use core::ptr;

use super::block::{MAX_PINS, ON_TRIAL, WRITING};
use super::{Block, State};
use crate::zone::ZoneError;
use crate::zone::records::NONE;

impl State<'_> {
    /// Pins a block for reading, which counts as a use, and returns its bytes. The state is unsettled
    /// afterwards.
    #[inline(always)]
    pub(in crate::zone) fn pin(
        &mut self,
        slot: u32,
        generation: u32,
    ) -> Result<*mut [u8], ZoneError> {
        loop {
            if self.latest_pin == NONE
                && let Some(block) = self.blocks.get_mut(slot)
                && block.generation == generation
                && block.status < MAX_PINS
            {
                self.policy.note_use(&mut block.history);
                self.latest_pin = slot;
                let start = self.memory.pointer(block.address);
                return Ok(ptr::slice_from_raw_parts_mut(start, block.len));
            }
            self.prepare_pin(slot, generation)?;
        }
    }

    /// Removes whatever keeps a pin from its short path, or says why there can be no pin.
    #[cold]
    #[inline(never)]
    fn prepare_pin(&mut self, slot: u32, generation: u32) -> Result<(), ZoneError> {
        self.settle();
        match self.block(slot, generation) {
            None => Err(ZoneError::StaleHandle),
            Some(block) if block.is_purged() => Err(ZoneError::Purged),
            Some(block) if block.status & !ON_TRIAL >= MAX_PINS => Err(ZoneError::Pinned),
            Some(_) => {
                self.policy.end_trials(&mut self.blocks[slot]);
                Ok(())
            }
        }
    }

    /// Pins a block for writing, which counts as a use, and returns its bytes.
    #[inline]
    pub(in crate::zone) fn pin_mut(&mut self, slot: u32) -> Result<*mut [u8], ZoneError> {
        self.settle();
        if self.blocks[slot].is_pinned() {
            return Err(ZoneError::Pinned);
        }
        let bytes = self.pin(slot, self.blocks[slot].generation)?;
        self.settle();
        self.blocks[slot].status |= WRITING;
        Ok(bytes)
    }

    /// The caller has a pin on the block, of either kind.
    #[inline(always)]
    pub(in crate::zone) fn unpin(&mut self, slot: u32) {
        if self.latest_pin == slot {
            self.latest_pin = NONE;
        } else {
            self.uncount_pin(slot);
        }
    }

    /// Turns the caller's mutable pin into a shared one.
    pub(in crate::zone) fn share_pin(&mut self, slot: u32) {
        self.blocks[slot].status &= !WRITING;
    }

    /// Makes every block show all its pins.
    #[inline]
    pub(super) fn settle(&mut self) {
        if self.latest_pin != NONE {
            let slot = core::mem::replace(&mut self.latest_pin, NONE);
            self.count_pin(slot);
        }
    }

    #[inline(never)]
    fn count_pin(&mut self, slot: u32) {
        self.change_hold(slot, |block| block.status += 1);
    }

    #[inline(never)]
    fn uncount_pin(&mut self, slot: u32) {
        self.change_hold(slot, |block| block.status = (block.status - 1) & !WRITING);
    }

    /// Changes the pins or the lock of a block in memory.
    #[inline(always)]
    pub(super) fn change_hold(&mut self, slot: u32, change: impl FnOnce(&mut Block)) {
        let block = &mut self.blocks[slot];
        let was_immovable = block.is_immovable();
        change(block);
        let bytes = &mut self.immovable[usize::from(block.is_purgeable())];
        match (was_immovable, block.is_immovable()) {
            (false, true) => *bytes += block.size(),
            (true, false) => *bytes -= block.size(),
            _ => return,
        }
        self.note_change(slot);
    }
}
