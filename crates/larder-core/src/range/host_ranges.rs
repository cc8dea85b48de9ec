//! A range allocator of host memory, for collections.

use core::alloc::Layout;
use core::fmt;
use core::ops::Range;
use core::ptr::NonNull;

use lock_api::RawMutex;

use super::{HostMemory, RangeAllocator, SharedRanges};
use crate::adapters::{ByAddress, by_address_allocator};
use crate::collections::Global;
use crate::lock::NoLock;
use crate::{Allocator, BlockState, CheckError, PoolStats, Watch};

/// A [`RangeAllocator`] of [`HostMemory`] as an [`Allocator`], behind a lock of the user's choice.
/// Collections own its blocks, so it has no way to free or move one but through that trait.
///
/// ```
/// use larder_core::collections::Vec;
/// use larder_core::range::{HostMemory, HostRanges, RangeAllocator};
///
/// let ranges: HostRanges = HostRanges::new(RangeAllocator::tiered(HostMemory::new(1 << 20))?);
/// let mut indices = Vec::with_capacity_in(1000, &ranges);
/// indices.extend(0..1000u32);
/// assert_eq!(ranges.stats().used, 4000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct HostRanges<L: RawMutex = NoLock, A: Allocator + Clone = Global>(
    SharedRanges<HostMemory<A>, L>,
);

impl<L: RawMutex, A: Allocator + Clone> HostRanges<L, A> {
    /// Takes an allocator over. Whatever is allocated in it stays so until this is dropped.
    pub const fn new(ranges: RangeAllocator<HostMemory<A>>) -> Self {
        Self(SharedRanges::new(ranges))
    }

    /// As [`RangeAllocator::stats`].
    pub fn stats(&self) -> PoolStats {
        self.0.stats()
    }

    /// As [`RangeAllocator::check`].
    pub fn check(&self) -> Result<(), CheckError> {
        self.0.check()
    }

    /// As [`RangeAllocator::trim`].
    pub fn trim(&self) -> u64 {
        self.0.lock().trim()
    }
}

// SAFETY: live ranges are disjoint, `HostMemory` aligns its chunks as strictly as any request that
// is served, and a chunk stays while it holds a range. Nothing else can free or move one.
unsafe impl<L: RawMutex, A: Allocator + Clone> ByAddress for HostRanges<L, A> {
    fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (size, align) = (layout.size() as u64, layout.align() as u64);
        NonNull::new(self.0.try_alloc(size, align).ok()?.1)
    }

    unsafe fn give_back(&self, block: NonNull<u8>) {
        // The block is live, so it is found.
        let _ = self.0.lock().free_at(&block.as_ptr());
    }

    unsafe fn resize(&self, block: NonNull<u8>, new: Layout) -> Option<NonNull<u8>> {
        let (old, size) = {
            let mut ranges = self.0.lock();
            let handle = ranges.handle_at(&block.as_ptr()).ok()?;
            // The caller's pointer may have no right to the padding.
            let old = NonNull::new(ranges.pointer(handle).ok()?)?;
            (old, ranges.size(handle).ok()? as usize)
        };
        let fits = new.size() <= size && old.addr().get().is_multiple_of(new.align());
        if fits && new.size() > size / 2 {
            return Some(old);
        }
        let Some(moved) = self.take(new) else {
            return fits.then_some(old);
        };
        // SAFETY: both blocks are live and hold that many bytes, and the caller gives the old one up.
        unsafe {
            moved.copy_from_nonoverlapping(old, size.min(new.size()));
            self.give_back(old);
        }
        Some(moved)
    }
}

by_address_allocator!([L: RawMutex, A: Allocator + Clone] HostRanges<L, A>);

impl<L: RawMutex, A: Allocator + Clone> Watch for HostRanges<L, A> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        self.0.blocks()
    }
}

impl<L: RawMutex, A: Allocator + Clone> fmt::Debug for HostRanges<L, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HostRanges").field(&self.0).finish()
    }
}
