//! The calls that C++'s `operator new` and `operator delete` jump to.

use std::ffi::c_void;
use std::ptr::NonNull;

use larder_abi::route::{self, small_layout};
use larder_abi::{Refusal, table};

use crate::arguments::LARDER_DEFAULT_ALIGN;
use crate::heap::{alloc_missed, refused};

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

/// For `larder/operators.hpp`. It frees by the address, and only `guard` looks at `size`, which is
/// `SIZE_MAX` if it is not known.
/// cbindgen:postfix=LARDER_NOEXCEPT_
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_free_sized_default(block: *mut c_void, size: usize) {
    // SAFETY: the caller gives up a live block.
    unsafe { route::delete(block.cast(), size, None) }
}

/// For `larder/operators.hpp`. The same, for a module that may have a C library of its own.
/// cbindgen:postfix=LARDER_NOEXCEPT_
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_delete_or_else(
    block: *mut c_void,
    size: usize,
    system_free: Option<unsafe extern "C" fn(block: *mut c_void)>,
) {
    // SAFETY: the caller gives up a live block.
    unsafe { route::delete(block.cast(), size, system_free) }
}

/// For `larder/operators.hpp`. The same, but `size` must be right.
/// cbindgen:postfix=LARDER_NOEXCEPT_
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_delete_trusting(
    block: *mut c_void,
    size: usize,
    system_free: Option<unsafe extern "C" fn(block: *mut c_void)>,
) {
    // SAFETY: the caller gives up a live block of this size, and no segment holds the null address.
    unsafe {
        if route::is_in_segment(block.addr())
            && let Some(layout) = small_layout(size, LARDER_DEFAULT_ALIGN)
        {
            return route::free_sized(NonNull::new_unchecked(block.cast()), layout);
        }
        std::hint::cold_path();
        larder_delete_or_else(block, size, system_free);
    }
}

/// For `larder/operators.hpp`. Counts a block of a sanitizer's until the sanitizer frees it, or
/// refuses it as the heap would.
/// cbindgen:postfix=LARDER_NOEXCEPT_
#[unsafe(no_mangle)]
pub extern "C" fn larder_sanitizer_adopt(block: *mut c_void, size: usize) -> bool {
    NonNull::new(block.cast()).is_some_and(|block| {
        let adopt = |refusal: &mut _| (table().adopt)(block, size, refusal).then_some(());
        Refusal::catch(adopt).map_err(refused).is_ok()
    })
}

/// For `larder/operators.hpp`. From now on, counts every block of a sanitizer's.
#[unsafe(no_mangle)]
pub extern "C" fn larder_sanitizer_adopt_all() {
    (table().adopt_every_block)();
}
