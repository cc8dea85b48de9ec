//! A sanitizer's own `malloc`.

use core::ffi::{c_int, c_void};

use super::current;
use super::symbols::weak;

/// C's allocation functions, from one library.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Malloc {
    pub malloc: unsafe extern "C" fn(usize) -> *mut c_void,
    pub calloc: unsafe extern "C" fn(usize, usize) -> *mut c_void,
    pub realloc: unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void,
    pub posix_memalign: unsafe extern "C" fn(*mut *mut c_void, usize, usize) -> c_int,
    pub free: unsafe extern "C" fn(*mut c_void),
    pub usable_size: unsafe extern "C" fn(*mut c_void) -> usize,
}

/// A sanitizer's own functions, under names that a replacement of `malloc` does not hide. They work
/// even while the sanitizer is starting.
#[inline(always)]
pub fn sanitizer_malloc() -> Option<Malloc> {
    current()?;
    Some(Malloc {
        malloc: weak!(__interceptor_malloc: fn(usize) -> *mut c_void)?,
        calloc: weak!(__interceptor_calloc: fn(usize, usize) -> *mut c_void)?,
        realloc: weak!(__interceptor_realloc: fn(*mut c_void, usize) -> *mut c_void)?,
        posix_memalign: weak!(__interceptor_posix_memalign: fn(*mut *mut c_void, usize, usize) -> c_int)?,
        free: weak!(__interceptor_free: fn(*mut c_void))?,
        usable_size: weak!(__interceptor_malloc_usable_size: fn(*mut c_void) -> usize)?,
    })
}

/// Starts ThreadSanitizer, for code that runs before any constructor. The others start on first use.
pub fn start_early() {
    // SAFETY: a second call does nothing.
    weak!(__tsan_init: fn()).inspect(|start| unsafe { start() });
}

type AfterMalloc = extern "C" fn(*const u8, usize);
type BeforeFree = extern "C" fn(*const u8);

/// Has a sanitizer call these for each of its blocks, and says whether it will.
///
/// # Safety
///
/// Their module is never unloaded, and no other thread is in this function.
pub unsafe fn watch_sanitizer_malloc(after_malloc: AfterMalloc, before_free: BeforeFree) -> bool {
    let install =
        weak!(__sanitizer_install_malloc_and_free_hooks: fn(AfterMalloc, BeforeFree) -> c_int);
    // SAFETY: passed on to the caller.
    install.is_some_and(|install| unsafe { install(after_malloc, before_free) } != 0)
}
