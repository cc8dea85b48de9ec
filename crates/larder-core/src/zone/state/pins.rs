//! Pinning and unpinning: the whole of a hit.
//!
//! A hit only reads its block's record. It leaves its use and its pin in a backlog, which is settled
//! in one tight loop when it is full, and before anything but a hit sees the state.

use core::ptr;

use super::State;
use super::block::{MAX_PINS, PINNED_MUTABLY};
use crate::slab::FIRST_SPECIAL;
use crate::zone::ZoneError;

const BACKLOG: usize = 128;
const NO_SLOT: u32 = FIRST_SPECIAL;

/// What hits have done that their blocks do not show yet.
pub(super) struct Backlog {
    /// The slot of the latest hit, while its pin is held. Most are dropped before the next hit.
    pin: u32,
    len: usize,
    uses: [u32; BACKLOG],
}

impl Backlog {
    pub(super) const EMPTY: Self = Self {
        pin: NO_SLOT,
        len: 0,
        uses: [NO_SLOT; BACKLOG],
    };
}

impl State<'_> {
    /// Pins a block for reading, which counts as a use, and returns its bytes. The state is unsettled
    /// afterwards.
    #[inline(always)]
    pub(in crate::zone) fn pin(&mut self, slot: u32) -> Result<*mut [u8], ZoneError> {
        // The backlog may have one more pin than the block shows.
        let bytes = self.pinnable(slot, MAX_PINS - 1)?;
        let earlier = core::mem::replace(&mut self.backlog.pin, slot);
        let len = self.backlog.len;
        self.backlog.uses[len % BACKLOG] = slot;
        self.backlog.len = len + 1;
        if earlier != NO_SLOT {
            self.count_pin(earlier);
        }
        if len + 1 == BACKLOG {
            self.count_uses();
        }
        Ok(bytes)
    }

    /// Pins a block for writing, which counts as a use, and returns its bytes.
    #[inline]
    pub(in crate::zone) fn pin_mut(&mut self, slot: u32) -> Result<*mut [u8], ZoneError> {
        self.settle();
        let bytes = self.pinnable(slot, 1)?;
        self.pin(slot)?;
        self.settle();
        self.blocks[slot].pins = PINNED_MUTABLY;
        Ok(bytes)
    }

    /// The bytes of a block that is in memory, and shows fewer pins than `limit`.
    #[inline(always)]
    fn pinnable(&self, slot: u32, limit: u32) -> Result<*mut [u8], ZoneError> {
        match &self.blocks[slot] {
            block if block.pins < limit => {
                let start = self.memory.pointer(block.address);
                Ok(ptr::slice_from_raw_parts_mut(start, block.len))
            }
            block if block.is_purged() => Err(ZoneError::Purged),
            _ => Err(ZoneError::Pinned),
        }
    }

    /// The caller has a pin on the block, of either kind.
    #[inline(always)]
    pub(in crate::zone) fn unpin(&mut self, slot: u32) {
        if self.backlog.pin == slot {
            self.backlog.pin = NO_SLOT;
        } else {
            self.uncount_pin(slot);
        }
    }

    /// Turns the caller's mutable pin into a shared one.
    pub(in crate::zone) fn share_pin(&mut self, slot: u32) {
        self.blocks[slot].pins = 1;
    }

    /// Makes every block show all its pins and uses.
    #[inline]
    pub(super) fn settle(&mut self) {
        if self.backlog.pin != NO_SLOT {
            self.count_pin(self.backlog.pin);
            self.backlog.pin = NO_SLOT;
        }
        if self.backlog.len > 0 {
            self.count_uses();
        }
    }

    #[inline(never)]
    fn count_pin(&mut self, slot: u32) {
        let block = &mut self.blocks[slot];
        if !block.is_immovable() {
            self.immovable[usize::from(block.is_purgeable())] += block.size();
        }
        block.pins += 1;
    }

    #[inline(never)]
    fn uncount_pin(&mut self, slot: u32) {
        let block = &mut self.blocks[slot];
        block.pins = if block.is_pinned_mutably() {
            0
        } else {
            block.pins - 1
        };
        if !block.is_immovable() {
            self.immovable[usize::from(block.is_purgeable())] -= block.size();
        }
    }

    #[inline(never)]
    fn count_uses(&mut self) {
        let (mut now, mut bytes) = (self.clock, 0usize);
        for &slot in &self.backlog.uses[..self.backlog.len] {
            let block = &mut self.blocks[slot];
            if block.is_purgeable() {
                (self.pressure).remove(now.frame, block.history.age(now), block.size());
                bytes = bytes.wrapping_add(block.size());
            }
            now.tick = now.tick.wrapping_add(1);
            block.history.note_use(now);
        }
        self.pressure.add(now.frame, 0, bytes);
        (self.clock, self.backlog.len) = (now, 0);
    }
}
