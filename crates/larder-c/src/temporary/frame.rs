//! One thread's frame arena.

use std::alloc::Layout;
use std::sync::atomic::Ordering::Relaxed;

use super::blocks::Blocks;
use super::checked;
use super::cursors::{CLOSED, FrameCursor, NOWHERE};
use crate::status::Outcome;
use larder_core::checker;

pub(super) struct Frame<'a> {
    pub(super) cursor: &'a FrameCursor,
    pub(super) blocks: &'a Blocks,
}

impl Frame<'_> {
    pub(super) fn allocate(&self, layout: Layout) -> Outcome<usize> {
        let (whole, top) = (checked::with_gap(layout), || self.cursor.top.get());
        let fitting = self.blocks.fit(whole, top());
        let top = fitting.map_or_else(|| self.blocks.advance(whole, top, || 0), Ok)?;
        self.move_to(top, false);
        // SAFETY: they have just been taken.
        unsafe { checked::allow(top, layout.size()) };
        Ok(top)
    }

    pub(super) fn reserve(&self, bytes: usize) -> Outcome {
        self.blocks.reserve(bytes, self.cursor.top.get())
    }

    pub(super) fn used(&self) -> usize {
        self.blocks.used(self.cursor.top.get())
    }

    /// Sends the next allocation to the library. Only the arena's thread calls it, but at any time.
    pub(super) fn close(&self) {
        self.cursor.limit.store(CLOSED, Relaxed);
    }

    /// Returns what was in use.
    pub(super) fn reset(&self, closes: bool) -> usize {
        let used = self.used();
        if checker::is_poisoning() {
            for (_, bytes) in self.blocks.in_use(self.cursor.top.get()) {
                // SAFETY: the program has ended the frame.
                unsafe { checked::forbid(bytes) };
            }
        }
        if self.blocks.chain.below() > 0 {
            // SAFETY: the program has ended the frame.
            unsafe { self.blocks.chain.reset(used, 0) };
        }
        self.move_to(self.blocks.current().end, closes);
        used
    }

    pub(super) fn trim(&self) {
        if self.used() == 0 {
            // SAFETY: nothing is in the blocks.
            unsafe { self.blocks.leave_all() };
            self.cursor.top.set(NOWHERE);
            self.cursor.limit.store(NOWHERE, Relaxed);
        }
        self.blocks.free_spares();
    }

    fn move_to(&self, top: usize, closes: bool) {
        let limit = match closes || checked::closes_inline_paths() {
            true => CLOSED,
            false => self.blocks.current().start - 1,
        };
        self.cursor.top.set(top);
        self.cursor.limit.store(limit, Relaxed);
    }
}
