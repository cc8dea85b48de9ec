//! The public face of a region.

use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

use super::checked::quietly;
use super::outline::Outline;
use super::setup::Pools;
use super::state::State;
use super::{Block, FreeError, Outstanding, PoolSpec, RegionError, RegionErrorKind, SetupError};
use crate::checker::Quiet;
use crate::{BlockState, CheckError, PoolStats, Watch};

/// A whole `malloc` inside memory that it borrows, with all its bookkeeping in that memory. Small
/// requests go to pools and the rest to a general heap, in bounded time.
///
/// This is the raw form, for one owner. [`SharedRegion`](super::SharedRegion) serves collections,
/// threads and `#[global_allocator]`.
pub struct Region<'m> {
    state: NonNull<State>,
    memory: PhantomData<&'m mut [MaybeUninit<u8>]>,
}

// SAFETY: the region alone uses its state.
unsafe impl Send for Region<'_> {}
// SAFETY: nothing is written through a shared region.
unsafe impl Sync for Region<'_> {}

impl<'m> Region<'m> {
    /// The most pools in an explicit layout.
    pub const MAX_POOLS: usize = 64;
    /// The most blocks of memory in one region.
    pub const MAX_BLOCKS: usize = 64;

    /// A region with automatic pools, which take pages from the heap as they need them.
    pub fn new(memory: &'m mut [MaybeUninit<u8>]) -> Result<Self, SetupError> {
        Self::create(memory, None)
    }

    /// A region with exactly these pools, followed by the heap. With none, it is a heap alone.
    pub fn with_pools(
        memory: &'m mut [MaybeUninit<u8>],
        pools: &[PoolSpec],
    ) -> Result<Self, SetupError> {
        Self::create(memory, Some(pools))
    }

    pub(super) fn create(
        memory: &'m mut [MaybeUninit<u8>],
        pools: Pools<'_>,
    ) -> Result<Self, SetupError> {
        Ok(Self {
            // SAFETY: the memory is borrowed for as long as the region lives.
            state: unsafe { State::create(memory, pools) }?,
            memory: PhantomData,
        })
    }

    #[inline(always)]
    fn state(&self) -> &State {
        // SAFETY: the state is this region's alone.
        unsafe { self.state.as_ref() }
    }

    #[inline(always)]
    fn state_mut(&mut self) -> &mut State {
        // SAFETY: the state is this region's alone.
        unsafe { self.state.as_mut() }
    }

    /// Under AddressSanitizer or Valgrind, has each use of free memory reported. The memory stays
    /// poisoned until [`Self::shutdown`], since a region has no destructor.
    #[must_use]
    pub fn with_poisoning(mut self) -> Self {
        self.state_mut().start_checking();
        self
    }

    pub(super) fn end_poisoning(&mut self) {
        self.state_mut().stop_checking();
    }

    /// Gives the heap another block of memory. No allocation spans two blocks.
    pub fn add_block(&mut self, memory: &'m mut [MaybeUninit<u8>]) -> Result<(), SetupError> {
        let _quiet = Quiet::new();
        // SAFETY: the memory is borrowed for as long as the region lives.
        unsafe { self.state_mut().add_block(memory) }
    }

    /// Allocates a block. A size of zero is allowed, and gives a unique block.
    #[inline(always)]
    pub fn try_alloc(&mut self, layout: Layout) -> Result<NonNull<u8>, RegionError> {
        let block = match self.state().is_checked {
            true => self.state_mut().allocate_checked(layout),
            false => self.state_mut().allocate(layout),
        };
        block.ok_or_else(|| self.refuse(layout))
    }

    /// Gives a block a new size and alignment, in place where there is room, and keeps as much of its
    /// contents as fits. Shrinking never fails. On failure the block is untouched.
    ///
    /// # Safety
    ///
    /// `block` is a live block of this region. On success only the result may be used.
    #[inline]
    pub unsafe fn try_realloc(
        &mut self,
        block: NonNull<u8>,
        new: Layout,
    ) -> Result<NonNull<u8>, RegionError> {
        // SAFETY: passed on to the caller.
        let resized = unsafe {
            match self.state().is_checked {
                true => self.state_mut().reallocate_checked(block, new),
                false => self.state_mut().reallocate(block, new),
            }
        };
        resized.ok_or_else(|| self.refuse(new))
    }

    #[cold]
    #[inline(never)]
    fn refuse(&mut self, layout: Layout) -> RegionError {
        self.state_mut().failures += 1;
        let (state, available) = (self.state(), self.free_bytes());
        let needed = super::heap::size_for(layout.size());
        let kind = if needed > state.capacity {
            RegionErrorKind::TooLarge
        } else if needed > available {
            RegionErrorKind::Full
        } else {
            RegionErrorKind::Fragmented
        };
        RegionError {
            kind,
            layout,
            available,
            largest_free: self.largest_free(),
        }
    }

    /// Frees a block by its address alone.
    ///
    /// # Safety
    ///
    /// `block` is a live block of this region, and is not used again.
    #[inline(always)]
    pub unsafe fn free(&mut self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        unsafe {
            match self.state().is_checked {
                true => self.state_mut().free_checked(block),
                false => self.state_mut().free(block),
            }
        }
    }

    /// Frees a block, or says why the address is not that of a live one. Only the region's own
    /// records are believed, so nothing that a user wrote can pass for a header.
    ///
    /// # Safety
    ///
    /// If it is a live block, the caller gives it up.
    pub unsafe fn try_free(&mut self, block: NonNull<u8>) -> Result<(), FreeError> {
        let _quiet = Quiet::new();
        let block =
            (self.state().find(block.addr().get())).ok_or_else(|| self.state().explain(block))?;
        // SAFETY: it is live, and the caller gives it up.
        unsafe { self.free(block) };
        Ok(())
    }

    /// How many bytes of a block may be used: at least as many as were asked for.
    ///
    /// # Safety
    ///
    /// `block` is a live block of this region.
    #[inline]
    pub unsafe fn usable_size(&self, block: NonNull<u8>) -> usize {
        let _quiet = Quiet::new();
        // SAFETY: passed on to the caller.
        unsafe { self.state().usable_size(block) }
    }

    /// Whether an address lies in the region's memory, in a live block or not.
    #[inline]
    pub fn contains(&self, address: *const u8) -> bool {
        self.state().area_of(address.addr()).is_some()
    }

    /// Whether a live block starts at an address.
    pub fn is_allocated(&self, address: *const u8) -> bool {
        let _quiet = Quiet::new();
        self.state().find(address.addr()).is_some()
    }

    /// Hands the automatic pools' empty pages back to the heap, and returns how many bytes that was.
    /// It also merges the freed blocks that wait for reuse. This happens by itself before any refusal.
    pub fn collect(&mut self) -> usize {
        let _quiet = Quiet::new();
        self.state_mut().collect()
    }

    /// The size of the largest free block. [`Self::collect`] may make a larger one.
    pub fn largest_free(&self) -> usize {
        let _quiet = Quiet::new();
        let in_pools = self.pools().map(|(_, pool)| pool.largest_free as usize);
        let state = self.state();
        in_pools.fold(
            state.heap.largest_free().max(state.quick.largest_free()),
            usize::max,
        )
    }

    /// The bytes that are free, in the heap and the pools together.
    pub fn free_bytes(&self) -> usize {
        let state = self.state();
        let in_pages = |class: &super::class::Class| {
            (class.pages() << state.page_shift) - class.stats().capacity as usize
        };
        state.capacity - state.used - state.classes().iter().map(in_pages).sum::<usize>()
    }

    /// The `peak` of [`Self::stats`], cheap enough to read after every allocation.
    #[inline]
    pub fn peak(&self) -> usize {
        self.state().peak
    }

    /// The blocks that are allocated.
    pub fn used_blocks(&self) -> impl Iterator<Item = Block> {
        quietly(|| self.state().blocks()).filter(Block::is_used)
    }

    /// The blocks that are free.
    pub fn free_blocks(&self) -> impl Iterator<Item = Block> {
        quietly(|| self.state().blocks()).filter(|block| !block.is_used())
    }

    /// Each pool's block size and figures. An overflow is a request that spilled from it.
    pub fn pools(&self) -> impl Iterator<Item = (usize, PoolStats)> {
        let fixed = self.state().fixed().iter().map(|pool| {
            let mut stats = pool.raw.stats();
            stats.overflows = core::mem::take(&mut stats.failures);
            (pool.raw.block_size(), stats)
        });
        let automatic = self.state().classes().iter();
        fixed.chain(automatic.map(|class| (class.shape.block_size.into(), class.stats())))
    }

    /// The region's figures. `used` counts whole blocks, with their headers, and `overflows` the
    /// requests that spilled from a pool.
    pub fn stats(&self) -> PoolStats {
        let state = self.state();
        PoolStats {
            capacity: state.capacity as u64,
            used: state.used as u64,
            peak: state.peak as u64,
            largest_free: self.largest_free() as u64,
            failures: state.failures,
            overflows: self.pools().map(|(_, pool)| pool.overflows).sum(),
            frame_overflows: 0,
            enough: 0,
        }
    }

    /// Verifies every invariant, and names the first broken one. It finds most writes past a block's
    /// end or into a freed one.
    pub fn check(&self) -> Result<(), CheckError> {
        let _quiet = Quiet::new();
        self.state().check()
    }

    /// Ends the region, and lists the blocks that were never freed, if there are any.
    pub fn shutdown(mut self) -> Result<(), Outstanding<'m>> {
        self.end_poisoning();
        match self.state().used {
            0 => Ok(()),
            _ => Err(Outstanding(self)),
        }
    }

    pub(super) fn outline(&self) -> Outline {
        let _quiet = Quiet::new();
        Outline::new(self.state(), self.free_bytes())
    }
}

impl Watch for Region<'_> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    /// The gaps between the ranges are the region's own bookkeeping.
    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        let (state, mut next_base) = (self.state(), 0);
        state.first.and_later().flat_map(move |area| {
            let base = next_base;
            next_base += area.addresses.len() as u64;
            quietly(move || state.blocks_in(area)).map(move |block| {
                let start = base + (block.start().addr().get() - area.addresses.start) as u64;
                let range = start - block.header() as u64..start + block.size() as u64;
                (range, BlockState::used_if(block.is_used()))
            })
        })
    }
}

impl fmt::Debug for Region<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Region").field(&self.stats()).finish()
    }
}
