//! Exports the C allocation functions.
//!
//! Each unsafe function has C's contract: a block passed in is null or live, and is not used
//! after it has been freed or moved.

use std::ffi::{c_int, c_void};

use larder_sys::malloc::{self as rules, Block, Source};

use crate::backend;

#[derive(Clone, Copy)]
struct Backend;

impl Source for Backend {
    #[inline(always)]
    fn alloc(self, size: usize, align: usize) -> Option<Block> {
        backend::alloc(size, align)
    }

    #[inline(always)]
    fn alloc_zeroed(self, size: usize) -> Option<Block> {
        backend::alloc_zeroed(size)
    }

    #[inline(always)]
    unsafe fn realloc(self, block: Block, size: usize) -> Option<Block> {
        // SAFETY: C's contract.
        unsafe { backend::realloc(block, size) }
    }

    #[inline(always)]
    unsafe fn free(self, block: Block) {
        // SAFETY: C's contract.
        unsafe { backend::free(block.as_ptr()) }
    }

    unsafe fn usable_size(self, block: Block) -> usize {
        // SAFETY: C's contract.
        unsafe { backend::usable_size(block) }
    }
}

/// Exports a function under its usual name and under glibc's second name for it. Left alone, the
/// second names would let a block cross between glibc's heap and ours. The body is repeated
/// because a call to the usual name could land in a program's wrapper, which calls the second.
macro_rules! export_twice {
    ($second:ident, fn $name:ident $parameters:tt $(-> $result:ty)? $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $parameters $(-> $result)? $body
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $second $parameters $(-> $result)? $body
    };
}

export_twice! {
    __libc_malloc, fn malloc(size: usize) -> *mut c_void {
        backend::alloc_cached(size).map_or_else(|| malloc_missed(size), Block::as_ptr)
    }
}

// Each is reached by a tail call, so that only the last needs a stack frame.

#[cold]
#[inline(never)]
extern "C" fn malloc_missed(size: usize) -> *mut c_void {
    backend::alloc_shared(size).map_or_else(|| malloc_slowly(size), Block::as_ptr)
}

#[inline(never)]
extern "C" fn malloc_slowly(size: usize) -> *mut c_void {
    rules::malloc(Backend, size)
}

export_twice! {
    __libc_calloc, fn calloc(count: usize, size: usize) -> *mut c_void {
        rules::calloc(Backend, count, size)
    }
}

export_twice! {
    __libc_realloc, fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
        // SAFETY: C's contract.
        unsafe { rules::realloc(Backend, block, size) }
    }
}

export_twice! {
    __libc_free, fn free(block: *mut c_void) {
        // SAFETY: C's contract.
        unsafe { backend::free(block) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free_sized(block: *mut c_void, size: usize) {
    // SAFETY: C's contract.
    unsafe { backend::free_sized(block, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free_aligned_sized(block: *mut c_void, _align: usize, size: usize) {
    // SAFETY: C's contract.
    unsafe { backend::free_sized(block, size) }
}

#[unsafe(no_mangle)]
extern "C" fn aligned_alloc(align: usize, size: usize) -> *mut c_void {
    rules::aligned_alloc(Backend, align, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(out: *mut *mut c_void, align: usize, size: usize) -> c_int {
    // SAFETY: C's contract.
    unsafe { rules::posix_memalign(Backend, out, align, size) }
}

export_twice! {
    __libc_memalign, fn memalign(align: usize, size: usize) -> *mut c_void {
        rules::memalign(Backend, align, size)
    }
}

export_twice! {
    __libc_valloc, fn valloc(size: usize) -> *mut c_void {
        rules::valloc(Backend, size)
    }
}

export_twice! {
    __libc_pvalloc, fn pvalloc(size: usize) -> *mut c_void {
        rules::pvalloc(Backend, size)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_usable_size(block: *mut c_void) -> usize {
    // SAFETY: C's contract.
    unsafe { rules::usable_size(Backend, block) }
}

#[unsafe(no_mangle)]
extern "C" fn malloc_trim(_pad: usize) -> c_int {
    c_int::from(backend::trim() > 0)
}
