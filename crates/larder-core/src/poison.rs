//! Makes use of released memory show: by a pattern in debug builds, and to a checker.

use crate::checker;

/// What debug builds fill released memory with.
pub(crate) const PATTERN: u8 = 0xDD;

/// Whether [`release`] does anything.
#[inline(always)]
pub(crate) fn is_active() -> bool {
    cfg!(debug_assertions) || checker::is_poisoning()
}

/// Fills and forbids memory that was handed out.
///
/// # Safety
///
/// The bytes are the caller's to write.
#[inline(always)]
pub(crate) unsafe fn release(start: *mut u8, len: usize) {
    // SAFETY: passed on to the caller.
    unsafe {
        fill(start, len);
        checker::forbid(start, len);
    }
}

/// Fills memory that was handed out, in debug builds.
///
/// # Safety
///
/// The bytes are the caller's to write.
#[inline(always)]
pub(crate) unsafe fn fill(start: *mut u8, len: usize) {
    if cfg!(debug_assertions) && len > 0 {
        // SAFETY: passed on to the caller. Padding among the bytes is still forbidden.
        unsafe {
            checker::allow(start, len);
            start.write_bytes(PATTERN, len);
        }
    }
}
