//! One thread's frame arena.

use std::alloc::Layout;
use std::cell::Cell;

use super::blocks::Blocks;
use super::checked;
use super::cursors::{CLOSED, larder_cursor};
use crate::status::Outcome;
use larder_core::checker;

pub(super) struct Frame<'a> {
    pub(super) cursor: &'a Cell<larder_cursor>,
    pub(super) blocks: &'a Blocks,
}

impl Frame<'_> {
    pub(super) fn allocate(&self, layout: Layout) -> Outcome<usize> {
        let (whole, top) = (checked::with_gap(layout), || self.cursor.get().top);
        let fitting = self.blocks.fit(whole, top());
        let top = fitting.map_or_else(|| self.blocks.advance(whole, top, || 0), Ok)?;
        self.move_to(top);
        // SAFETY: they have just been taken.
        unsafe { checked::allow(top, layout.size()) };
        Ok(top)
    }

    pub(super) fn reserve(&self, bytes: usize) -> Outcome {
        self.blocks.reserve(bytes, self.cursor.get().top)
    }

    pub(super) fn used(&self) -> usize {
        self.blocks.used(self.cursor.get().top)
    }

    /// Returns what was in use.
    pub(super) fn reset(&self) -> usize {
        let used = self.used();
        if checker::is_poisoning() {
            for (_, bytes) in self.blocks.in_use(self.cursor.get().top) {
                // SAFETY: the program has ended the frame.
                unsafe { checked::forbid(bytes) };
            }
        }
        if self.blocks.chain.below() > 0 {
            // SAFETY: the program has ended the frame.
            unsafe { self.blocks.chain.reset(used, 0) };
        }
        self.move_to(self.blocks.current().end);
        used
    }

    pub(super) fn trim(&self) {
        if self.used() == 0 {
            // SAFETY: nothing is in the blocks.
            unsafe { self.blocks.leave_all() };
            self.cursor.take();
        }
        self.blocks.free_spares();
    }

    fn move_to(&self, top: usize) {
        let limit = match checked::closes_inline_paths() {
            true => CLOSED,
            false => self.blocks.current().start - 1,
        };
        self.cursor.set(larder_cursor { top, limit });
    }
}
