//! Bare WebAssembly has no environment, clock or standard error, and its workers end without notice.

use std::arch::wasm32::{memory_grow, memory_size};
use std::ops::Range;

pub fn keeping_errno<T>(call: impl FnOnce() -> T) -> T {
    call()
}

pub fn with_variable(_name: &std::ffi::CStr, _read: impl FnOnce(&str)) {}

pub fn write_to_stderr(_bytes: &[u8]) {}

/// Nothing ages.
pub(super) fn now_ms() -> u64 {
    0
}

/// The first page that nobody has been given yet.
pub(super) fn end() -> usize {
    memory_size(0)
}

pub(super) fn offer_to_malloc(_pages: usize) {}

/// Returns the new pages.
pub(super) fn grow(pages: usize) -> Option<Range<usize>> {
    let first = memory_grow(0, pages);
    (first != usize::MAX).then(|| first..first + pages)
}

pub fn nap() {
    std::hint::spin_loop();
}

pub fn ask_for_exit_hook() {}
