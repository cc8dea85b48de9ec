//! Replacing `malloc` at link time: what the functions of `larder/replace.h` call.

mod outstanding;
mod process;
mod source;
mod statistics;

use std::ffi::c_void;

use larder_sys::malloc as rules;

use crate::region::larder_region_options;
use source::Supply;

/// Gives the block that replaces `malloc`, sets `*size`, and may fill in `*options`. It is called
/// once, at the first allocation, which may come before any constructor.
pub type larder_region_supplier = Option<
    unsafe extern "C" fn(size: *mut usize, options: *mut larder_region_options) -> *mut c_void,
>;

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_malloc(
    supplier: larder_region_supplier,
    size: usize,
) -> *mut c_void {
    rules::malloc(Supply(supplier), size)
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_calloc(
    supplier: larder_region_supplier,
    count: usize,
    size: usize,
) -> *mut c_void {
    rules::calloc(Supply(supplier), count, size)
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_realloc(
    supplier: larder_region_supplier,
    block: *mut c_void,
    size: usize,
) -> *mut c_void {
    // SAFETY: C's contract.
    unsafe { rules::realloc(Supply(supplier), block, size) }
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_free(supplier: larder_region_supplier, block: *mut c_void) {
    // SAFETY: C's contract.
    unsafe { rules::free(Supply(supplier), block) }
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_free_sized(
    supplier: larder_region_supplier,
    block: *mut c_void,
    size: usize,
) {
    // SAFETY: C's contract.
    unsafe { Supply(supplier).free_sized(block, size) }
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_aligned_alloc(
    supplier: larder_region_supplier,
    align: usize,
    size: usize,
) -> *mut c_void {
    rules::aligned_alloc(Supply(supplier), align, size)
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_posix_memalign(
    supplier: larder_region_supplier,
    out: *mut *mut c_void,
    align: usize,
    size: usize,
) -> i32 {
    // SAFETY: C's contract.
    unsafe { rules::posix_memalign(Supply(supplier), out, align, size) }
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_memalign(
    supplier: larder_region_supplier,
    align: usize,
    size: usize,
) -> *mut c_void {
    rules::memalign(Supply(supplier), align, size)
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_valloc(
    supplier: larder_region_supplier,
    size: usize,
) -> *mut c_void {
    rules::valloc(Supply(supplier), size)
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_pvalloc(
    supplier: larder_region_supplier,
    size: usize,
) -> *mut c_void {
    rules::pvalloc(Supply(supplier), size)
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_usable_size(
    supplier: larder_region_supplier,
    block: *mut c_void,
) -> usize {
    // SAFETY: C's contract.
    unsafe { rules::usable_size(Supply(supplier), block) }
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_trim(supplier: larder_region_supplier) -> i32 {
    i32::from(Supply(supplier).trim() > 0)
}
