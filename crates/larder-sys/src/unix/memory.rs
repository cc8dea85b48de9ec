//! Virtual memory on macOS, iOS and Android, which back a page when it is first touched.

use std::ptr::NonNull;

use super::mapping::{self, advise, unmap};
use crate::{Decommit, Os, touch_pages, unix};

#[cfg(target_os = "android")]
const DISCARD: libc::c_int = libc::MADV_DONTNEED;
#[cfg(target_vendor = "apple")]
const DISCARD: libc::c_int = libc::MADV_FREE;

/// The running system.
pub struct Native;

// SAFETY: private anonymous mappings are disjoint and zeroed, and so is a part that is decommitted.
unsafe impl Os for Native {
    fn page_size(&self) -> usize {
        mapping::page_size()
    }

    fn physical_memory(&self) -> usize {
        mapping::physical_memory()
    }

    #[inline]
    fn now_ms(&self) -> u64 {
        unix::milliseconds_on(cfg_select! {
            target_os = "android" => { libc::CLOCK_MONOTONIC_COARSE }
            _ => { libc::CLOCK_MONOTONIC_RAW_APPROX }
        })
    }

    fn reserve(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        mapping::map_aligned(len, align, skew, mapping::READ_WRITE)
    }

    unsafe fn commit(&self, _start: NonNull<u8>, _len: usize) -> bool {
        true
    }

    #[cfg(target_os = "android")]
    unsafe fn decommit(&self, start: NonNull<u8>, len: usize) -> Decommit {
        // SAFETY: the caller no longer uses the range.
        match unsafe { advise(start, len, libc::MADV_DONTNEED) } {
            true => Decommit::Zeroed,
            false => Decommit::Failed,
        }
    }

    /// Advice neither zeroes pages here nor lowers the process's footprint; a new mapping does both.
    #[cfg(target_vendor = "apple")]
    unsafe fn decommit(&self, start: NonNull<u8>, len: usize) -> Decommit {
        let access = mapping::READ_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED;
        // SAFETY: the range is ours, and the caller no longer uses it.
        let result = unix::keeping_errno(|| unsafe {
            libc::mmap(start.as_ptr().cast(), len, access, flags, -1, 0)
        });
        mapping::mapped(result).map_or(Decommit::Failed, |_| Decommit::Zeroed)
    }

    unsafe fn discard(&self, start: NonNull<u8>, len: usize) {
        // SAFETY: the caller no longer needs the contents.
        unsafe { advise(start, len, DISCARD) };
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
