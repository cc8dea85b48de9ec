//! A range allocator behind a lock.

use alloc::vec::Vec;
use core::fmt;
use core::ops::{DerefMut, Range};

use lock_api::{Mutex, RawMutex};

use super::{Backend, RangeAllocator, RangeError, RangeHandle};
use crate::{BlockState, CheckError, PoolStats, Watch};

/// A [`RangeAllocator`] that threads can share, behind a lock of the user's choice. The back end is
/// called with the lock held.
pub struct SharedRanges<B: Backend, L: RawMutex>(Mutex<L, RangeAllocator<B>>);

impl<B: Backend, L: RawMutex> SharedRanges<B, L> {
    /// Puts an allocator behind the lock.
    pub const fn new(ranges: RangeAllocator<B>) -> Self {
        Self(Mutex::new(ranges))
    }

    /// Takes the lock, for all that the allocator offers. Copies for planned moves need not hold it.
    pub fn lock(&self) -> impl DerefMut<Target = RangeAllocator<B>> {
        self.0.lock()
    }

    /// As [`RangeAllocator::try_alloc`].
    #[inline]
    pub fn try_alloc(
        &self,
        size: u64,
        align: u64,
    ) -> Result<(RangeHandle, B::Pointer), RangeError<B::Error>> {
        self.lock().try_alloc(size, align)
    }

    /// As [`RangeAllocator::free`].
    #[inline]
    pub fn free(&self, handle: RangeHandle) -> Result<(), RangeError<B::Error>> {
        self.lock().free(handle)
    }

    /// As [`RangeAllocator::free_after`].
    pub fn free_after(&self, handle: RangeHandle, fence: u64) -> Result<(), RangeError<B::Error>> {
        self.lock().free_after(handle, fence)
    }

    /// As [`RangeAllocator::retire`].
    pub fn retire(&self, completed: u64) -> usize {
        self.lock().retire(completed)
    }

    /// As [`RangeAllocator::stats`].
    pub fn stats(&self) -> PoolStats {
        self.lock().stats()
    }

    /// As [`RangeAllocator::check`].
    pub fn check(&self) -> Result<(), CheckError> {
        self.lock().check()
    }

    /// Takes the allocator back.
    pub fn into_inner(self) -> RangeAllocator<B> {
        self.0.into_inner()
    }
}

impl<B: Backend, L: RawMutex> Watch for SharedRanges<B, L> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    /// A copy, so that the lock is not held while the map is read.
    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        Vec::from_iter(self.lock().blocks()).into_iter()
    }
}

impl<B: Backend, L: RawMutex> fmt::Debug for SharedRanges<B, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedRanges").field(&self.0).finish()
    }
}
