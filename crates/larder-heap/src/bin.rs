//! A thread's list of free blocks of one class.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU16};

use larder_core::prefetch::prefetch;

use super::list::{BlockList, FreeBlock, Link};
use super::tally::Step;

/// All zeros is a bin that is both empty and full.
#[repr(C, align(16))]
pub(crate) struct Bin {
    head: AtomicPtr<FreeBlock>,
    /// What a block of this bin adds to its table's tallies.
    pub(crate) step: Step,
    /// How many more blocks it may take. It is atomic only so that statistics may read it.
    pub(crate) room: AtomicU16,
    /// A copy of the class's, which is at hand here.
    pub(crate) tag_shift: u8,
}

impl Bin {
    #[inline(always)]
    pub(crate) fn first(&self) -> Link {
        NonNull::new(self.head.load(Relaxed))
    }

    /// # Safety
    ///
    /// `first` came from [`Self::first`], and no other thread has reclaimed the bin since, or can now.
    #[inline(always)]
    pub(crate) unsafe fn remove(&self, first: NonNull<FreeBlock>) -> NonNull<u8> {
        // SAFETY: the bin owns its blocks, and each has its link.
        let next = unsafe { (*first.as_ptr()).next }.map_or(ptr::null_mut(), NonNull::as_ptr);
        self.head.store(next, Relaxed);
        (self.room).store(self.room.load(Relaxed).wrapping_add(1), Relaxed);
        // The next allocation reads that block's link, and its caller writes the block.
        prefetch(next);
        first.cast()
    }

    /// Fails when the bin is full.
    ///
    /// # Safety
    ///
    /// `block` is of this bin's class, and on success the caller gives it up.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, block: NonNull<u8>) -> bool {
        let Some(room) = self.room.load(Relaxed).checked_sub(1) else {
            return false;
        };
        self.room.store(room, Relaxed);
        // SAFETY: passed on to the caller.
        unsafe { self.link(block) };
        true
    }

    /// # Safety
    ///
    /// As for [`Self::push`], and the room has been taken.
    #[inline(always)]
    pub(crate) unsafe fn link(&self, block: NonNull<u8>) {
        let block = block.cast::<FreeBlock>().as_ptr();
        // SAFETY: every block has room for a link, and is aligned for one.
        unsafe { (*block).next = self.first() };
        self.head.store(block, Release);
    }

    /// Any thread may ask this.
    pub(crate) fn room(&self) -> usize {
        self.room.load(Relaxed).into()
    }

    /// Takes every block, and leaves no room.
    ///
    /// # Safety
    ///
    /// `limit` is what the bin was last filled with.
    pub(crate) unsafe fn take(&self, limit: usize) -> BlockList {
        // SAFETY: blocks and room always add up to the limit.
        unsafe {
            let blocks = BlockList::from_parts(self.first(), limit - self.room());
            self.fill(BlockList::default(), 0);
            blocks
        }
    }

    /// Forgets any blocks that the bin holds.
    ///
    /// # Safety
    ///
    /// `blocks` are of this bin's class, and no more than `limit`.
    pub(crate) unsafe fn fill(&self, blocks: BlockList, limit: usize) {
        let (head, len) = blocks.into_parts();
        (self.head).store(head.map_or(ptr::null_mut(), NonNull::as_ptr), Relaxed);
        self.room.store((limit - len) as u16, Relaxed);
    }

    /// Takes the blocks from another thread. One push may still land, with a link into them.
    pub(crate) fn reclaim(&self) -> Link {
        self.first()?;
        NonNull::new(self.head.swap(ptr::null_mut(), Acquire))
    }
}
