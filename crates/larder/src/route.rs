//! Sends each call down the fast path, which is inlined, or else to the tracker or the slow path.
//!
//! In a copy that forwards to another, the fast path's gate is closed, so each call gets as far as
//! the look for a host.
//!
//! Where a function takes an `Option<Layout>`, that is the block's layout if the caller knows it.

use std::alloc::Layout;
use std::ptr::{self, NonNull};

use crate::module;
#[cfg(feature = "tracking")]
use crate::track::hooks;
use larder_heap::{self as heap, Class, HeapError, Kind, process, thread};

/// Another allocator, which is offered the calls that miss the fast paths, and so costs those nothing.
#[cfg(feature = "tracking")]
pub(crate) struct Detour {
    pub(crate) allocate: fn(Layout) -> Option<*mut u8>,
    pub(crate) free: unsafe fn(NonNull<u8>) -> bool,
}

#[cfg(feature = "tracking")]
pub(crate) static DETOUR: std::sync::OnceLock<Detour> = std::sync::OnceLock::new();

#[inline(always)]
pub(crate) fn cached(layout: Layout) -> Option<NonNull<u8>> {
    let class = Class::of(layout)?;
    thread::fast()?.pop(class)
}

#[inline(always)]
pub(crate) fn allocate(layout: Layout) -> Result<NonNull<u8>, HeapError> {
    cached(layout).map_or_else(|| allocate_slowly(layout, false), Ok)
}

#[inline]
pub(crate) fn allocate_zeroed(layout: Layout) -> Result<NonNull<u8>, HeapError> {
    let Some(block) = cached(layout) else {
        return allocate_slowly(layout, true);
    };
    // SAFETY: the block is at least this long.
    unsafe { block.write_bytes(0, layout.size()) };
    Ok(block)
}

/// Has its result in a register on every path, so that the caller needs no stack for it.
#[inline(always)]
pub(crate) fn allocate_or_null(layout: Layout) -> *mut u8 {
    let Some(class) = Class::of(layout) else {
        std::hint::cold_path();
        return slowly_or_null(layout);
    };
    match thread::fast().and_then(|local| local.pop(class)) {
        Some(block) => block.as_ptr(),
        None => {
            std::hint::cold_path();
            missed_or_null(layout, class)
        }
    }
}

#[inline(never)]
fn missed_or_null(layout: Layout, _class: Class) -> *mut u8 {
    #[cfg(feature = "tracking")]
    if let Some(block) = hooks::allocate_cached(_class, layout.size()) {
        return block.as_ptr();
    }
    slowly_or_null(layout)
}

#[inline(never)]
fn slowly_or_null(layout: Layout) -> *mut u8 {
    if let Some(host) = module::host() {
        return host.allocate_or_null(layout);
    }
    #[cfg(feature = "tracking")]
    if let Some(block) = DETOUR.get().and_then(|detour| (detour.allocate)(layout)) {
        return block;
    }
    allocate_uncached(layout, false).map_or(ptr::null_mut(), NonNull::as_ptr)
}

#[cold]
#[inline(never)]
fn allocate_slowly(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    #[cfg(feature = "tracking")]
    if let Some(block) =
        Class::of(layout).and_then(|class| hooks::allocate_cached(class, layout.size()))
    {
        // SAFETY: the block is at least this long.
        unsafe { block.write_bytes(0, if zeroed { layout.size() } else { 0 }) };
        return Ok(block);
    }
    if let Some(host) = module::host() {
        return host.allocate(layout, zeroed);
    }
    allocate_uncached(layout, zeroed)
}

/// Inlined so that few of Larder's own frames stand on a recorded stack.
#[inline(always)]
fn allocate_uncached(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    #[cfg(feature = "tracking")]
    return hooks::allocate(layout, zeroed);
    #[cfg(not(feature = "tracking"))]
    process::allocate(layout).map(|block| block.into_start(zeroed))
}

/// # Safety
///
/// `block` is a live block of the heap.
#[inline(always)]
pub(crate) unsafe fn class_of(block: NonNull<u8>, layout: Option<Layout>) -> Option<Class> {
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
/// The caller gives up `block`, a live block of the heap.
#[inline(always)]
pub(crate) unsafe fn free(block: NonNull<u8>, layout: Option<Layout>) {
    // SAFETY: passed on to the caller. The gate comes first, so that under full tracking nothing is
    // read through a foreign address.
    unsafe {
        if let Some(local) = thread::fast()
            && let Some(class) = class_of(block, layout)
            && local.push(class, block)
        {
            return;
        }
        std::hint::cold_path();
        match layout.and_then(Class::of) {
            Some(class) => free_missed_in(block, class),
            None => free_missed(block),
        }
    }
}

// The C calling convention tells callers that these three cannot unwind.

#[inline(never)]
unsafe extern "C" fn free_missed_in(block: NonNull<u8>, _class: Class) {
    // SAFETY: as for `free`, and the class is the block's.
    unsafe {
        #[cfg(feature = "tracking")]
        if hooks::free_cached(block, || Some(_class)) {
            return;
        }
        free_slowly(block);
    }
}

#[inline(never)]
unsafe extern "C" fn free_missed(block: NonNull<u8>) {
    // SAFETY: as for `free`.
    unsafe {
        #[cfg(feature = "tracking")]
        if hooks::free_cached(block, || class_of(block, None)) {
            return;
        }
        free_slowly(block);
    }
}

#[inline(never)]
unsafe extern "C" fn free_slowly(block: NonNull<u8>) {
    // SAFETY: as for `free`.
    unsafe {
        if let Some(host) = module::host() {
            return host.free(block);
        }
        #[cfg(feature = "tracking")]
        if thread::is_diverted() {
            if DETOUR.get().is_some_and(|detour| (detour.free)(block)) {
                return;
            }
            return hooks::free(block);
        }
        process::free(block);
    }
}

/// # Safety
///
/// `block` is a live block of the heap, which the caller gives up on success.
#[inline(always)]
pub(crate) unsafe fn reallocate(
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: passed on to the caller.
    unsafe {
        if thread::fast().is_none() {
            std::hint::cold_path();
            return reallocate_slowly(block, layout, new);
        }
        resize_or_move(block, layout, new, allocate, || free(block, layout))
    }
}

#[inline(never)]
unsafe fn reallocate_slowly(
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: as for `reallocate`.
    unsafe {
        if let Some(host) = module::host() {
            return host.reallocate(block, new);
        }
        #[cfg(feature = "tracking")]
        if thread::is_diverted() {
            return hooks::reallocate(block, layout, new);
        }
        resize_or_move(block, layout, new, allocate, || free(block, layout))
    }
}

/// # Safety
///
/// As for [`reallocate`]. `allocate` gives a block of the layout, and `free` frees the old one.
#[inline(always)]
pub(crate) unsafe fn resize_or_move(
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
        if class.is_none()
            && let Some(resized) = thread::CENTRAL.resize(block, new)
        {
            return Ok(resized);
        }
        let usable = || class.map_or_else(|| heap::usable_size(block), Class::size);
        let keep = layout.map_or_else(usable, |layout| layout.size());
        let moved = allocate(new)?;
        moved.copy_from_nonoverlapping(block, keep.min(new.size()));
        free();
        Ok(moved)
    }
}
