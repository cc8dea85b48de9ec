//! A thread's list of free blocks of one class: the whole fast path.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use larder_core::prefetch::prefetch;

use super::list::{BlockList, FreeBlock, Link};

/// Every this many allocations, one takes the slow path, which does the housekeeping.
pub(crate) const TICK: usize = 256;
const ROOM_UNIT: usize = 2 * TICK;

#[repr(C)]
pub(crate) struct Bin {
    head: Cell<Link>,
    /// How many more blocks the bin may take, times [`ROOM_UNIT`], plus the allocations since the
    /// last tick. One addition updates both. It is atomic only so that statistics may read it.
    state: AtomicUsize,
}

impl Bin {
    pub(crate) const fn new() -> Self {
        Self {
            head: Cell::new(None),
            state: AtomicUsize::new(0),
        }
    }

    /// Fails when the bin is empty, or a tick is due.
    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<NonNull<u8>> {
        let block = self.head.get()?;
        let state = self.state.load(Relaxed) + ROOM_UNIT + 1;
        if state & TICK != 0 {
            return None;
        }
        self.state.store(state, Relaxed);
        // SAFETY: the bin owns its blocks, and each has its link.
        let next = unsafe { (*block.as_ptr()).next };
        self.head.set(next);
        // The next allocation reads that block's link, and its caller writes the block.
        prefetch(next.map_or(ptr::null(), |next| next.as_ptr()));
        Some(block.cast())
    }

    /// Fails when the bin is full.
    ///
    /// # Safety
    ///
    /// `block` is of this bin's class, and on success the caller gives it up.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, block: NonNull<u8>) -> bool {
        let Some(state) = self.state.load(Relaxed).checked_sub(ROOM_UNIT) else {
            return false;
        };
        self.state.store(state, Relaxed);
        let block = block.cast::<FreeBlock>();
        // SAFETY: every block has room for a link, and is aligned for one.
        unsafe { (*block.as_ptr()).next = self.head.get() };
        self.head.set(Some(block));
        true
    }

    /// Any thread may ask this.
    pub(crate) fn room(&self) -> usize {
        self.state.load(Relaxed) / ROOM_UNIT
    }

    /// Makes the next tick come after `allocations`, at most [`TICK`].
    pub(crate) fn tick_after(&self, allocations: usize) {
        self.state.store(
            self.room() * ROOM_UNIT + (TICK - allocations.clamp(1, TICK)),
            Relaxed,
        );
    }

    fn set_room(&self, room: usize) {
        self.state.store(
            room * ROOM_UNIT + self.state.load(Relaxed) % ROOM_UNIT,
            Relaxed,
        );
    }

    /// Takes every block, and leaves no room.
    ///
    /// # Safety
    ///
    /// `limit` is what the bin was last filled with.
    pub(crate) unsafe fn take(&self, limit: usize) -> BlockList {
        let len = limit - self.room();
        self.set_room(0);
        // SAFETY: blocks and room always add up to the limit.
        unsafe { BlockList::from_parts(self.head.take(), len) }
    }

    /// Forgets any blocks that the bin holds.
    ///
    /// # Safety
    ///
    /// `blocks` are of this bin's class, and no more than `limit`.
    pub(crate) unsafe fn fill(&self, blocks: BlockList, limit: usize) {
        let (head, len) = blocks.into_parts();
        self.head.set(head);
        self.set_room(limit - len);
    }
}
