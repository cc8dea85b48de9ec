//! One thread's frame arena.

use std::alloc::Layout;
use std::cell::Cell;

use super::chain::Chain;
use super::cursors::larder_cursor;
use crate::status::Outcome;

pub(super) struct Frame<'a> {
    pub(super) cursor: &'a Cell<larder_cursor>,
    pub(super) chain: &'a Chain,
}

impl Frame<'_> {
    pub(super) fn allocate(&self, layout: Layout) -> Outcome<usize> {
        loop {
            if let Some(top) = self.chain.place(layout, self.cursor.get().top) {
                self.cursor.update(|cursor| larder_cursor { top, ..cursor });
                return Ok(top);
            }
            self.chain.prepare(layout)?;
            self.enter();
        }
    }

    fn enter(&self) {
        if let Some(block) = self.chain.enter(self.cursor.get().top) {
            let (top, limit) = (block.end(), block.start() - 1);
            self.cursor.set(larder_cursor { top, limit });
        }
    }

    pub(super) fn reserve(&self, bytes: usize) -> Outcome {
        self.chain.reserve(bytes, self.cursor.get().top)
    }

    pub(super) fn used(&self) -> usize {
        self.chain.used(self.cursor.get().top)
    }

    fn empty(&self) {
        self.chain.leave_all();
        self.cursor.take();
    }

    pub(super) fn reset(&self) {
        self.empty();
        self.enter();
    }

    pub(super) fn trim(&self) {
        if self.used() == 0 {
            self.empty();
        }
        self.chain.free_spares();
    }
}
