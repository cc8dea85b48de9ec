//! Virtual memory on Linux.
//!
//! Committing costs nothing and decommitting leaves a range accessible, so a reservation stays a few
//! kernel mappings however scattered its free pages are. Without overcommit, the refusal comes from
//! `reserve` or `open`.

use std::ptr::{self, NonNull};

use crate::unix::mapping::{self, READ_WRITE, advise, mapped, own_call, unmap};
use crate::{Decommit, Os, touch_pages, unix};

/// The running system.
pub struct Native;

// SAFETY: private anonymous mappings are disjoint and zeroed, and `MADV_DONTNEED` zeroes them again.
unsafe impl Os for Native {
    fn page_size(&self) -> usize {
        mapping::page_size()
    }

    fn physical_memory(&self) -> usize {
        mapping::physical_memory()
    }

    #[inline]
    fn now_ms(&self) -> u64 {
        // The coarse clock is read without a system call whatever the kernel's clock source.
        unix::milliseconds_on(libc::CLOCK_MONOTONIC_COARSE)
    }

    fn reserve(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        mapping::map_aligned(len, align, skew, READ_WRITE)
    }

    fn reserve_closed(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        mapping::map_aligned(len, align, skew, libc::PROT_NONE)
    }

    unsafe fn open(&self, start: NonNull<u8>, len: usize) -> bool {
        // SAFETY: the range is ours, and no access is taken away.
        own_call(|| unsafe { libc::mprotect(start.as_ptr().cast(), len, READ_WRITE) }) == 0
    }

    unsafe fn commit(&self, _start: NonNull<u8>, _len: usize) -> bool {
        true
    }

    unsafe fn decommit(&self, start: NonNull<u8>, len: usize) -> Decommit {
        // SAFETY: the caller no longer uses the range.
        if unsafe { advise(start, len, libc::MADV_DONTNEED) } {
            Decommit::Zeroed
        } else {
            Decommit::Failed
        }
    }

    unsafe fn discard(&self, start: NonNull<u8>, len: usize) {
        // SAFETY: the caller no longer needs the contents.
        unsafe { advise(start, len, libc::MADV_DONTNEED) };
    }

    unsafe fn release(&self, start: NonNull<u8>, len: usize) {
        // SAFETY: the caller gives the range up.
        unsafe { unmap(start, len) }
    }

    unsafe fn avoid_huge_pages(&self, start: NonNull<u8>, len: usize) {
        // SAFETY: this advice keeps the contents.
        unsafe { advise(start, len, libc::MADV_NOHUGEPAGE) };
    }

    unsafe fn populate(&self, start: NonNull<u8>, len: usize, huge: bool) {
        // SAFETY: the range is committed and ours alone, and every step keeps its contents.
        unsafe {
            let huge = huge && advise(start, len, libc::MADV_HUGEPAGE);
            if !advise(start, len, libc::MADV_POPULATE_WRITE) {
                touch_pages(start, len, self.page_size());
            }
            // The huge pages stay. Withdrawing the advice merges the mapping with its neighbours
            // again, and keeps the kernel from refilling parts that we release later.
            if huge {
                advise(start, len, libc::MADV_NOHUGEPAGE);
            }
        }
    }

    fn can_move_pages(&self) -> bool {
        true
    }

    /// A move to a fixed address unmaps its target before it checks its source, and may leave a
    /// hole. So the pages first go where the kernel likes, from where the second move is sure.
    unsafe fn move_pages(&self, from: NonNull<u8>, to: NonNull<u8>, len: usize) -> bool {
        let remap = |from: NonNull<u8>, flags: libc::c_int, to: *mut u8| {
            let flags = flags | libc::MREMAP_MAYMOVE;
            // SAFETY: both ranges are ours alone.
            mapped(own_call(|| unsafe {
                libc::mremap(from.as_ptr().cast(), len, len, flags, to)
            }))
        };
        // A move would unlock all of a locked mapping, and the kernel refuses this advice for one.
        // SAFETY: the advice keeps the contents.
        if !unsafe { advise(from, self.page_size(), libc::MADV_COLD) } {
            return false;
        }
        let Some(midway) = remap(from, libc::MREMAP_DONTUNMAP, ptr::null_mut()) else {
            return false;
        };
        // The kernel checks its limit on the number of mappings before it unmaps anything.
        if remap(midway, libc::MREMAP_FIXED, to.as_ptr()).is_none() {
            // SAFETY: both ranges are mapped, and ours alone.
            unsafe {
                to.copy_from_nonoverlapping(midway, len);
                unmap(midway, len);
            }
        }
        true
    }

    fn is_mostly_resident(&self, start: usize, len: usize) -> Option<bool> {
        mapping::is_mostly_resident(start, len)
    }
}
