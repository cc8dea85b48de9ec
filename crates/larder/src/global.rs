//! The public face of the heap.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::{self, NonNull};
use std::time::Duration;

use larder_abi::wire::{self, MaybeSize};
use larder_abi::{HUGE_PAGES, Refusal, guest, table};
use larder_heap::{self as heap, HeapError, HeapStats, HugePages};

use crate::CheckError;
use larder_abi::route;

use crate::fiber::{as_global_allocator, on_this_thread};

/// The process's thread-caching heap. Every value of this type is a handle on the same heap.
///
/// ```
/// #[global_allocator]
/// static HEAP: larder::Heap = larder::Heap::new();
///
/// let level = vec![0u8; 1 << 20];
/// assert!(HEAP.stats().committed >= level.len());
/// ```
///
/// Every block is aligned to at least 16 bytes, and any thread may free it. No call changes `errno`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Heap;

impl Heap {
    /// The strictest alignment that is served: 1 GiB, or 64 MiB with 32-bit addresses.
    pub const MAX_ALIGN: usize = heap::MAX_ALIGN;

    /// The most free memory that one thread's cache holds in blocks of up to 64 KiB.
    pub const THREAD_CACHE_LIMIT: usize = heap::CACHE_LIMIT;

    /// A handle on the heap, which needs no set-up.
    pub const fn new() -> Self {
        Self
    }

    /// Allocates a block. A size of zero is allowed, and gives a unique block.
    #[inline(always)]
    pub fn try_alloc(&self, layout: Layout) -> Result<NonNull<u8>, HeapError> {
        on_this_thread!(route::allocate(layout))
    }

    /// Allocates a block of zeros, without touching pages that are fresh from the OS.
    #[inline]
    pub fn try_alloc_zeroed(&self, layout: Layout) -> Result<NonNull<u8>, HeapError> {
        on_this_thread!(route::allocate_zeroed(layout))
    }

    /// Gives a block a new size and alignment, in place where there is room, and keeps as much of
    /// its contents as fits. On failure the block is untouched.
    ///
    /// # Safety
    ///
    /// `block` is a live block of this heap. On success only the result may be used.
    #[inline]
    pub unsafe fn try_realloc(
        &self,
        block: NonNull<u8>,
        new: Layout,
    ) -> Result<NonNull<u8>, HeapError> {
        // SAFETY: passed on to the caller.
        unsafe { on_this_thread!(route::reallocate(block, None, new)) }
    }

    /// Frees a block by its address alone.
    ///
    /// # Safety
    ///
    /// `block` is a live block of this heap, and is not used again.
    #[inline(always)]
    pub unsafe fn free(&self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        unsafe { on_this_thread!(route::free_by_address(block.as_ptr())) }
    }

    /// How many bytes of a block may be used: at least as many as were asked for, and at the `guard`
    /// level no more.
    ///
    /// # Safety
    ///
    /// `block` is a live block of this heap.
    #[inline]
    pub unsafe fn usable_size(&self, block: NonNull<u8>) -> usize {
        // SAFETY: passed on to the caller.
        unsafe { (table().usable_size)(block) }
    }

    /// Whether an address lies in the heap's memory, in a live block or not. This takes a lock.
    pub fn contains(&self, address: *const u8) -> bool {
        (table().contains)(address)
    }

    /// Sets up the calling thread's cache now, rather than in its first allocation.
    pub fn warm_thread(&self) -> Result<(), HeapError> {
        Refusal::catch(|refusal| (table().warm_thread)(refusal).then_some(()))
    }

    /// Whether the calling thread has a cache.
    pub fn is_thread_warm(&self) -> bool {
        (table().is_thread_warm)()
    }

    /// Hands free memory back to the OS now, and returns how many bytes that was. It empties every
    /// thread's cache. The reserve stays.
    ///
    /// Without this call, memory goes back five to ten seconds after it was freed.
    pub fn trim(&self) -> usize {
        (table().trim)()
    }

    /// Does the heap's pending work for up to `budget`, and says whether some is left. Call it where
    /// the engine would otherwise wait, such as before the vertical blank.
    ///
    /// It hands back memory that has long been free, and faults memory in ahead of a growing heap.
    /// While such calls keep up with the work, allocations do none of it.
    pub fn use_idle_time(&self, budget: Duration) -> bool {
        (table().use_idle_time)(budget.as_nanos().try_into().unwrap_or(u64::MAX))
    }

    /// Chooses whether the heap may keep a thread of its own, which hands memory back while the
    /// program's threads sleep. At first it may, but only on Linux and in a process that has several
    /// threads already. Forbidding it stops it.
    pub fn allow_background_thread(&self, allow: bool) {
        (table().allow_background_thread)(allow);
    }

    /// Faults in `bytes` of free memory and keeps it, so that frames which stay within it make no
    /// system call and take no page fault. Other free memory goes back at once.
    ///
    /// On Linux, a block of some MiB that finds no place in it gets the reserve's pages moved to it,
    /// which takes system calls but no page fault. Under a limit, the reserve gives way to a request
    /// that would not fit beside it.
    ///
    /// While there is a reserve, other free memory of up to a quarter of its size is also kept until
    /// [`Self::trim`], since handing it back would be a system call in some frame.
    ///
    /// This replaces any earlier reserve, and zero gives it up. On failure the earlier one stands.
    pub fn reserve(&self, bytes: usize) -> Result<(), HeapError> {
        Refusal::catch(|refusal| (table().reserve)(bytes, refusal).then_some(()))
    }

    /// Sets or lifts a hard limit on [`HeapStats::committed`]. A request that would pass it is
    /// refused, after the heap has trimmed itself and asked the low-memory handler.
    pub fn set_limit(&self, bytes: Option<usize>) {
        (table().set_limit)(MaybeSize::new(bytes));
    }

    /// Sets the function that is called before a request is refused for want of memory. It may free
    /// something and return `true` to have the request retried, up to 256 times.
    ///
    /// It runs on the thread that is allocating, inside whatever that thread is doing, so it should
    /// only try locks and not wait for them. It may allocate, and is not called again for that.
    /// A panic counts as `false`.
    pub fn set_low_memory_handler(&self, handler: Option<fn(&HeapError) -> bool>) {
        guest::LOW_MEMORY.set(handler);
    }

    /// Chooses when memory that is committed from now on uses huge pages.
    pub fn set_huge_pages(&self, policy: HugePages) {
        (table().set_huge_pages)(wire::number(&HUGE_PAGES, policy));
    }

    /// The heap's figures.
    pub fn stats(&self) -> HeapStats {
        wire::answer(|sink| (table().stats)(sink)).unwrap_or_default()
    }

    /// Verifies the heap's accounts and its pages' free lists, and names the first broken invariant.
    /// Other threads may go on allocating.
    ///
    /// At the `guard` level it also finds writes beside a block or into a freed one. Each is
    /// reported as a fault, and fails one check.
    pub fn check(&self) -> Result<(), CheckError> {
        let broken = (table().check)().unless_empty();
        CheckError::unless(broken.is_none(), broken.unwrap_or_default())
    }
}

fn or_null(block: Result<NonNull<u8>, HeapError>) -> *mut u8 {
    block.map_or(ptr::null_mut(), NonNull::as_ptr)
}

// SAFETY: blocks are disjoint and fit their layouts, and nothing here unwinds.
unsafe impl GlobalAlloc for Heap {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        as_global_allocator!(route::allocate_or_null(layout))
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        or_null(as_global_allocator!(route::allocate_zeroed(layout)))
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is live, and a block with a classed layout is always of that class.
        unsafe { as_global_allocator!(route::free(NonNull::new_unchecked(block), layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as in `dealloc`, and the caller promises that the new layout is valid.
        or_null(unsafe {
            let new = Layout::from_size_align_unchecked(new_size, layout.align());
            as_global_allocator!(route::reallocate(
                NonNull::new_unchecked(block),
                Some(layout),
                new
            ))
        })
    }
}
