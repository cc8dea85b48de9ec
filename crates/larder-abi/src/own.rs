//! Allocation from this copy's own heap, tracked or not. Only the host may call these.
//!
//! They are inlined so that few of Larder's own frames stand on a recorded stack. Where one takes an
//! `Option<Layout>`, that is the block's layout if the caller knows it.

use std::alloc::Layout;
use std::ptr::NonNull;

use larder_heap::{Class, HeapError, class_of, process, resize_or_move, thread};
#[cfg(feature = "tracking")]
use larder_track::{detour, hooks};

#[inline(always)]
pub fn allocate(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    let cached = Class::of(layout).and_then(|class| match thread::fast() {
        Some(local) => local.pop(class),
        #[cfg(feature = "tracking")]
        None => hooks::allocate_cached(class, layout.size()),
        #[cfg(not(feature = "tracking"))]
        None => None,
    });
    if let Some(block) = cached {
        // SAFETY: the block is at least this long.
        unsafe { block.write_bytes(0, if zeroed { layout.size() } else { 0 }) };
        return Ok(block);
    }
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
    // SAFETY: passed on to the caller. Under full tracking nothing is read through the address.
    unsafe {
        #[cfg(feature = "tracking")]
        if thread::is_diverted() {
            if !hooks::free_cached(block, || class_of(block, None))
                && !detour::get().is_some_and(|detour| (detour.free)(block))
            {
                hooks::free(block);
            }
            return;
        }
        let cache = thread::fast().zip(class_of(block, None));
        if !cache.is_some_and(|(local, class)| local.push(class, block)) {
            process::free(block);
        }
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
        #[cfg(feature = "tracking")]
        if thread::is_diverted() {
            return hooks::reallocate(block, layout, new);
        }
        resize_or_move(
            block,
            layout,
            new,
            |new| allocate(new, false),
            || free(block),
        )
    }
}
