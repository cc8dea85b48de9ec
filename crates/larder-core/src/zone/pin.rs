//! The guards through which a block's bytes are reached.

use core::fmt;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};

use bytemuck::Pod;

use super::state::State;
use super::{Zone, ZoneError, ZoneHandle};
use crate::lock::{NoLock, RawMutex};

/// A block's bytes, for reading. The block stays where it is until all its pins are dropped.
pub struct Pinned<'z, L: RawMutex = NoLock> {
    zone: &'z Zone<'z, L>,
    slot: u32,
    bytes: *mut [u8],
}

/// A block's bytes, for writing. It is the block's only pin.
pub struct PinnedMut<'z, L: RawMutex = NoLock>(Pinned<'z, L>);

// SAFETY: it is a reference to bytes, and one to the zone.
unsafe impl<L: RawMutex + Sync> Send for Pinned<'_, L> {}
// SAFETY: likewise.
unsafe impl<L: RawMutex + Sync> Sync for Pinned<'_, L> {}

impl<'z, L: RawMutex> Pinned<'z, L> {
    /// `state` is the zone's.
    #[inline(always)]
    pub(super) fn new(
        zone: &'z Zone<'_, L>,
        state: &mut State<'_>,
        slot: u32,
        generation: u32,
    ) -> Result<Self, ZoneError> {
        Ok(Self::of(zone, slot, state.pin(slot, generation)?))
    }

    #[inline(always)]
    fn of(zone: &'z Zone<'_, L>, slot: u32, bytes: *mut [u8]) -> Self {
        // SAFETY: a pin stores nothing in the zone, so the zone's own lifetime may be shortened.
        let zone = unsafe { &*core::ptr::from_ref(zone).cast::<Zone<'z, L>>() };
        Self { zone, slot, bytes }
    }

    /// The block's handle.
    pub fn handle(&self) -> ZoneHandle {
        self.zone.state.lock().handle(self.slot)
    }

    /// The bytes as a slice of plain data. The block must have been asked for with its alignment, so
    /// that this does not depend on where the block happens to lie.
    pub fn as_slice<T: Pod>(&self) -> Result<&[T], ZoneError> {
        self.require_alignment::<T>()?;
        bytemuck::try_cast_slice(self).map_err(|_| ZoneError::BadCast)
    }

    fn require_alignment<T>(&self) -> Result<(), ZoneError> {
        match self.zone.state.lock().blocks[self.slot].align() >= align_of::<T>() {
            true => Ok(()),
            false => Err(ZoneError::BadCast),
        }
    }
}

impl<'z, L: RawMutex> PinnedMut<'z, L> {
    /// `state` is the zone's.
    #[inline(always)]
    pub(super) fn new(
        zone: &'z Zone<'_, L>,
        state: &mut State<'_>,
        slot: u32,
    ) -> Result<Self, ZoneError> {
        Ok(Self(Pinned::of(zone, slot, state.pin_mut(slot)?)))
    }

    /// The block's handle.
    pub fn handle(&self) -> ZoneHandle {
        self.0.handle()
    }

    /// The bytes as a slice of plain data, as [`Pinned::as_slice`] gives them.
    pub fn as_mut_slice<T: Pod>(&mut self) -> Result<&mut [T], ZoneError> {
        self.0.require_alignment::<T>()?;
        bytemuck::try_cast_slice_mut(self).map_err(|_| ZoneError::BadCast)
    }

    /// Lets others read the block too, with no moment in which it could be purged.
    pub fn into_shared(self) -> Pinned<'z, L> {
        let zone = self.0.zone;
        self.share(&mut zone.state.lock())
    }

    /// `state` is the zone's.
    pub(super) fn share(self, state: &mut State<'_>) -> Pinned<'z, L> {
        state.share_pin(self.0.slot);
        self.0
    }

    pub(super) fn slot(&self) -> u32 {
        self.0.slot
    }

    /// Unpins the block, and returns its slot. `state` is the zone's.
    pub(super) fn release(self, state: &mut State<'_>) -> u32 {
        let slot = ManuallyDrop::new(self).0.slot;
        state.unpin(slot);
        slot
    }
}

impl<L: RawMutex> Deref for Pinned<'_, L> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: the zone's bytes are initialised, and this pin keeps these in place and unwritten.
        unsafe { &*self.bytes }
    }
}

impl<L: RawMutex> Deref for PinnedMut<'_, L> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl<L: RawMutex> DerefMut for PinnedMut<'_, L> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: this is the block's only pin.
        unsafe { &mut *self.0.bytes }
    }
}

impl<L: RawMutex> Drop for Pinned<'_, L> {
    #[inline(always)]
    fn drop(&mut self) {
        self.zone.state.lock_unsettled().unpin(self.slot);
    }
}

impl<L: RawMutex> fmt::Debug for Pinned<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pinned").field(&self.bytes).finish()
    }
}

impl<L: RawMutex> fmt::Debug for PinnedMut<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PinnedMut").field(&self.0.bytes).finish()
    }
}
