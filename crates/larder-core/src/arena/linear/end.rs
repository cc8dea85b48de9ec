//! One end of a linear arena, which does its allocating and rewinding.

use core::alloc::Layout;
use core::fmt;
use core::ptr::NonNull;

use super::Block;
use crate::arena::cursor::Origin;
use crate::arena::{Arena, ArenaError, Mark, MarkError};

/// The front or the back of a [`LinearArena`](super::LinearArena).
pub struct End<'a> {
    pub(super) block: &'a Block,
    pub(super) is_back: bool,
}

impl End<'_> {
    /// Frees everything at this end.
    #[inline]
    pub fn reset(&mut self) {
        self.rewind(0);
    }

    /// This end's position now.
    #[inline]
    pub fn mark(&self) -> Mark {
        Mark::new(self.block.id, self.is_back, self.used())
    }

    /// Frees what was allocated at this end after the mark.
    #[inline]
    pub fn restore(&mut self, mark: Mark) -> Result<(), MarkError> {
        self.rewind(mark.used_before(self.mark())?);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn used(&self) -> usize {
        if self.is_back {
            self.block.end().addr() - self.block.cursor.end().addr()
        } else {
            self.block.cursor.start().addr() - self.block.start.addr().get()
        }
    }

    /// `used` is no more than is in use.
    #[inline(always)]
    fn rewind(&mut self, used: usize) {
        let (cursor, freed) = (&self.block.cursor, self.used() - used);
        self.block.note_peak();
        // SAFETY: the bytes are this end's, and `&mut self` shows that none is borrowed.
        unsafe {
            if self.is_back {
                cursor.release(cursor.end(), freed);
                cursor.set_end(self.block.end().sub(used));
            } else {
                cursor.rewind_to(Origin::before(self.block.start.as_ptr().add(used), 0));
            }
        }
    }
}

impl fmt::Debug for End<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.is_back { "Back" } else { "Front" };
        f.debug_struct(name).field("used", &self.used()).finish()
    }
}

// SAFETY: the cursor hands each byte out once, and only `&mut` access to this end frees it.
unsafe impl<'a> Arena<'a> for &'a End<'_> {
    #[inline(always)]
    fn try_alloc_layout(self, layout: Layout) -> Result<NonNull<u8>, ArenaError> {
        let block = self.block;
        match self.is_back {
            true => (block.cursor.bump_down(layout)).map_or_else(|| block.refuse(layout), Ok),
            false => (block.cursor.bump(layout)).map_or_else(|| block.bump_or_refuse(layout), Ok),
        }
    }

    #[inline(always)]
    unsafe fn resize_newest(
        self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let cursor = &self.block.cursor;
        if self.is_back && block.as_ptr() == cursor.end() {
            self.block.note_peak();
            // SAFETY: the caller owns the block, which lies at the cursor's end.
            unsafe { cursor.resize_down(old.size(), new) }
        } else if !self.is_back && cursor.follows(block, old.size()) {
            if new.size() < old.size() {
                self.block.note_peak();
            }
            // SAFETY: the caller owns the block, which lies before the cursor's start.
            unsafe { cursor.resize(block, old, new) }
        } else {
            None
        }
    }

    #[inline]
    fn room(self) -> usize {
        self.block.cursor.room()
    }
}

crate::__arena_allocator!([] End<'_>, |end| end);
