//! Where the memory comes from: the heap, or the region if there is one. Plain allocations and
//! frees reach the region through the heap's slow paths.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::c_void;
use std::ptr::NonNull;

use larder::{Heap, HeapError};
use larder_abi::route::{self, small_layout};

use crate::region;
use larder_protocol::{Figures, Settings};

const HEAP: Heap = Heap::new();

/// The alignment of a request that names none.
pub const DEFAULT_ALIGN: usize = 16;

pub type Block = NonNull<c_void>;

#[inline(always)]
pub fn alloc(size: usize, align: usize) -> Option<Block> {
    // `GlobalAlloc` answers in a register, so that `malloc` needs no stack frame.
    match Layout::from_size_align(size, align) {
        // SAFETY: the size is not zero.
        Ok(layout) if size > 0 => NonNull::new(unsafe { HEAP.alloc(layout) }.cast()),
        layout => alloc_empty(layout.ok()?.align()),
    }
}

/// The fast path of `malloc` and `new`. Their slow functions start with [`alloc_shared`].
#[inline(always)]
pub fn alloc_cached(size: usize) -> Option<Block> {
    Some(route::cached(small_layout(size, DEFAULT_ALIGN)?)?.cast())
}

#[inline(always)]
pub fn alloc_shared(size: usize) -> Option<Block> {
    Some(route::shared(small_layout(size, DEFAULT_ALIGN)?)?.cast())
}

#[cold]
#[inline(never)]
fn alloc_empty(align: usize) -> Option<Block> {
    let layout = Layout::from_size_align(1, align).ok()?;
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { HEAP.alloc(layout) }.cast())
}

#[inline(always)]
pub fn alloc_zeroed(size: usize) -> Option<Block> {
    let layout = Layout::from_size_align(size, DEFAULT_ALIGN).ok()?;
    if region::active().is_some() {
        return alloc_zeroed_by_owner(layout);
    }
    HEAP.try_alloc_zeroed(layout).ok().map(NonNull::cast)
}

#[cold]
#[inline(never)]
fn alloc_zeroed_by_owner(layout: Layout) -> Option<Block> {
    let block = alloc(layout.size(), layout.align())?;
    // SAFETY: the block is new, and at least this long.
    unsafe { block.cast::<u8>().write_bytes(0, layout.size()) };
    Some(block)
}

/// # Safety
/// `block` is a live block from this module. It stays live only on failure.
#[inline(always)]
pub unsafe fn realloc(block: Block, size: usize) -> Option<Block> {
    let layout = Layout::from_size_align(size, DEFAULT_ALIGN).ok()?;
    // SAFETY: the caller's promise.
    unsafe {
        match region::active() {
            Some(_) => realloc_by_owner(block, layout),
            None => realloc_in_heap(block, layout),
        }
    }
}

/// # Safety
/// As for [`realloc`], and the block is the heap's.
#[inline(always)]
unsafe fn realloc_in_heap(block: Block, layout: Layout) -> Option<Block> {
    // SAFETY: the caller's promise.
    let resized = unsafe { HEAP.try_realloc(block.cast(), layout) };
    resized.ok().map(NonNull::cast)
}

/// A block of the program's from before the region began moves into it.
///
/// # Safety
/// As for [`realloc`].
#[cold]
#[inline(never)]
unsafe fn realloc_by_owner(block: Block, layout: Layout) -> Option<Block> {
    // SAFETY: the caller's promise. Each owner gets its own blocks, and the copy fits both.
    unsafe {
        if let Some(region) = region::holding(block) {
            return region.realloc(block, layout);
        }
        let Some(region) = region::for_program() else {
            return realloc_in_heap(block, layout);
        };
        let (moved, kept) = (region.alloc(layout)?, usable_size(block).min(layout.size()));
        moved
            .cast::<u8>()
            .copy_from_nonoverlapping(block.cast(), kept);
        free(block.as_ptr());
        Some(moved)
    }
}

/// Frees by address alone, since programs get sizes wrong. Keeps `errno`.
///
/// # Safety
/// `block` is null, or a live block from this module that is not used again.
#[inline(always)]
pub unsafe fn free(block: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe { route::free_by_address(block.cast()) }
}

/// [`free`], but the `guard` level reports a wrong size.
///
/// # Safety
/// As for [`free`].
#[inline(always)]
pub unsafe fn free_sized(block: *mut c_void, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { route::delete(block.cast(), size, None) }
}

/// # Safety
/// `block` is a live block from this module.
pub unsafe fn usable_size(block: Block) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        match region::holding(block) {
            Some(region) => region.usable_size(block),
            None => HEAP.usable_size(block.cast()),
        }
    }
}

/// Serves this library's Rust code.
pub struct OwnBlocks;

fn or_null(block: Option<Block>) -> *mut u8 {
    block.map_or(std::ptr::null_mut(), |block| block.as_ptr().cast())
}

// SAFETY: these are `malloc`'s own functions, and the heap takes the stricter alignments alone.
unsafe impl GlobalAlloc for OwnBlocks {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match layout.align() {
            ..=DEFAULT_ALIGN => or_null(alloc(layout.size(), DEFAULT_ALIGN)),
            _ => or_null(HEAP.try_alloc(layout).ok().map(NonNull::cast)),
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match layout.align() {
            ..=DEFAULT_ALIGN => or_null(alloc_zeroed(layout.size())),
            _ => or_null(HEAP.try_alloc_zeroed(layout).ok().map(NonNull::cast)),
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe {
            match layout.align() {
                ..=DEFAULT_ALIGN => or_null(realloc(NonNull::new_unchecked(block.cast()), size)),
                _ => HEAP.realloc(block, layout, size),
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller's promise.
        unsafe { free(block.cast()) }
    }
}

/// Returns unused memory to the OS, and says how many bytes that was. A region keeps its block.
pub fn trim() -> usize {
    match region::active() {
        Some(region) => {
            region.collect();
            0
        }
        None => HEAP.trim(),
    }
}

pub fn configure(settings: &Settings) -> Result<(), HeapError> {
    if settings.limit.is_some() {
        HEAP.set_limit(settings.limit);
    }
    settings.reserve.map_or(Ok(()), |bytes| HEAP.reserve(bytes))
}

/// There are none if the program exits from a signal handler that has interrupted the heap.
pub fn figures() -> Option<Figures> {
    let stats = larder_heap::thread::CENTRAL.try_stats()?;
    Some(Figures {
        peak_committed: stats.peak_committed as u64,
        committed: stats.committed as u64,
        cached: stats.cached as u64,
        failures: stats.failures,
    })
}
