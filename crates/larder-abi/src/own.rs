//! Allocation from this copy's own heap, tracked or not. Only the host may call these.
//!
//! They are inlined so that few of Larder's own frames stand on a recorded stack. Where one takes an
//! `Option<Layout>`, that is the block's layout if the caller knows it.

use std::alloc::Layout;
use std::ptr::NonNull;

#[cfg(not(feature = "tracking"))]
use larder_heap::process;
use larder_heap::{Class, HeapError, fast, resize_or_move};
#[cfg(feature = "tracking")]
use larder_track::{detour, hooks};

#[inline(always)]
pub fn allocate(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    let cached = |class| fast::allocate(class).or_else(|| fast::allocate_shared(class));
    let Some(block) = Class::of(layout).and_then(cached) else {
        return allocate_uncached(layout, zeroed);
    };
    // SAFETY: the block is at least this long.
    unsafe { block.write_bytes(0, if zeroed { layout.size() } else { 0 }) };
    Ok(block)
}

#[inline(always)]
pub(crate) fn allocate_uncached(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    #[cfg(feature = "tracking")]
    return hooks::allocate(layout, zeroed);
    #[cfg(not(feature = "tracking"))]
    process::allocate(layout).map(|block| block.into_start(zeroed))
}

/// # Safety
///
/// The caller gives up `block`, a live block of the heap.
#[inline(always)]
pub unsafe fn free(block: NonNull<u8>) {
    // SAFETY: passed on to the caller.
    unsafe {
        let is_cached = |class| fast::free(block, class) || fast::free_shared(block, class);
        if !fast::class_of(block).is_some_and(is_cached) {
            free_uncached(block);
        }
    }
}

/// # Safety
///
/// As for [`free`].
#[inline(always)]
pub(crate) unsafe fn free_uncached(block: NonNull<u8>) {
    // SAFETY: passed on to the caller. Under full tracking nothing is read through the address.
    unsafe {
        #[cfg(feature = "tracking")]
        if !detour::get().is_some_and(|detour| (detour.free)(block)) {
            hooks::free(block);
        }
        #[cfg(not(feature = "tracking"))]
        process::free(block);
    }
}

/// # Safety
///
/// `block` is a live block of the heap, which the caller gives up on success.
#[inline(always)]
pub unsafe fn reallocate(
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: passed on to the caller.
    unsafe {
        if fast::is_untagged() {
            let allocate = |new| allocate(new, false);
            return resize_or_move(block, layout, new, allocate, || free(block));
        }
        let class = layout.map_or_else(|| fast::class_of(block), Class::of);
        if let Some((from, to)) = class.zip(Class::of(new)) {
            let keep = layout.map_or(from.size(), |old| old.size()).min(new.size());
            let free_slowly = || free_uncached(block);
            if let Some(resized) = fast::reallocate_tagged(block, (from, to), keep, free_slowly) {
                return Ok(resized);
            }
        }
        #[cfg(feature = "tracking")]
        return hooks::reallocate(block, layout, new);
        #[cfg(not(feature = "tracking"))]
        resize_or_move(
            block,
            layout,
            new,
            |new| allocate(new, false),
            || free(block),
        )
    }
}
