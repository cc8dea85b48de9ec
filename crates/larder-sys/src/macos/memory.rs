//! Virtual memory on macOS, which backs a page when it is first touched.

use std::ptr::NonNull;

use super::keeping_errno;
use crate::unix::mapping::{self, advise, mapped, unmap};
use crate::{Decommit, Os, touch_pages, unix};

/// The running system.
pub struct Native;

// SAFETY: private anonymous mappings are disjoint and zeroed, and so is one that replaces a part.
unsafe impl Os for Native {
    fn page_size(&self) -> usize {
        mapping::page_size()
    }

    fn physical_memory(&self) -> usize {
        mapping::physical_memory()
    }

    #[inline]
    fn now_ms(&self) -> u64 {
        unix::milliseconds_on(libc::CLOCK_MONOTONIC_RAW_APPROX)
    }

    fn reserve(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        mapping::map_aligned(len, align, skew, mapping::READ_WRITE)
    }

    unsafe fn commit(&self, _start: NonNull<u8>, _len: usize) -> bool {
        true
    }

    /// Advice neither zeroes pages here nor lowers the process's footprint; a new mapping does both.
    unsafe fn decommit(&self, start: NonNull<u8>, len: usize) -> Decommit {
        let access = mapping::READ_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED;
        // SAFETY: the range is ours, and the caller no longer uses it.
        let result = keeping_errno(|| unsafe {
            libc::mmap(start.as_ptr().cast(), len, access, flags, -1, 0)
        });
        mapped(result).map_or(Decommit::Failed, |_| Decommit::Zeroed)
    }

    unsafe fn discard(&self, start: NonNull<u8>, len: usize) {
        // SAFETY: the caller no longer needs the contents.
        unsafe { advise(start, len, libc::MADV_FREE) };
    }

    unsafe fn release(&self, start: NonNull<u8>, len: usize) {
        // SAFETY: the caller gives the range up.
        unsafe { unmap(start, len) }
    }

    fn is_mostly_resident(&self, start: usize, len: usize) -> Option<bool> {
        mapping::is_mostly_resident(start, len)
    }

    unsafe fn populate(&self, start: NonNull<u8>, len: usize, _huge: bool) {
        // SAFETY: passed on to the caller.
        unsafe { touch_pages(start, len, self.page_size()) }
    }
}
