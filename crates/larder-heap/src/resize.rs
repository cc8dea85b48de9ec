//! What a free or a reallocation needs to know of a block. An `Option<Layout>` is the block's
//! layout, if the caller knows it.

use std::alloc::Layout;
use std::ptr::NonNull;

use crate::{Class, HeapError, Kind, thread};

/// # Safety
///
/// `block` is a live block of the heap.
#[inline(always)]
pub unsafe fn class_of(block: NonNull<u8>, layout: Option<Layout>) -> Option<Class> {
    if let Some(layout) = layout {
        return Class::of(layout);
    }
    // SAFETY: passed on to the caller.
    match unsafe { Kind::of(block) } {
        Kind::Classed(class) => Some(class),
        _ => None,
    }
}

/// # Safety
///
/// `block` is a live block of the heap, which the caller gives up on success.
/// `allocate` gives a block of the layout, and `free` frees the old one.
#[inline(always)]
pub unsafe fn resize_or_move(
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
    allocate: impl FnOnce(Layout) -> Result<NonNull<u8>, HeapError>,
    free: impl FnOnce(),
) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: passed on to the caller.
    unsafe {
        let class = class_of(block, layout);
        if class.is_some() && class == Class::of(new) {
            return Ok(block);
        }
        // A block of no class may have its pages moved, or be a long copy.
        let _time = class.is_none().then(crate::stopwatch::time_heap);
        if class.is_none()
            && let Some(resized) = thread::CENTRAL.resize(block, new)
        {
            return Ok(resized);
        }
        let usable = || class.map_or_else(|| crate::usable_size(block), Class::size);
        let keep = layout.map_or_else(usable, |layout| layout.size());
        let moved = allocate(new)?;
        moved.copy_from_nonoverlapping(block, keep.min(new.size()));
        free();
        Ok(moved)
    }
}
