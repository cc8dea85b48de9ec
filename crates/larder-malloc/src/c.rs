//! The C allocation functions, as the glibc manual's "Replacing malloc" and POSIX define them.
//!
//! Each unsafe function has C's contract: a block passed in is null or live, and is not used
//! after it has been freed or moved.

use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};

use crate::backend::{self, Block, DEFAULT_ALIGN};

#[cold]
#[inline(never)]
fn refuse(errno: c_int) -> *mut c_void {
    // SAFETY: the location is this thread's `errno`.
    unsafe { *libc::__errno_location() = errno };
    ptr::null_mut()
}

#[inline(always)]
fn or_enomem(block: Option<Block>) -> *mut c_void {
    block.map_or_else(|| refuse(libc::ENOMEM), NonNull::as_ptr)
}

fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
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
        or_enomem(backend::alloc(size, DEFAULT_ALIGN))
    }
}

export_twice! {
    __libc_calloc, fn calloc(count: usize, size: usize) -> *mut c_void {
        or_enomem(count.checked_mul(size).and_then(backend::alloc_zeroed))
    }
}

export_twice! {
    __libc_realloc, fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
        let Some(live) = NonNull::new(block) else {
            return or_enomem(backend::alloc(size, DEFAULT_ALIGN));
        };
        if size == 0 {
            // SAFETY: C's contract.
            unsafe { backend::free(block) };
            return ptr::null_mut();
        }
        // SAFETY: C's contract.
        or_enomem(unsafe { backend::realloc(live, size) })
    }
}

export_twice! {
    __libc_free, fn free(block: *mut c_void) {
        // SAFETY: C's contract.
        unsafe { backend::free(block) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free_sized(block: *mut c_void, _size: usize) {
    // SAFETY: C's contract.
    unsafe { backend::free(block) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free_aligned_sized(block: *mut c_void, _align: usize, _size: usize) {
    // SAFETY: C's contract.
    unsafe { backend::free(block) }
}

#[unsafe(no_mangle)]
extern "C" fn aligned_alloc(align: usize, size: usize) -> *mut c_void {
    if !align.is_power_of_two() {
        return refuse(libc::EINVAL);
    }
    or_enomem(backend::alloc(size, align))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(out: *mut *mut c_void, align: usize, size: usize) -> c_int {
    if !align.is_power_of_two() || align < size_of::<*mut c_void>() {
        return libc::EINVAL;
    }
    let Some(block) = backend::alloc(size, align) else {
        return libc::ENOMEM;
    };
    // SAFETY: the caller passes room for one pointer.
    unsafe { out.write(block.as_ptr()) };
    0
}

// Like glibc's, rounds the alignment up to a power of two.
export_twice! {
    __libc_memalign, fn memalign(align: usize, size: usize) -> *mut c_void {
        match align.checked_next_power_of_two() {
            Some(align) => or_enomem(backend::alloc(size, align)),
            None => refuse(libc::EINVAL),
        }
    }
}

export_twice! {
    __libc_valloc, fn valloc(size: usize) -> *mut c_void {
        or_enomem(backend::alloc(size, page_size()))
    }
}

export_twice! {
    __libc_pvalloc, fn pvalloc(size: usize) -> *mut c_void {
        let page = page_size();
        let whole_pages = size.max(1).checked_next_multiple_of(page);
        or_enomem(whole_pages.and_then(|size| backend::alloc(size, page)))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_usable_size(block: *mut c_void) -> usize {
    // SAFETY: C's contract.
    NonNull::new(block).map_or(0, |block| unsafe { backend::usable_size(block) })
}

#[unsafe(no_mangle)]
extern "C" fn malloc_trim(_pad: usize) -> c_int {
    c_int::from(backend::trim() > 0)
}
