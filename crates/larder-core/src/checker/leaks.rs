//! Tells LeakSanitizer where else pointers lie.

use super::symbols::weak;
use super::{allow_initialised, current};

/// Has LeakSanitizer look for pointers in an allocator's memory, which the program may have mapped.
///
/// # Safety
///
/// The bytes are the caller's until it gives just these to [`give_back`].
#[inline(always)]
pub(crate) unsafe fn scan_for_pointers(start: *const u8, len: usize) {
    if current().is_some()
        && let Some(register) = weak!(__lsan_register_root_region: fn(*const u8, usize))
        && len > 0
    {
        // SAFETY: passed on to the caller.
        unsafe { register(start, len) }
    }
}

/// Undoes [`scan_for_pointers`], and allows the bytes.
///
/// # Safety
///
/// Just these bytes were given to that function.
#[inline(always)]
pub(crate) unsafe fn give_back(start: *const u8, len: usize) {
    if current().is_some() && len > 0 {
        let unregister = weak!(__lsan_unregister_root_region: fn(*const u8, usize));
        // SAFETY: passed on to the caller.
        unsafe {
            unregister.inspect(|unregister| unregister(start, len));
            allow_initialised(start, len);
        }
    }
}

/// Has LeakSanitizer look for pointers in whatever is mapped in this range, from now on.
pub fn scan_for_good(start: usize, len: usize) {
    let register = weak!(__lsan_register_root_region: fn(usize, usize));
    // SAFETY: the sanitizer reads only those parts that can be read.
    register.inspect(|register| unsafe { register(start, len) });
}
