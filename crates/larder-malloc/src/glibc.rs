//! glibc's calls for tuning and inspecting its heap, which here act on Larder's.

use std::ffi::{c_int, c_void};

use larder_heap::thread::CENTRAL;
use larder_sys::mallinfo::{Info, Sizes};

use crate::{backend, region};

#[unsafe(no_mangle)]
extern "C" fn mallopt(option: c_int, value: c_int) -> c_int {
    larder_heap::process::mallopt(option, value)
}

#[unsafe(no_mangle)]
extern "C" fn __libc_mallopt(option: c_int, value: c_int) -> c_int {
    mallopt(option, value)
}

fn sizes() -> Sizes {
    match region::active().map(region::Active::stats) {
        Some(region) => Sizes::of_region(region.used, region.capacity),
        None => CENTRAL.stats().into(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn mallinfo2() -> Info<usize> {
    sizes().mallinfo2()
}

#[unsafe(no_mangle)]
extern "C" fn mallinfo() -> Info<c_int> {
    sizes().mallinfo()
}

#[unsafe(no_mangle)]
extern "C" fn __libc_mallinfo() -> Info<c_int> {
    mallinfo()
}

#[unsafe(no_mangle)]
extern "C" fn malloc_stats() {
    sizes().malloc_stats();
}

/// # Safety
/// `stream` is open.
#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_info(options: c_int, stream: *mut libc::FILE) -> c_int {
    // SAFETY: passed on to the caller.
    unsafe { sizes().malloc_info(options, stream) }
}

/// Programs that were linked before glibc 2.26 may call this.
///
/// # Safety
/// As for `free`.
#[unsafe(no_mangle)]
unsafe extern "C" fn cfree(block: *mut c_void) {
    // SAFETY: C's contract.
    unsafe { backend::free(block) }
}
