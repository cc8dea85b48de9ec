//! Where the memory comes from. No other module names the heap.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::c_void;
use std::ptr::NonNull;

use larder::{Heap, HeapError};

use crate::protocol::{Figures, Settings};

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

#[cold]
#[inline(never)]
fn alloc_empty(align: usize) -> Option<Block> {
    let layout = Layout::from_size_align(1, align).ok()?;
    HEAP.try_alloc(layout).ok().map(NonNull::cast)
}

#[inline(always)]
pub fn alloc_zeroed(size: usize) -> Option<Block> {
    let layout = Layout::from_size_align(size, DEFAULT_ALIGN).ok()?;
    HEAP.try_alloc_zeroed(layout).ok().map(NonNull::cast)
}

/// # Safety
/// `block` is a live block from this module. It stays live only on failure.
#[inline(always)]
pub unsafe fn realloc(block: Block, size: usize) -> Option<Block> {
    let layout = Layout::from_size_align(size, DEFAULT_ALIGN).ok()?;
    // SAFETY: the caller's promise.
    let resized = unsafe { HEAP.try_realloc(block.cast(), layout) };
    resized.ok().map(NonNull::cast)
}

/// Frees by address alone, since programs get sizes wrong. Keeps `errno`.
///
/// # Safety
/// `block` is null, or a live block from this module that is not used again.
#[inline(always)]
pub unsafe fn free(block: *mut c_void) {
    if let Some(block) = NonNull::new(block) {
        // SAFETY: the caller's promise.
        unsafe { HEAP.free(block.cast()) }
    }
}

/// # Safety
/// `block` is a live block from this module.
pub unsafe fn usable_size(block: Block) -> usize {
    // SAFETY: the caller's promise.
    unsafe { HEAP.usable_size(block.cast()) }
}

/// Returns unused memory to the OS, and says how many bytes that was.
pub fn trim() -> usize {
    HEAP.trim()
}

pub fn configure(settings: &Settings) -> Result<(), HeapError> {
    if settings.limit.is_some() {
        HEAP.set_limit(settings.limit);
    }
    settings.reserve.map_or(Ok(()), |bytes| HEAP.reserve(bytes))
}

pub fn figures() -> Figures {
    let stats = HEAP.stats();
    Figures {
        peak_committed: stats.peak_committed as u64,
        committed: stats.committed as u64,
        cached: stats.cached as u64,
        failures: stats.failures,
    }
}
