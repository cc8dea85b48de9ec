//! Making slices from initialisers that may panic.

use core::alloc::Layout;
use core::mem;
use core::ptr::NonNull;

use super::error::PointerError;

pub(super) fn slice_layout<T>(len: usize) -> Result<Layout, PointerError> {
    Layout::array::<T>(len)
        .map_err(|_| PointerError::new(len.saturating_mul(size_of::<T>()), align_of::<T>()))
}

/// Writes `make(index)` to each place. If it panics, the values made so far are dropped.
///
/// # Safety
///
/// `start` is the caller's alone, and has room for `len` values.
#[inline]
pub(super) unsafe fn fill<T>(
    start: NonNull<T>,
    len: usize,
    mut make: impl FnMut(usize) -> T,
) -> NonNull<[T]> {
    struct Written<T> {
        start: NonNull<T>,
        len: usize,
    }

    impl<T> Drop for Written<T> {
        fn drop(&mut self) {
            // SAFETY: that many values were written, and nobody else has seen them.
            unsafe { NonNull::slice_from_raw_parts(self.start, self.len).drop_in_place() }
        }
    }

    let mut written = Written { start, len: 0 };
    while written.len < len {
        let value = make(written.len);
        // SAFETY: there is room for `len` values.
        unsafe { start.add(written.len).write(value) };
        written.len += 1;
    }
    // The closure's destructor can panic too.
    drop(make);
    mem::forget(written);
    NonNull::slice_from_raw_parts(start, len)
}

pub(super) fn as_str(bytes: NonNull<[u8]>) -> NonNull<str> {
    // SAFETY: a cast keeps the address.
    unsafe { NonNull::new_unchecked(bytes.as_ptr() as *mut str) }
}
