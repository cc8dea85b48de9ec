//! Allocation from this copy's own heap, tracked or not. Only the host may call these.
//!
//! They are inlined so that few of Larder's own frames stand on a recorded stack. Where one takes an
//! `Option<Layout>`, that is the block's layout if the caller knows it.

use std::alloc::Layout;
use std::ptr::NonNull;

use larder_heap::directory::is_in_segment;
#[cfg(not(feature = "tracking"))]
use larder_heap::process;
use larder_heap::{Class, HeapError, fast, resize_or_move};
#[cfg(feature = "stacks")]
use larder_track::guard;
#[cfg(feature = "tracking")]
use larder_track::{callbacks, detour, hooks};

use crate::{SystemFree, checked, foreign};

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
    if let Some(block) = fast::allocate_wide(layout) {
        // SAFETY: the block is at least this long.
        unsafe { block.write_bytes(0, if zeroed { layout.size() } else { 0 }) };
        return Ok(block);
    }
    let block = match checked::is_on() {
        true => checked::allocate(layout, zeroed),
        false => allocate_in_heap(layout, zeroed),
    }?;
    tell_allocated(block, layout.size());
    Ok(block)
}

// The callbacks hear of blocks at this level, where an address is the one that the program has.

#[inline(always)]
pub(crate) fn tell_allocated(_block: NonNull<u8>, _size: usize) {
    #[cfg(feature = "tracking")]
    if callbacks::are_set() {
        callbacks::allocated(_block, _size);
    }
}

#[inline(always)]
pub(crate) fn tell_freed(_block: NonNull<u8>) {
    #[cfg(feature = "tracking")]
    if callbacks::are_set() {
        callbacks::freed(_block);
    }
}

/// The functions that end in `in_heap` know only of Larder's own memory.
#[inline(always)]
pub(crate) fn allocate_in_heap(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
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
        if !free_cached(block) {
            free_uncached(block);
        }
    }
}

/// # Safety
///
/// As for [`free`], on success.
#[inline(always)]
pub(crate) unsafe fn free_cached(block: NonNull<u8>) -> bool {
    // SAFETY: passed on to the caller.
    unsafe {
        let is_cached = |class| fast::free(block, class) || fast::free_shared(block, class);
        fast::class_of(block).is_some_and(is_cached)
    }
}

/// # Safety
///
/// As for [`free`].
#[inline(always)]
pub(crate) unsafe fn free_uncached(block: NonNull<u8>) {
    // SAFETY: passed on to the caller.
    if cfg!(feature = "tracking") && unsafe { fast::free_wide(block) } {
        return;
    }
    tell_freed(block);
    // SAFETY: passed on to the caller. Under full tracking nothing is read through the address.
    unsafe {
        #[cfg(feature = "tracking")]
        if detour::get().is_some_and(|detour| (detour.free)(block)) {
            return;
        }
        if checked::is_on() {
            checked::free(block);
        } else if foreign::is_systems(block) {
            foreign::free(block);
        } else {
            free_in_heap(block);
        }
    }
}

/// # Safety
///
/// As for [`free`].
#[inline(always)]
pub(crate) unsafe fn free_in_heap(block: NonNull<u8>) {
    // SAFETY: passed on to the caller.
    unsafe {
        #[cfg(feature = "tracking")]
        hooks::free(block);
        #[cfg(not(feature = "tracking"))]
        process::free(block);
    }
}

/// At the `guard` level, reports a size that is not the block's.
#[inline(always)]
pub(crate) fn check_size(_block: NonNull<u8>, _size: usize) {
    #[cfg(feature = "stacks")]
    if guard::is_on() && _size != crate::UNKNOWN_SIZE {
        let stand_in = checked::is_on().then(|| checked::stand_in(_block));
        guard::check_size(stand_in.flatten().unwrap_or(_block), _size);
    }
}

/// Unlike a free, this hands a block of the system's back even while the tracker vets addresses.
///
/// # Safety
///
/// The caller gives up `block`, a live block of the heap or the system's.
#[inline(always)]
pub(crate) unsafe fn delete_uncached(block: NonNull<u8>, size: usize, system_free: SystemFree) {
    let is_systems = || match foreign::is_vetted() {
        true => foreign::is_outside(block) && foreign::has_block_at(block),
        false => system_free.is_some() && foreign::is_outside(block),
    };
    // SAFETY: passed on to the caller.
    unsafe {
        if checked::is_on() || !is_systems() {
            check_size(block, size);
            return free_uncached(block);
        }
        #[cfg(feature = "stacks")]
        if guard::is_on() {
            // It reports the block, and leaves it alone.
            hooks::free(block);
        }
        match system_free {
            Some(free) => free(block.as_ptr().cast()),
            None => foreign::free(block),
        }
    }
}

/// Whether the heap's fast path may read the records of a block that is being resized.
#[inline(always)]
pub(crate) fn resizes_freely(block: NonNull<u8>, layout: Option<Layout>) -> bool {
    fast::is_untagged() && (layout.is_some() || is_in_segment(block.addr().get()))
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
        if resizes_freely(block, layout) {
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
        if callbacks::are_set() {
            return reallocate_and_tell(block, layout, new);
        }
        reallocate_uncached(block, layout, new)
    }
}

/// Apart, so that without callbacks a recorded stack has no further frame.
#[cfg(feature = "tracking")]
#[cold]
#[inline(never)]
unsafe fn reallocate_and_tell(
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
) -> Result<NonNull<u8>, HeapError> {
    let told = callbacks::Resize::begin(block);
    // SAFETY: as for `reallocate`.
    let resized = unsafe { reallocate_uncached(block, layout, new) };
    told.end(resized.ok(), new.size());
    resized
}

#[inline(always)]
unsafe fn reallocate_uncached(
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: as for `reallocate`.
    unsafe {
        if checked::is_on() {
            checked::reallocate(block, new)
        } else if layout.is_none() && foreign::is_systems(block) {
            foreign::reallocate(block, new)
        } else {
            reallocate_in_heap(block, layout, new)
        }
    }
}

/// # Safety
///
/// As for [`reallocate`].
#[inline(always)]
pub(crate) unsafe fn reallocate_in_heap(
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: passed on to the caller.
    unsafe {
        #[cfg(feature = "tracking")]
        return hooks::reallocate(block, layout, new);
        #[cfg(not(feature = "tracking"))]
        resize_or_move(
            block,
            layout,
            new,
            |new| allocate_in_heap(new, false),
            || free_in_heap(block),
        )
    }
}
