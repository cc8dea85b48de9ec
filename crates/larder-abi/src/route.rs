//! Sends each call down the fast path, which is inlined, or else to the tracker or the slow path.
//!
//! In a copy that forwards to another, no thread has a heap, so each call gets as far as the look
//! for a host.
//!
//! Where a function takes an `Option<Layout>`, that is the block's layout if the caller knows it.

use std::alloc::Layout;
use std::ptr::{self, NonNull};

pub use larder_heap::directory::is_in_segment;
use larder_heap::{Class, HeapError, fast, resize_or_move};
#[cfg(feature = "tracking")]
use larder_track::detour;

use crate::{Refusal, SystemFree, host, own, table};

/// The fast path alone, for a caller that goes on to [`shared`] and then to a slow path.
#[inline(always)]
pub fn cached(layout: Layout) -> Option<NonNull<u8>> {
    fast::allocate(Class::of(layout)?)
}

/// The path of a category that has no bins of its own.
#[inline(always)]
pub fn shared(layout: Layout) -> Option<NonNull<u8>> {
    fast::allocate_shared(Class::of(layout).filter(|_| cfg!(feature = "tracking"))?)
}

/// The layout of a `malloc` that a thread's cache may serve. The heap tests the size in the same
/// way, so the compiler makes one comparison of the two.
#[inline(always)]
pub fn small_layout(size: usize, align: usize) -> Option<Layout> {
    Class::of_size(size).and(Layout::from_size_align(size, align).ok())
}

#[inline(always)]
pub fn allocate(layout: Layout) -> Result<NonNull<u8>, HeapError> {
    cached(layout).map_or_else(|| allocate_slowly(layout, false), Ok)
}

#[inline]
pub fn allocate_zeroed(layout: Layout) -> Result<NonNull<u8>, HeapError> {
    let Some(block) = cached(layout) else {
        return allocate_slowly(layout, true);
    };
    // SAFETY: the block is at least this long.
    unsafe { block.write_bytes(0, layout.size()) };
    Ok(block)
}

/// Has its result in a register on every path, so that the caller needs no stack for it.
#[inline(always)]
pub fn allocate_or_null(layout: Layout) -> *mut u8 {
    let Some(class) = Class::of(layout) else {
        std::hint::cold_path();
        return uncached_or_null(layout);
    };
    match fast::allocate(class) {
        Some(block) => block.as_ptr(),
        None => {
            std::hint::cold_path();
            missed_or_null(layout, class)
        }
    }
}

#[inline(never)]
fn missed_or_null(layout: Layout, class: Class) -> *mut u8 {
    match cfg!(feature = "tracking").then(|| fast::allocate_shared(class)) {
        Some(Some(block)) => block.as_ptr(),
        _ => uncached_or_null(layout),
    }
}

#[inline(never)]
pub fn uncached_or_null(layout: Layout) -> *mut u8 {
    if let Some(host) = host() {
        // SAFETY: the two come from a layout.
        let block = unsafe { (host.allocate)(layout.size(), layout.align(), false, None) };
        return block.map_or(ptr::null_mut(), NonNull::as_ptr);
    }
    #[cfg(feature = "tracking")]
    if let Some(block) = detour::get().and_then(|detour| (detour.allocate)(layout)) {
        return block;
    }
    own::allocate_uncached(layout, false).map_or(ptr::null_mut(), NonNull::as_ptr)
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
/// The caller gives up `block`, a live block of the heap with this layout.
#[inline(always)]
pub unsafe fn free(block: NonNull<u8>, layout: Layout) {
    // SAFETY: passed on to the caller. A block with a classed layout is always of that class.
    unsafe {
        let Some(class) = Class::of(layout) else {
            std::hint::cold_path();
            return free_slowly(block);
        };
        if !fast::free(block, class) {
            std::hint::cold_path();
            free_missed_in(block, class);
        }
    }
}

/// # Safety
///
/// The caller gives up `address`, which is null or a live block of the heap.
#[inline(always)]
pub unsafe fn free_by_address(address: *mut u8) {
    // SAFETY: passed on to the caller.
    unsafe {
        if !fast::free_by_address(address) {
            std::hint::cold_path();
            free_missed(address);
        }
    }
}

/// The fast path alone, for a caller that goes on to [`free_missed`].
///
/// # Safety
///
/// As for [`free_by_address`], on success.
#[inline(always)]
pub unsafe fn free_cached(address: *mut u8) -> bool {
    // SAFETY: passed on to the caller.
    unsafe { fast::free_by_address(address) }
}

/// [`free`], but the `guard` level reports a wrong size.
///
/// # Safety
///
/// As for [`free`].
#[inline(always)]
pub unsafe fn free_sized(block: NonNull<u8>, layout: Layout) {
    // SAFETY: passed on to the caller. A block with a classed layout is always of that class.
    unsafe {
        if !Class::of(layout).is_some_and(|class| fast::free(block, class)) {
            std::hint::cold_path();
            free_sized_missed(block, layout.size());
        }
    }
}

/// C++'s `delete`. It goes by the address, and only the `guard` level looks at `size`.
///
/// # Safety
///
/// The caller gives up `address`, which is null or a live block of the heap or the system's.
#[inline(always)]
pub unsafe fn delete(address: *mut u8, size: usize, system_free: SystemFree) {
    // SAFETY: passed on to the caller.
    unsafe {
        if !fast::free_by_address(address) {
            std::hint::cold_path();
            delete_missed(address, size, system_free);
        }
    }
}

/// # Safety
///
/// As for [`free_by_address`], on success.
#[inline(always)]
unsafe fn free_shared(block: NonNull<u8>) -> bool {
    // SAFETY: passed on to the caller.
    unsafe { fast::class_of(block).is_some_and(|class| fast::free_shared(block, class)) }
}

// The C calling convention tells callers that these cannot unwind.

#[inline(never)]
unsafe extern "C" fn free_sized_missed(block: NonNull<u8>, size: usize) {
    // SAFETY: as for `free`.
    unsafe {
        if !free_shared(block) {
            (table().free_sized)(block, size);
        }
    }
}

#[inline(never)]
unsafe extern "C" fn delete_missed(address: *mut u8, size: usize, system_free: SystemFree) {
    // SAFETY: as for `delete`.
    unsafe {
        if let Some(block) = NonNull::new(address).filter(|&block| !free_shared(block)) {
            (table().delete)(block, size, system_free);
        }
    }
}

#[inline(never)]
unsafe extern "C" fn free_missed_in(block: NonNull<u8>, class: Class) {
    // SAFETY: as for `free`, and the class is the block's.
    unsafe {
        if !(cfg!(feature = "tracking") && fast::free_shared(block, class)) {
            free_slowly(block);
        }
    }
}

/// # Safety
///
/// As for [`free_by_address`].
#[inline(never)]
pub unsafe extern "C" fn free_missed(address: *mut u8) {
    // SAFETY: passed on to the caller.
    unsafe {
        if let Some(block) = NonNull::new(address).filter(|&block| !free_shared(block)) {
            free_slowly(block);
        }
    }
}

#[inline(never)]
unsafe extern "C" fn free_slowly(block: NonNull<u8>) {
    // SAFETY: as for `free`.
    unsafe {
        match host() {
            Some(host) => (host.free)(block),
            None => own::free_uncached(block),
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
        if !own::resizes_freely(block, layout) {
            std::hint::cold_path();
            return reallocate_slowly(block, layout, new);
        }
        resize_or_move(block, layout, new, allocate, || match layout {
            Some(layout) => free(block, layout),
            None => free_by_address(block.as_ptr()),
        })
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
