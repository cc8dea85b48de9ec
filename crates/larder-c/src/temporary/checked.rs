//! What the arenas do differently under a sanitizer or Valgrind.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr;

use larder_core::checker::{self, Checker};

/// AddressSanitizer's granule.
const GAP: usize = 8;

/// Whether each call must come to the library, which tells the checker of it.
pub(super) fn closes_inline_paths() -> bool {
    checker::current().is_some_and(|checker| checker != Checker::Leak)
}

/// Adds a forbidden gap behind a request, so that an overflow does not land in its neighbour.
pub(super) fn with_gap(layout: Layout) -> Layout {
    if !checker::is_poisoning() || layout.size() < GAP {
        return layout;
    }
    Layout::from_size_align(layout.size() + GAP, layout.align().max(GAP)).unwrap_or(layout)
}

/// The most that requests for `bytes` in all can take with their gaps.
pub(super) fn with_gaps(bytes: usize) -> usize {
    bytes.saturating_mul(if checker::is_poisoning() { 4 } else { 1 })
}

/// # Safety
///
/// The bytes lie in a block of a chain, and have just been handed out.
pub(super) unsafe fn allow(address: usize, size: usize) {
    // SAFETY: passed on to the caller.
    unsafe { checker::allow(ptr::with_exposed_provenance(address), size) }
}

/// # Safety
///
/// The bytes are free, and lie in a block of a chain, which allows them again before it frees it.
pub(super) unsafe fn forbid(bytes: Range<usize>) {
    // SAFETY: passed on to the caller.
    unsafe { checker::forbid(ptr::with_exposed_provenance(bytes.start), bytes.len()) }
}
