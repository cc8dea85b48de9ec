//! What a frame's work allocates through.

use std::alloc::Layout;
use std::fmt;
use std::ptr::NonNull;

use larder_core::Arena;
use larder_core::arena::ArenaError;

use super::slots::Slots;
use super::supply::FrameArena;
use crate::handle::{Epoch, HasEpoch};

/// One frame's memory. Copy it to any thread: each allocates from an arena of its own, with no lock.
/// [`Arena`] and [`Handles`](crate::Handles) have the ways to allocate.
///
/// Nothing is held between calls, so a job may steal and run other jobs that use the same frame.
#[derive(Clone, Copy)]
pub struct Frame<'f> {
    slots: &'f Slots,
}

/// This thread's arena in a frame. It saves a [`Frame`]'s look-up in each call, and stays on its thread:
/// a fiber must not keep one while it yields.
#[derive(Clone, Copy)]
pub struct LocalFrame<'f> {
    arena: &'f FrameArena,
}

impl<'f> Frame<'f> {
    pub(super) fn new(slots: &'f Slots) -> Self {
        Self { slots }
    }

    /// This thread's arena, for a loop of many small allocations.
    ///
    /// # Panics
    ///
    /// If [`Self::try_local`] would fail.
    #[inline]
    #[track_caller]
    pub fn local(self) -> LocalFrame<'f> {
        match self.try_local() {
            Ok(local) => local,
            Err(error) => panic!("{error}"),
        }
    }

    /// This thread's arena. That takes a little of the heap if no frame had this many threads.
    #[inline(always)]
    pub fn try_local(self) -> Result<LocalFrame<'f>, ArenaError> {
        self.slots.arena().map(|arena| LocalFrame { arena })
    }
}

// SAFETY: each thread has its own arena, and all are reset only through `&mut` access to their owner.
unsafe impl<'f> Arena<'f> for Frame<'f> {
    #[inline(always)]
    fn try_alloc_layout(self, layout: Layout) -> Result<NonNull<u8>, ArenaError> {
        self.try_local()?.try_alloc_layout(layout)
    }

    #[inline(always)]
    unsafe fn resize_newest(
        self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller. Another thread's block is never this arena's newest,
        // since arenas share no memory.
        unsafe { self.slots.recent()?.resize_newest(block, old, new) }
    }

    #[inline]
    fn room(self) -> usize {
        self.slots.recent().map_or(0, Arena::room)
    }
}

// SAFETY: as for `Frame`.
unsafe impl<'f> Arena<'f> for LocalFrame<'f> {
    #[inline(always)]
    fn try_alloc_layout(self, layout: Layout) -> Result<NonNull<u8>, ArenaError> {
        self.arena.try_alloc_layout(layout)
    }

    #[inline(always)]
    unsafe fn resize_newest(
        self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        unsafe { self.arena.resize_newest(block, old, new) }
    }

    #[inline]
    fn room(self) -> usize {
        self.arena.room()
    }
}

// SAFETY: the epoch advances before the arenas are reset.
unsafe impl HasEpoch for Frame<'_> {
    #[inline(always)]
    fn epoch(self) -> Epoch {
        self.slots.supply.epoch
    }
}

// SAFETY: it is the frame's.
unsafe impl HasEpoch for LocalFrame<'_> {
    #[inline(always)]
    fn epoch(self) -> Epoch {
        self.arena.allocator().epoch()
    }
}

larder_core::__arena_allocator!([] Frame<'_>, |frame| *frame);
larder_core::__arena_allocator!([] LocalFrame<'_>, |local| *local);

impl fmt::Debug for Frame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame").finish_non_exhaustive()
    }
}

impl fmt::Debug for LocalFrame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_tuple("LocalFrame").field(&self.arena.stats())).finish()
    }
}
