//! Virtual memory on Linux.
//!
//! Reservations are mapped readable and writable from the start and never `mprotect`ed, so each
//! stays one kernel mapping however scattered its free pages are. Without overcommit the kernel
//! charges for the whole reservation, and the refusal comes from `reserve`.

use std::ptr::NonNull;

use super::keeping_errno;
use crate::unix::mapping::{self, advise, mapped, unmap};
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
        mapping::map_aligned(len, align, skew)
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

    unsafe fn remap(
        &self,
        start: NonNull<u8>,
        len: usize,
        new_len: usize,
        align: usize,
    ) -> Option<NonNull<u8>> {
        let old = start.as_ptr().cast();
        // SAFETY: the mapping is the caller's, and without flags it takes only unmapped room.
        let (in_place, error) = keeping_errno(|| unsafe {
            (
                mapped(libc::mremap(old, len, new_len, 0)),
                *libc::__errno_location(),
            )
        });
        // Any other error, such as a mapping that the program has split, would stop a move too.
        if in_place.is_some() || error != libc::ENOMEM {
            return in_place;
        }
        let target = self.reserve(new_len, align, 0)?;
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // A failed move may already have unmapped the target, and another thread may have mapped
        // there since. So it is never unmapped here: at worst, untouched address space is lost.
        // SAFETY: both mappings are ours.
        mapped(keeping_errno(|| unsafe {
            libc::mremap(old, len, new_len, flags, target.as_ptr())
        }))
    }
}
