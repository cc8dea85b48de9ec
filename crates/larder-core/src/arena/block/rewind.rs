//! How a block arena frees.

use core::hint;

use super::BlockArena;
use crate::arena::{Mark, MarkError};
use crate::{Allocator, poison};

impl<A: Allocator> BlockArena<A> {
    /// Frees everything, and keeps the blocks. The time does not depend on how many blocks of the
    /// block size there are, except in debug builds, which fill what they free.
    #[inline(always)]
    pub fn reset(&mut self) {
        if !self.reset_if_steady() {
            self.rewind_slowly(0);
        }
    }

    /// For Larder's own crates: resets the arena if, since the last reset, it has stayed in one
    /// block and within its peak.
    #[doc(hidden)]
    #[inline(always)]
    pub fn reset_if_steady(&mut self) -> bool {
        let is_steady = self.cursor.starts_by(self.reset_limit.get());
        if is_steady {
            // SAFETY: a reset left the origin at the block's start, and nothing is borrowed.
            unsafe { self.cursor.rewind_unchecked(self.origin.get()) };
        }
        is_steady
    }

    /// Resets the arena and its peak, and returns what the peak was.
    pub fn reset_and_take_peak(&mut self) -> usize {
        self.reset();
        let peak = self.peak.take();
        self.set_limits();
        peak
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
        if used >= self.chain.below() && self.cursor.starts_by(self.peak_limit.get()) {
            // SAFETY: the bytes are in the current block, and nothing is borrowed.
            unsafe { self.cursor.rewind_unchecked(self.origin.get().plus(used)) };
        } else {
            self.rewind_slowly(used);
        }
        Ok(())
    }

    /// Gives all unused blocks back to the backing allocator, and returns how many bytes they held.
    pub fn trim(&mut self) -> usize {
        let before = self.stats().capacity;
        self.shrink_to(0);
        (before - self.stats().capacity) as usize
    }

    /// Gives unused blocks back to the backing allocator, until the capacity is at most `bytes` or
    /// none is left.
    pub fn shrink_to(&mut self, bytes: usize) {
        // SAFETY: the cursor follows at once, and `&mut self` shows that no walk is under way.
        unsafe {
            self.leave_unused_block();
            self.follow_chain(self.used());
            self.chain.shrink_to(bytes);
        }
    }

    /// Frees all but the first `kept` bytes, in whichever blocks they lie.
    #[cold]
    #[inline(never)]
    pub(super) fn rewind_slowly(&mut self, kept: usize) {
        self.note_peak();
        let (chain, used) = (&self.chain, self.used());
        // SAFETY: `&mut self` shows that nothing is borrowed, and the cursor follows each move.
        unsafe {
            if kept == 0 && chain.below() > 0 {
                if poison::is_active() {
                    (chain.spans(used)).for_each(|span| poison::release(span.start, span.filled));
                }
                chain.reset(used, 0);
                self.follow_chain(0);
            }
            while chain.below() > kept {
                self.cursor.rewind_to(self.origin.get().plus(chain.below()));
                let Some((used, _)) = chain.retreat() else {
                    break;
                };
                self.follow_chain(used);
            }
            // An outdated mark may point into the middle of an oversized request.
            (self.cursor).rewind_to(self.origin.get().plus(kept.min(self.used())));
        }
        if kept == 0 {
            self.reset_limit.set(self.peak_limit.get());
        }
    }
}

impl<A: Allocator> Drop for BlockArena<A> {
    fn drop(&mut self) {
        if poison::is_active() {
            self.reset();
        }
    }
}
