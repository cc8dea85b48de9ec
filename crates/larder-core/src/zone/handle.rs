//! The public face of a zone.

use alloc::boxed::Box;

use super::memory::Memory;
use super::state::{SharedState, State};
use super::{Event, FreedTag, Keep, Pinned, PinnedMut, Request, Tag, ZoneError};
use crate::id::AllocatorId;
use crate::lock::{NoLock, RawMutex};

/// A block of a [`Zone`], wherever it is moved. Once the block is purged or freed, calls say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ZoneHandle {
    pub(super) slot: u32,
    pub(super) generation: u32,
    pub(super) zone: AllocatorId,
}

/// For the C API. Every call checks a handle, so a made-up one does no harm.
#[doc(hidden)]
impl ZoneHandle {
    /// The slot comes first.
    pub fn __to_bits(self) -> [u32; 3] {
        [self.slot, self.generation, self.zone.number()]
    }

    pub fn __from_bits([slot, generation, zone]: [u32; 3]) -> Option<Self> {
        let zone = AllocatorId::from_number(zone)?;
        Some(Self {
            slot,
            generation,
            zone,
        })
    }
}

/// Blocks in one fixed budget, which are purged and moved to make room for others. Its own records
/// lie outside that budget, in the global allocator.
///
/// A request is refused only if no stretch between pinned or locked blocks could hold it, after
/// purging that stretch and sliding its blocks together. A refused request purges nothing.
pub struct Zone<'m, L: RawMutex = NoLock> {
    pub(super) state: SharedState<'m, L>,
}

impl<'m> Zone<'m> {
    /// A zone in the caller's memory.
    pub fn new(memory: &'m mut [u8]) -> Result<Self, ZoneError> {
        let state = SharedState::new(State::new(Memory::borrow(memory))?);
        Ok(Self { state })
    }

    /// A zone in memory from the global allocator.
    pub fn with_capacity(bytes: usize) -> Result<Self, ZoneError> {
        let state = SharedState::new(State::new(Memory::allocate(bytes)?)?);
        Ok(Self { state })
    }

    /// Puts the zone behind a lock, so that threads can share it. Pins do not hold the lock.
    pub fn with_lock<L: RawMutex>(self) -> Zone<'m, L> {
        let state = self.state.with_lock();
        Zone { state }
    }
}

impl<'m, L: RawMutex> Zone<'m, L> {
    /// Makes room in the zone's records for `blocks` more blocks, in memory or purged. Otherwise they
    /// grow a page at a time, in the global allocator.
    pub fn reserve(&self, blocks: usize) -> Result<(), ZoneError> {
        self.state.lock().reserve(blocks)
    }

    /// Sets the function that hears of each [`Event`] as it happens. It runs with the zone's lock held,
    /// so it must not use the zone, or drop a pin.
    pub fn set_hook(&self, hook: impl FnMut(Event) + Send + 'm) {
        let hook = Box::new(hook);
        // The old one is dropped after the lock is released.
        let _old = self.state.lock().hook.replace(hook);
    }

    /// Allocates a block, in a hole if there is one, and else by the cheapest purging and sliding that
    /// is found. It holds whatever bytes were there before.
    #[inline]
    pub fn try_alloc(&self, request: Request) -> Result<ZoneHandle, ZoneError> {
        let mut state = self.state.lock();
        let slot = state.allocate(request)?;
        Ok(state.handle(slot))
    }

    /// Allocates a block that is pinned from the start, so that it cannot be purged before it is filled.
    pub fn try_alloc_pinned(&self, request: Request) -> Result<PinnedMut<'_, L>, ZoneError> {
        let mut state = self.state.lock();
        let slot = state.allocate(request)?;
        PinnedMut::new(self, &mut state, slot)
    }

    /// Gives a purged block memory again, under the same handle. That counts as a reload, and lets the
    /// zone learn how often the block is needed.
    pub fn refill(
        &self,
        handle: ZoneHandle,
        request: Request,
    ) -> Result<PinnedMut<'_, L>, ZoneError> {
        let mut state = self.state.lock();
        let slot = state.slot(handle)?;
        state.refill(slot, request)?;
        PinnedMut::new(self, &mut state, slot)
    }

    /// Frees a block that is neither pinned nor locked. A purged block keeps a small record until it
    /// is freed too.
    #[inline]
    pub fn free(&self, handle: ZoneHandle) -> Result<(), ZoneError> {
        let mut state = self.state.lock();
        let slot = state.slot(handle)?;
        state.require_loose(slot)?;
        state.free(slot);
        Ok(())
    }

    /// Pins a block for reading, which counts as a use. Any number of readers may have it at once.
    #[inline(always)]
    pub fn pin(&self, handle: ZoneHandle) -> Result<Pinned<'_, L>, ZoneError> {
        let mut state = self.state.lock_unsettled();
        state.require_own(handle)?;
        Pinned::new(self, &mut state, handle.slot, handle.generation)
    }

    /// Pins a block for writing, which counts as a use. It must have no other pin.
    #[inline]
    pub fn pin_mut(&self, handle: ZoneHandle) -> Result<PinnedMut<'_, L>, ZoneError> {
        let mut state = self.state.lock();
        let slot = state.slot(handle)?;
        PinnedMut::new(self, &mut state, slot)
    }

    /// Keeps a block where it is until [`Self::unlock`], with no guard, and returns its bytes for a
    /// device or a mixer to use. A block that is pinned for writing is refused. It is undefined
    /// behaviour to write the bytes under any pin, or to read them under one for writing.
    pub fn lock(&self, handle: ZoneHandle) -> Result<*mut [u8], ZoneError> {
        let mut state = self.state.lock();
        let slot = state.resident(handle)?;
        if state.blocks[slot].is_locked {
            return Err(ZoneError::Locked);
        }
        // A load that fails must be able to take its block back.
        if state.blocks[slot].is_being_written() {
            return Err(ZoneError::Pinned);
        }
        state.set_locked(slot, true);
        let block = &state.blocks[slot];
        Ok(core::ptr::slice_from_raw_parts_mut(
            state.memory.pointer(block.address),
            block.len,
        ))
    }

    /// Lets a locked block be moved and purged again.
    pub fn unlock(&self, handle: ZoneHandle) -> Result<(), ZoneError> {
        let mut state = self.state.lock();
        let slot = state.resident(handle)?;
        state.set_locked(slot, false);
        Ok(())
    }

    /// Gives a block that is neither pinned nor locked a new size, and keeps as much of its contents as
    /// fits. To grow, it may be moved, and others purged and moved.
    pub fn resize(&self, handle: ZoneHandle, size: usize) -> Result<(), ZoneError> {
        let mut state = self.state.lock();
        let slot = state.resident(handle)?;
        state.require_loose(slot)?;
        state.resize(slot, size)
    }

    /// A block's size. Asking does not count as a use.
    pub fn size(&self, handle: ZoneHandle) -> Result<usize, ZoneError> {
        let state = self.state.lock();
        Ok(state.blocks[state.resident(handle)?].len)
    }

    /// Makes a block permanent, or purgeable at some level.
    pub fn set_keep(&self, handle: ZoneHandle, keep: Keep) -> Result<(), ZoneError> {
        let mut state = self.state.lock();
        let slot = state.resident(handle)?;
        state.set_keep(slot, keep)
    }

    /// Gives a block another tag.
    pub fn set_tag(&self, handle: ZoneHandle, tag: Tag) -> Result<(), ZoneError> {
        let mut state = self.state.lock();
        let slot = state.slot(handle)?;
        state.tags.reserve_for(tag)?;
        state.set_tag(slot, tag);
        Ok(())
    }

    /// Gives all the blocks of one tag another, and returns how many there were.
    pub fn retag(&self, from: Tag, to: Tag) -> usize {
        self.__retag(from, to, |_| ())
    }

    /// For the C API, which hears of each block under the lock.
    #[doc(hidden)]
    pub fn __retag(&self, from: Tag, to: Tag, changed: impl FnMut(ZoneHandle)) -> usize {
        self.state.lock().retag(from, to, changed)
    }

    /// Frees all the blocks of a tag, purged ones included, except those that are pinned or locked.
    pub fn free_tag(&self, tag: Tag) -> FreedTag {
        self.__free_tag(tag, |_| ())
    }

    /// For the C API, which hears of each block just before it is freed, under the lock.
    #[doc(hidden)]
    pub fn __free_tag(&self, tag: Tag, freed: impl FnMut(ZoneHandle)) -> FreedTag {
        self.state.lock().free_tag(tag, freed)
    }

    /// Ends a frame. The zone needs frames to notice thrashing.
    pub fn end_frame(&self) {
        self.state.lock().end_frame();
    }
}
