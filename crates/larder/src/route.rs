//! Sends each call down the fast path, which is inlined, or else to the tracker or the slow path.
//!
//! In a copy that forwards to another, the fast path's gate is closed, so each call gets as far as
//! the look for a host.
//!
//! Where a function takes an `Option<Layout>`, that is the block's layout if the caller knows it.

use std::alloc::Layout;
use std::ptr::{self, NonNull};

use larder_abi::{Refusal, host, own};
use larder_heap::{Class, HeapError, class_of, resize_or_move, thread};
#[cfg(feature = "tracking")]
use larder_track::{detour, hooks};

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
    if let Some(host) = host() {
        // SAFETY: the two come from a layout.
        let block = unsafe { (host.allocate)(layout.size(), layout.align(), false, None) };
        return block.map_or(ptr::null_mut(), NonNull::as_ptr);
    }
    #[cfg(feature = "tracking")]
    if let Some(block) = detour::get().and_then(|detour| (detour.allocate)(layout)) {
        return block;
    }
    own::allocate(layout, false).map_or(ptr::null_mut(), NonNull::as_ptr)
}

#[cold]
#[inline(never)]
fn allocate_slowly(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    let Some(host) = host() else {
        return own::allocate(layout, zeroed);
    };
    let (size, align) = (layout.size(), layout.align());
    // SAFETY: the two come from a layout.
    Refusal::catch(|refusal| unsafe { (host.allocate)(size, align, zeroed, Some(refusal)) })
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
        match host() {
            Some(host) => (host.free)(block),
            None => own::free(block),
        }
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
        let Some(host) = host() else {
            return own::reallocate(block, layout, new);
        };
        Refusal::catch(|refusal| (host.reallocate)(block, new.size(), new.align(), refusal))
    }
}
