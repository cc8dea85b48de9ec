//! The calls that C++'s `operator new` and `operator delete` jump to.

use std::alloc::GlobalAlloc;
use std::ffi::c_void;

use crate::HEAP;
use crate::arguments::LARDER_DEFAULT_ALIGN;
use crate::heap::{larder_alloc, larder_free, small_layout};

/// Answers a request that the heap has refused. Unlike other callbacks, it may throw.
pub type larder_fallback =
    Option<unsafe extern "C-unwind" fn(size: usize, align: usize) -> *mut c_void>;

/// `larder_alloc`, but a refusal gives the result of `fallback`, unless that is null. A wrapper that
/// has nothing left to test compiles to one jump.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn larder_alloc_or_else(
    size: usize,
    fallback: larder_fallback,
) -> *mut c_void {
    if let Some(layout) = small_layout(size, LARDER_DEFAULT_ALIGN)
        && let Some(block) = HEAP.__alloc_cached(layout)
    {
        return block.as_ptr().cast();
    }
    std::hint::cold_path();
    // SAFETY: the caller's promise.
    unsafe { alloc_slowly_or_else(size, fallback) }
}

#[inline(never)]
unsafe extern "C-unwind" fn alloc_slowly_or_else(
    size: usize,
    fallback: larder_fallback,
) -> *mut c_void {
    let block = larder_alloc(size);
    match fallback {
        // SAFETY: the caller gave it to be called here. An exception finds nothing to drop.
        Some(fallback) if block.is_null() => unsafe { fallback(size, LARDER_DEFAULT_ALIGN) },
        _ => block,
    }
}

/// `larder_free_sized` with an alignment of 16.
/// cbindgen:postfix=LARDER_NOEXCEPT_
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_free_sized_default(block: *mut c_void, size: usize) {
    if !block.is_null()
        && let Some(layout) = small_layout(size, LARDER_DEFAULT_ALIGN)
    {
        // SAFETY: the caller gives up a live block of this layout.
        return unsafe { HEAP.dealloc(block.cast(), layout) };
    }
    std::hint::cold_path();
    // SAFETY: the caller's promise.
    unsafe { free_slowly(block) }
}

#[inline(never)]
unsafe extern "C" fn free_slowly(block: *mut c_void) {
    // SAFETY: passed on to the caller.
    unsafe { larder_free(block) }
}
