//! A bare pointer bump: one block, downward, with a check of its limit and nothing else.

use crate::single::{CAPACITY, Subject, escape};
use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::{self, NonNull};

pub struct Floor {
    cursor: Cell<*mut u8>,
    start: Cell<*mut u8>,
}

impl Floor {
    const fn empty() -> Self {
        Self {
            cursor: Cell::new(ptr::null_mut()),
            start: Cell::new(ptr::null_mut()),
        }
    }

    /// The block lasts as long as the process.
    #[cold]
    fn get_block(&self) {
        let block = vec![0u8; CAPACITY].leak().as_mut_ptr_range();
        self.start.set(block.start);
        self.cursor.set(block.end);
    }

    #[inline(always)]
    fn put_and_rewind(&self, value: u64) {
        let mark = self.cursor.get();
        self.put_value(value);
        self.cursor.set(mark);
    }
}

impl Subject for Floor {
    fn create() -> Self {
        let floor = Self::empty();
        floor.get_block();
        floor
    }

    #[inline(always)]
    fn free_all(&mut self) {
        self.cursor.set(self.start.get().wrapping_add(CAPACITY));
    }

    #[inline(always)]
    fn put_value(&self, value: u64) {
        let place = self.take(Layout::new::<u64>()).cast();
        // SAFETY: the place fits the value.
        unsafe { place.write(value) };
        escape(place.as_ptr());
    }

    #[inline(always)]
    fn take(&self, layout: Layout) -> NonNull<u8> {
        let unaligned = self.cursor.get().wrapping_sub(layout.size());
        let block = unaligned.map_addr(|at| at & layout.align().wrapping_neg());
        assert!(block.addr() as isize > self.start.get().addr() as isize);
        self.cursor.set(block);
        // SAFETY: it lies above the block's start.
        unsafe { NonNull::new_unchecked(block) }
    }

    #[inline(always)]
    fn put_in_scope(&mut self, value: u64) {
        self.put_and_rewind(value);
    }

    #[inline(always)]
    fn put_in_thread_scope(value: u64) {
        thread_local!(static ARENA: Floor = const { Floor::empty() });
        ARENA.with(|arena| {
            if arena.cursor.get().is_null() {
                arena.get_block();
            }
            arena.put_and_rewind(value);
        });
    }
}
