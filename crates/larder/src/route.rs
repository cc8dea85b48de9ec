//! Sends each call to the fast path, which is inlined, or to the slow one, which is not.

use std::alloc::Layout;
use std::ptr::NonNull;

use crate::heap::thread::{self, CENTRAL};
use crate::heap::{self, Class, HeapError, Kind, process};

#[inline(always)]
pub(crate) fn cached(layout: Layout) -> Option<NonNull<u8>> {
    let class = Class::of(layout)?;
    thread::fast()?.pop(class)
}

#[inline(always)]
pub(crate) fn allocate(layout: Layout) -> Result<NonNull<u8>, HeapError> {
    cached(layout).map_or_else(|| allocate_slowly(layout), Ok)
}

#[cold]
#[inline(never)]
fn allocate_slowly(layout: Layout) -> Result<NonNull<u8>, HeapError> {
    process::allocate(layout).map(|block| block.start)
}

/// The slow path with its result in a register, so that the inlined caller needs no stack for it.
#[cold]
#[inline(never)]
pub(crate) extern "C" fn allocate_or_null(size: usize, align: usize) -> *mut u8 {
    let layout = Layout::from_size_align(size, align).ok();
    let block = layout.and_then(|layout| process::allocate(layout).ok());
    block.map_or(std::ptr::null_mut(), |block| block.start.as_ptr())
}

#[inline]
pub(crate) fn allocate_zeroed(layout: Layout) -> Result<NonNull<u8>, HeapError> {
    let Some(block) = cached(layout) else {
        return allocate_zeroed_slowly(layout);
    };
    // SAFETY: the block is at least this long.
    unsafe { block.write_bytes(0, layout.size()) };
    Ok(block)
}

#[cold]
#[inline(never)]
fn allocate_zeroed_slowly(layout: Layout) -> Result<NonNull<u8>, HeapError> {
    process::allocate(layout).map(heap::Block::zeroed)
}

/// # Safety
///
/// The caller gives up `block`, a live block of the heap. If `class` is given, it is the block's.
#[inline(always)]
pub(crate) unsafe fn free_in(class: Option<Class>, block: NonNull<u8>) {
    // SAFETY: passed on to the caller.
    unsafe {
        if let Some(class) = class
            && let Some(local) = thread::fast()
            && local.push(class, block)
        {
            return;
        }
        free_slowly(block);
    }
}

/// # Safety
///
/// `block` is a live block of the heap.
#[inline(always)]
pub(crate) unsafe fn class_at(block: NonNull<u8>) -> Option<Class> {
    // SAFETY: passed on to the caller.
    match unsafe { Kind::of(block) } {
        Kind::Classed(class) => Some(class),
        _ => None,
    }
}

/// The C calling convention tells callers that this cannot unwind.
///
/// # Safety
///
/// The caller gives up `block`, a live block of the heap.
#[cold]
#[inline(never)]
unsafe extern "C" fn free_slowly(block: NonNull<u8>) {
    // SAFETY: passed on to the caller.
    unsafe { process::free(block) }
}

/// Resizes a block, keeping its first `keep` bytes.
///
/// # Safety
///
/// As for [`free_in`], on success. `keep` is at most the block's usable size.
#[inline(always)]
pub(crate) unsafe fn reallocate(
    class: Option<Class>,
    block: NonNull<u8>,
    keep: usize,
    new: Layout,
) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: passed on to the caller.
    unsafe {
        if class.is_some() && class == Class::of(new) {
            return Ok(block);
        }
        if class.is_none()
            && let Some(resized) = CENTRAL.resize(block, new)
        {
            return Ok(resized);
        }
        let moved = allocate(new)?;
        moved.copy_from_nonoverlapping(block, keep.min(new.size()));
        free_in(class, block);
        Ok(moved)
    }
}
