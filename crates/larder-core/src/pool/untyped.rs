//! The pool of raw blocks.

use core::alloc::Layout;
use core::fmt;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

use super::raw::{self, RawPool};
use super::{FreeError, PoolFull, SetupError};
use crate::adapters::{ByAddress, by_address_allocator};
#[cfg(feature = "alloc")]
use crate::collections::Global;
use crate::watch::{self, BlockState, PoolStats, Watch};
use crate::{Allocator, Borrowed, CheckError, checker};

const CACHE_LINE: usize = 64;

/// A fixed number of blocks with one layout, in memory that it borrows or owns.
///
/// A block has no header, and costs one bit. The pool never reads or writes a block, so no misuse of
/// one can corrupt it. As an [`Allocator`], it serves any request that fits a block.
pub struct Pool<
    #[cfg(feature = "alloc")] A: Allocator = Global,
    #[cfg(not(feature = "alloc"))] A: Allocator,
> {
    raw: RawPool,
    /// That of all the pool's memory.
    layout: Layout,
    block_align: usize,
    /// A checker is told of each block.
    is_checked: bool,
    allocator: A,
}

// SAFETY: the pool alone uses its memory.
unsafe impl<A: Allocator + Send> Send for Pool<A> {}

/// A block's size with its padding, and the alignment of the pool's start.
const fn shape(block: Layout) -> (usize, usize) {
    let size = if block.size() == 0 { 1 } else { block.size() };
    let word = align_of::<usize>();
    let align = if block.align() < word {
        word
    } else {
        block.align()
    };
    (size.next_multiple_of(block.align()), align)
}

impl<'m> Pool<Borrowed<'m>> {
    /// A pool of as many blocks as fit the caller's memory.
    pub fn new(memory: &'m mut [MaybeUninit<u8>], block: Layout) -> Result<Self, SetupError> {
        let (size, align) = shape(block);
        let padding = memory.as_ptr().addr().wrapping_neg() & (align - 1);
        let given = memory.len();
        let fits = |count| raw::bytes_for(size, count).saturating_add(padding) <= given;
        if !fits(1) {
            let needed = Self::bytes_for(block, 1);
            return Err(SetupError::TooSmall { needed, given });
        }
        let (mut enough, mut too_many) = (1, given / size + 1);
        while enough + 1 < too_many {
            match enough.midpoint(too_many) {
                count if fits(count) => enough = count,
                count => too_many = count,
            }
        }
        let memory = &mut memory[padding..];
        let (layout, start) = (Layout::for_value(memory), NonNull::from(memory).cast());
        // SAFETY: the memory is aligned, long enough, and borrowed for as long as the pool lives.
        Ok(unsafe { Self::over(start, layout, block, enough, Borrowed::new()) })
    }

    /// How much memory holds at least `count` blocks, wherever it lies.
    pub const fn bytes_for(block: Layout, count: usize) -> usize {
        let (size, align) = shape(block);
        raw::bytes_for(size, count).saturating_add(align - 1)
    }
}

#[cfg(feature = "alloc")]
impl Pool<Global> {
    /// A pool of `count` blocks, in memory from the global allocator.
    pub fn with_capacity(block: Layout, count: usize) -> Result<Self, SetupError> {
        Self::with_capacity_in(block, count, Global)
    }
}

impl<A: Allocator> Pool<A> {
    /// A pool of `count` blocks, in memory from `allocator`.
    pub fn with_capacity_in(block: Layout, count: usize, allocator: A) -> Result<Self, SetupError> {
        if count == 0 {
            return Err(SetupError::EmptyPool);
        }
        let (size, align) = shape(block);
        let needed = raw::bytes_for(size, count);
        let refused = SetupError::OutOfMemory { needed };
        // Blocks then span no more cache lines than they must.
        let align = align.max(1 << (size | CACHE_LINE).trailing_zeros());
        let layout = Layout::from_size_align(needed, align).map_err(|_| refused)?;
        let memory = allocator.allocate(layout).map_err(|_| refused)?;
        // SAFETY: the memory is aligned, long enough, and freed only with the pool.
        Ok(unsafe { Self::over(memory.cast(), layout, block, count, allocator) })
    }

    /// # Safety
    ///
    /// As for [`RawPool::new`]. The memory has `layout`, and may be passed to `allocator` in the end.
    unsafe fn over(
        start: NonNull<u8>,
        layout: Layout,
        block: Layout,
        count: usize,
        allocator: A,
    ) -> Self {
        let (size, _) = shape(block);
        // SAFETY: passed on to the caller, and `drop` gives the memory back.
        let raw = unsafe {
            checker::scan_for_pointers(start.as_ptr(), layout.size());
            checker::allow(start.as_ptr(), layout.size());
            checker::forbid(start.as_ptr(), size * count);
            RawPool::new(start, size, count)
        };
        Self {
            raw,
            layout,
            block_align: block.align(),
            is_checked: checker::is_poisoning(),
            allocator,
        }
    }

    #[inline(always)]
    fn allocate_block(&self) -> Option<NonNull<u8>> {
        let block = self.raw.allocate()?;
        if self.is_checked {
            // SAFETY: the block was free.
            unsafe { self.tell_checker(checker::allow, block) };
        }
        Some(block)
    }

    /// # Safety
    ///
    /// As for `tell`, with one of the blocks.
    #[cold]
    #[inline(never)]
    unsafe fn tell_checker(&self, tell: unsafe fn(*const u8, usize), block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        unsafe { tell(block.as_ptr(), self.block_size()) }
    }

    /// Takes a block.
    #[inline(always)]
    pub fn try_alloc(&self) -> Result<NonNull<u8>, PoolFull> {
        self.allocate_block().ok_or_else(|| PoolFull {
            block_size: self.block_size(),
            blocks: self.capacity(),
            value: (),
        })
    }

    /// Frees a block, or says why the address is not that of a live one.
    ///
    /// # Safety
    ///
    /// If it is a live block, the caller gives it up.
    #[inline(always)]
    pub unsafe fn try_free(&self, block: NonNull<u8>) -> Result<(), FreeError> {
        self.raw.free(block.addr().get())?;
        if self.is_checked {
            // SAFETY: the block is free again.
            unsafe { self.tell_checker(checker::forbid, block) };
        }
        Ok(())
    }

    /// Whether an address lies in one of the blocks, live or not.
    #[inline]
    pub fn contains(&self, address: *const u8) -> bool {
        self.raw.contains(address.addr())
    }

    /// Whether a live block starts at an address.
    #[inline]
    pub fn is_allocated(&self, address: *const u8) -> bool {
        self.raw.find(address.addr()).is_ok()
    }

    /// The bytes in each block, padding included.
    pub fn block_size(&self) -> usize {
        self.raw.block_size()
    }

    /// How many blocks there are.
    pub fn capacity(&self) -> usize {
        self.raw.count()
    }

    /// How many of them are in use.
    pub fn live(&self) -> usize {
        self.raw.live()
    }

    /// The blocks that are in use, in the order of their addresses.
    pub fn used_blocks(&self) -> impl Iterator<Item = NonNull<u8>> {
        (self.raw.blocks()).filter_map(|(block, is_live)| is_live.then_some(block))
    }

    /// The pool's figures.
    pub fn stats(&self) -> PoolStats {
        self.raw.stats()
    }

    /// Verifies the pool's invariants.
    pub fn check(&self) -> Result<(), CheckError> {
        self.raw.check()
    }

    #[inline(always)]
    fn admit(&self, layout: Layout) -> Option<()> {
        if layout.size() > self.block_size() || layout.align() > self.block_align {
            self.raw.count_failure();
            return None;
        }
        Some(())
    }
}

// SAFETY: blocks are disjoint, fit their layouts, and stay until the pool is dropped.
unsafe impl<A: Allocator> ByAddress for Pool<A> {
    #[inline(always)]
    fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.admit(layout)?;
        self.allocate_block()
    }

    #[inline(always)]
    unsafe fn give_back(&self, block: NonNull<u8>) {
        // SAFETY: the caller promises that it is live.
        let _ = unsafe { self.try_free(block) };
    }

    unsafe fn resize(&self, block: NonNull<u8>, new: Layout) -> Option<NonNull<u8>> {
        self.admit(new)?;
        // The caller's pointer may be good for the old size only.
        Some(self.raw.start().with_addr(block.addr()))
    }
}

by_address_allocator!([A: Allocator] Pool<A>);

impl<A: Allocator> Watch for Pool<A> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        let run = |(_, is_live)| (self.block_size(), BlockState::used_if(is_live));
        watch::end_to_end(self.raw.blocks().map(run))
    }
}

impl<A: Allocator> Drop for Pool<A> {
    fn drop(&mut self) {
        // SAFETY: the memory is the allocator's, and is not used again.
        unsafe {
            checker::give_back(self.raw.start().as_ptr(), self.layout.size());
            self.allocator.deallocate(self.raw.start(), self.layout);
        }
    }
}

impl<A: Allocator> fmt::Debug for Pool<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.stats()).finish()
    }
}
