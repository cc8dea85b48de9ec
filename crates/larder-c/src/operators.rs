//! The calls that C++'s `operator new` and `operator delete` jump to.

use std::alloc::GlobalAlloc;
use std::ffi::c_void;

use larder_abi::route::{self, small_layout};

use crate::HEAP;
use crate::arguments::LARDER_DEFAULT_ALIGN;
use crate::heap::{alloc_missed, larder_free};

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
    if let Some(block) = small_layout(size, LARDER_DEFAULT_ALIGN).and_then(route::cached) {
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
    let block = alloc_missed(size, LARDER_DEFAULT_ALIGN);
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
    if route::is_in_segment(block.addr())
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
