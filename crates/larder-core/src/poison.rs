//! Makes use of released memory show: by a pattern in debug builds, and to AddressSanitizer.

/// Whether [`release`] does anything.
pub(crate) const IS_ACTIVE: bool = cfg!(any(debug_assertions, larder_asan));

/// What debug builds fill released memory with.
pub(crate) const PATTERN: u8 = 0xDD;

#[cfg(larder_asan)]
unsafe extern "C" {
    fn __asan_poison_memory_region(start: *const u8, len: usize);
    fn __asan_unpoison_memory_region(start: *const u8, len: usize);
}

/// Fills and forbids memory that was handed out.
///
/// # Safety
///
/// The bytes are the caller's to write.
#[inline(always)]
pub(crate) unsafe fn release(start: *mut u8, len: usize) {
    // SAFETY: passed on to the caller. Padding among the bytes is still forbidden.
    unsafe {
        if cfg!(debug_assertions) && len > 0 {
            allow(start, len);
            start.write_bytes(PATTERN, len);
        }
        forbid(start, len);
    }
}

/// # Safety
///
/// The bytes are the caller's, and it allows them again before it gives them up.
#[inline(always)]
pub(crate) unsafe fn forbid(_start: *mut u8, _len: usize) {
    #[cfg(larder_asan)]
    // SAFETY: passed on to the caller.
    unsafe {
        __asan_poison_memory_region(_start, _len);
    }
}

/// # Safety
///
/// The bytes are the caller's.
#[inline(always)]
pub(crate) unsafe fn allow(_start: *mut u8, _len: usize) {
    #[cfg(larder_asan)]
    // SAFETY: passed on to the caller.
    unsafe {
        __asan_unpoison_memory_region(_start, _len);
    }
}
