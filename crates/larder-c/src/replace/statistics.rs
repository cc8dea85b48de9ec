//! What glibc's calls for tuning and statistics call in `larder/replace.h`.

use std::ffi::c_void;

use larder_sys::mallinfo::{Info, Sizes};

use super::source::REPLACEMENT;

fn sizes() -> Sizes {
    match REPLACEMENT.get().map(|it| it.region.shared.stats()) {
        Some(region) => Sizes::of_region(region.used, region.capacity),
        None => larder::Heap::new().stats().into(),
    }
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub extern "C" fn larder_replace_mallopt(option: i32, value: i32) -> i32 {
    larder_heap::process::mallopt(option, value)
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_mallinfo(out: *mut c_void) {
    // SAFETY: the header passes a `struct mallinfo`.
    unsafe { out.cast::<Info<i32>>().write(sizes().mallinfo()) }
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_mallinfo2(out: *mut c_void) {
    // SAFETY: the header passes a `struct mallinfo2`.
    unsafe { out.cast::<Info<usize>>().write(sizes().mallinfo2()) }
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_malloc_stats() {
    sizes().malloc_stats();
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_malloc_info(options: i32, stream: *mut c_void) -> i32 {
    // SAFETY: C's contract.
    unsafe { sizes().malloc_info(options, stream.cast()) }
}
