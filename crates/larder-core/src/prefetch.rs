//! A hint to the processor's cache.

/// Starts to fetch the line at any address, so that the wait overlaps with other work.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
    // SAFETY: the target has SSE, and a prefetch never faults.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}
