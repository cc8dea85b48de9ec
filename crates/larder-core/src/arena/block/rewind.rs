//! How a block arena frees.

use core::hint;

use super::BlockArena;
use super::header::{BlockRef, Position};
use crate::arena::{Mark, MarkError};

use crate::{Allocator, poison};

impl<A: Allocator> BlockArena<A> {
    /// Frees everything, and keeps the blocks. This takes constant time, apart from freeing the
    /// blocks of oversized requests and from the filling that debug builds do.
    #[inline(always)]
    pub fn reset(&mut self) {
        self.note_peak();
        self.rewind_all();
    }

    /// The arena's position now.
    #[inline(always)]
    pub fn mark(&self) -> Mark {
        Mark::new(self.id, false, self.used())
    }

    /// Frees what was allocated after the mark, and keeps the blocks.
    #[inline(always)]
    pub fn restore(&mut self, mark: Mark) -> Result<(), MarkError> {
        let used = (mark.used_before(self.mark())).inspect_err(|_| hint::cold_path())?;
        self.note_peak();
        if used >= self.below.get() {
            self.rewind_in_block(self.origin.get().at(used));
        } else {
            self.rewind_across_blocks(used);
        }
        Ok(())
    }

    /// Resets the arena and its peak, and returns what the peak was.
    #[inline(always)]
    pub fn reset_and_take_peak(&mut self) -> usize {
        let used = self.used();
        // Where nothing was freed and no block was left, the cursor is all there is to store.
        if self.peak.get() | self.below.get() == 0 {
            // SAFETY: with nothing below it, the floor is the origin; and nothing is borrowed.
            unsafe { self.cursor.rewind_to(self.origin.get()) };
            return used;
        }
        hint::cold_path();
        let peak = self.peak.take().max(used);
        self.rewind_all();
        peak
    }

    /// Gives all unused blocks back to the backing allocator, and returns how many bytes they held.
    pub fn trim(&mut self) -> usize {
        let before = self.capacity.get();
        self.shrink_to(0);
        before - self.capacity.get()
    }

    /// Gives unused blocks back to the backing allocator, from the last, until the capacity is at
    /// most `bytes` or none is left.
    pub fn shrink_to(&mut self, bytes: usize) {
        if let Some(current) = self.current.get()
            && current.before.get().used() == self.used()
        {
            // SAFETY: the block is unused, so the arena stands where it stood before it.
            unsafe { self.move_to(current.before.get()) };
        }
        let spare: usize = self.spares().map(BlockRef::capacity).sum();
        let mut kept = self.capacity.get() - spare;
        let last_kept = (self.spares())
            .take_while(|block| {
                kept += block.capacity();
                kept <= bytes
            })
            .last();
        let mut rest = (last_kept.as_ref())
            .map_or(self.spare_link(), |block| &block.next)
            .take();
        while let Some(block) = rest {
            rest = block.next.get();
            // SAFETY: the block is unused, and has left the chain.
            unsafe { self.free(block) };
        }
    }

    #[inline(always)]
    fn rewind_all(&mut self) {
        if self.below.get() == 0 {
            self.rewind_in_block(self.floor.get());
        } else {
            self.reset_across_blocks();
        }
    }

    /// `start` lies between the floor and the cursor.
    #[inline(always)]
    fn rewind_in_block(&mut self, start: *mut u8) {
        // SAFETY: the bytes are in the current block, and `&mut self` shows that none is borrowed.
        unsafe {
            poison::release(start, self.cursor.start().addr() - start.addr());
            self.cursor.set_start(start);
        }
    }

    #[cold]
    #[inline(never)]
    fn reset_across_blocks(&mut self) {
        if poison::IS_ACTIVE || self.own_blocks.get().is_some() {
            return self.rewind_across_blocks(0);
        }
        // SAFETY: `&mut self` shows that nothing is borrowed.
        unsafe { self.move_to(Position::NOWHERE) };
    }

    /// Undoes each turn to another block, the latest first.
    #[cold]
    #[inline(never)]
    pub(super) fn rewind_across_blocks(&mut self, used: usize) {
        while self.below.get() > used {
            self.rewind_in_block(self.floor.get());
            let current = self.current.get();
            let own = (self.own_blocks.get()).filter(|own| own.before.get().block == current);
            let Some(left) = own.or(current) else { break };
            // SAFETY: nothing is borrowed, and all that came after that position is free now.
            unsafe {
                self.move_to(left.before.get());
                if own.is_some() {
                    self.own_blocks.set(left.next.get());
                    poison::release(left.start(), left.capacity());
                    self.free(left);
                }
            }
        }
        // An outdated mark may point into the middle of an oversized request.
        self.rewind_in_block(self.origin.get().at(used.min(self.used())));
    }

    /// # Safety
    ///
    /// The block is this arena's, is in no list, and is not used again.
    unsafe fn free(&self, block: BlockRef) {
        self.capacity.set(self.capacity.get() - block.capacity());
        // SAFETY: passed on to the caller.
        unsafe { block.free(&self.allocator) };
    }
}

impl<A: Allocator> Drop for BlockArena<A> {
    fn drop(&mut self) {
        self.reset();
        self.shrink_to(0);
    }
}
