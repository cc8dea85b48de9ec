//! A region behind a lock, for collections, threads and `#[global_allocator]`.

use core::alloc::{GlobalAlloc, Layout};
use core::fmt;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::{self, NonNull};

use lock_api::{Mutex, RawMutex};

use super::setup::{self, Pools};
use super::static_block::{Claimable, StaticBlock, start};
use super::{FreeError, Outstanding, PoolSpec, Region, RegionError, SetupError};
use crate::adapters::{ByAddress, by_address_allocator};
use crate::lock::NoLock;
use crate::{BlockState, CheckError, PoolStats, Watch};

enum Stage<'m> {
    Ready(Region<'m>),
    Waiting(&'m Claimable<[MaybeUninit<u8>]>, Pools<'m>),
}

impl<'m> Stage<'m> {
    #[inline(always)]
    fn region(&mut self) -> &mut Region<'m> {
        if let Self::Waiting(block, pools) = *self {
            *self = Self::Ready(start(block, pools));
        }
        match self {
            Self::Ready(region) => region,
            Self::Waiting(..) => unreachable!(),
        }
    }
}

/// A [`Region`] behind a lock of the user's choice, which must not itself allocate. It is an
/// [`Allocator`](crate::Allocator), and can be the global one:
///
/// ```standalone_crate
/// use larder_core::lock::SpinLock;
/// use larder_core::region::{SharedRegion, StaticBlock};
///
/// static MEMORY: StaticBlock<{ 1 << 20 }> = StaticBlock::new();
///
/// #[global_allocator]
/// static REGION: SharedRegion<'_, SpinLock> = SharedRegion::over(&MEMORY);
///
/// let level = vec![0u8; 100_000];
/// assert!(REGION.inspect(|region| region.contains(level.as_ptr())));
/// ```
pub struct SharedRegion<'m, L: RawMutex = NoLock>(Mutex<L, Stage<'m>>);

impl<'m, L: RawMutex> SharedRegion<'m, L> {
    /// Puts a region behind the lock.
    pub const fn new(region: Region<'m>) -> Self {
        Self(Mutex::new(Stage::Ready(region)))
    }

    /// A region with automatic pools, which is set up on first use. The program aborts then if
    /// another region has the block.
    ///
    /// # Panics
    ///
    /// If the block is too small. In a `static`, that is an error at compile time.
    pub const fn over<const BYTES: usize>(block: &'m StaticBlock<BYTES>) -> Self {
        Self::declare(block, None)
    }

    /// Like [`Self::over`], with an explicit layout, which is checked in the same way.
    pub const fn over_with_pools<const BYTES: usize>(
        block: &'m StaticBlock<BYTES>,
        pools: &'m [PoolSpec],
    ) -> Self {
        Self::declare(block, Some(pools))
    }

    const fn declare<const BYTES: usize>(block: &'m StaticBlock<BYTES>, pools: Pools<'m>) -> Self {
        match setup::validate(BYTES, pools) {
            Ok(()) => Self(Mutex::new(Stage::Waiting(&block.0, pools))),
            Err(SetupError::TooSmall { .. }) => panic!("the block is too small for the region"),
            Err(SetupError::DuplicatePool(_)) => panic!("two pools have one block size"),
            Err(SetupError::TooManyPools) => panic!("the region has too many pools"),
            Err(_) => panic!("a pool needs at least one block, of at least one byte"),
        }
    }

    #[inline(always)]
    fn with<R>(&self, work: impl FnOnce(&mut Region<'m>) -> R) -> R {
        work(self.0.lock().region())
    }

    /// Looks at the region with the lock held, so `look` must not use this allocator.
    pub fn inspect<R>(&self, look: impl FnOnce(&Region<'m>) -> R) -> R {
        self.with(|region| look(region))
    }

    /// As [`Region::try_alloc`].
    #[inline(always)]
    pub fn try_alloc(&self, layout: Layout) -> Result<NonNull<u8>, RegionError> {
        self.with(|region| region.try_alloc(layout))
    }

    /// As [`Region::try_realloc`].
    ///
    /// # Safety
    ///
    /// `block` is a live block of this region. On success only the result may be used.
    #[inline]
    pub unsafe fn try_realloc(
        &self,
        block: NonNull<u8>,
        new: Layout,
    ) -> Result<NonNull<u8>, RegionError> {
        // SAFETY: passed on to the caller.
        self.with(|region| unsafe { region.try_realloc(block, new) })
    }

    /// As [`Region::free`].
    ///
    /// # Safety
    ///
    /// `block` is a live block of this region, and is not used again.
    #[inline(always)]
    pub unsafe fn free(&self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        self.with(|region| unsafe { region.free(block) });
    }

    /// As [`Region::try_free`].
    ///
    /// # Safety
    ///
    /// If it is a live block, the caller gives it up.
    pub unsafe fn try_free(&self, block: NonNull<u8>) -> Result<(), FreeError> {
        // SAFETY: passed on to the caller.
        self.with(|region| unsafe { region.try_free(block) })
    }

    /// For Larder's own crates: frees a block unless it lies outside the region.
    ///
    /// # Safety
    ///
    /// If it lies inside, as for [`Self::free`].
    #[doc(hidden)]
    #[inline]
    pub unsafe fn __free_if_contained(&self, block: NonNull<u8>) -> Result<(), FreeError> {
        self.with(|region| {
            if !region.contains(block.as_ptr()) {
                return Err(FreeError::Foreign);
            }
            // SAFETY: passed on to the caller.
            unsafe { region.free(block) };
            Ok(())
        })
    }

    /// For Larder's own crates: the lock, to be held across `fork`.
    ///
    /// # Safety
    ///
    /// The caller unlocks only what it has locked.
    #[doc(hidden)]
    pub unsafe fn __lock(&self) -> &L {
        // SAFETY: passed on to the caller.
        unsafe { self.0.raw() }
    }

    /// For Larder's own crates: undoes [`Region::with_poisoning`].
    #[doc(hidden)]
    pub fn __end_poisoning(&self) {
        self.with(Region::end_poisoning);
    }

    /// As [`Region::add_block`].
    pub fn add_block(&self, memory: &'m mut [MaybeUninit<u8>]) -> Result<(), SetupError> {
        self.with(|region| region.add_block(memory))
    }

    /// As [`Region::collect`].
    pub fn collect(&self) -> usize {
        self.with(Region::collect)
    }

    /// As [`Region::stats`].
    pub fn stats(&self) -> PoolStats {
        self.inspect(Region::stats)
    }

    /// As [`Region::check`].
    pub fn check(&self) -> Result<(), CheckError> {
        self.inspect(Region::check)
    }

    /// As [`Region::shutdown`].
    pub fn shutdown(self) -> Result<(), Outstanding<'m>> {
        match self.0.into_inner() {
            Stage::Ready(region) => region.shutdown(),
            Stage::Waiting(..) => Ok(()),
        }
    }
}

// SAFETY: blocks are disjoint and fit their layouts, and the memory outlives the region.
unsafe impl<L: RawMutex> ByAddress for SharedRegion<'_, L> {
    #[inline(always)]
    fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.try_alloc(layout).ok()
    }

    #[inline(always)]
    unsafe fn give_back(&self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        unsafe { self.free(block) }
    }

    #[inline]
    unsafe fn resize(&self, block: NonNull<u8>, new: Layout) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        unsafe { self.try_realloc(block, new) }.ok()
    }
}

by_address_allocator!([L: RawMutex] SharedRegion<'_, L>);

// SAFETY: as for `Allocator`.
unsafe impl<L: RawMutex> GlobalAlloc for SharedRegion<'_, L> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        (self.try_alloc(layout)).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { self.free(NonNull::new_unchecked(block)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the block is live, and that the new layout is valid.
        let resized = unsafe {
            let new = Layout::from_size_align_unchecked(new_size, layout.align());
            self.try_realloc(NonNull::new_unchecked(block), new)
        };
        resized.map_or(ptr::null_mut(), NonNull::as_ptr)
    }
}

impl<L: RawMutex> Watch for SharedRegion<'_, L> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    /// Whoever reads the map may allocate from this region. So it is drawn first, on the stack, in
    /// 1,024 equal cells. Its used and free bytes are exact in all, and estimated in a crowded cell.
    /// The gaps are the region's own bookkeeping.
    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        self.inspect(|region| region.outline()).runs()
    }
}

impl<L: RawMutex> fmt::Debug for SharedRegion<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedRegion").field(&self.stats()).finish()
    }
}
