//! Virtual memory on Linux.
//!
//! Reservations are mapped readable and writable from the start and never `mprotect`ed, so each
//! stays one kernel mapping however scattered its free pages are. Without overcommit the kernel
//! charges for the whole reservation, and the refusal comes from `reserve`.

use std::ptr::{self, NonNull};

use super::keeping_errno;
use crate::os::{Decommit, Os};

/// How many aligned addresses to try when there is no room to map more and cut it to size.
const ALIGNED_PROBES: usize = 32;

/// The running system.
pub(crate) struct Native;

fn map(hint: usize, len: usize) -> Option<NonNull<u8>> {
    // SAFETY: without `MAP_FIXED` the kernel replaces nothing.
    let start = keeping_errno(|| unsafe {
        libc::mmap(
            ptr::without_provenance_mut(hint),
            len,
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            -1,
            0,
        )
    });
    mapped(start)
}

fn mapped(result: *mut libc::c_void) -> Option<NonNull<u8>> {
    NonNull::new(result.cast()).filter(|_| result != libc::MAP_FAILED)
}

/// # Safety
///
/// The range is ours and unused.
unsafe fn unmap(start: NonNull<u8>, len: usize) {
    // SAFETY: the caller gives the range up.
    if len > 0 && keeping_errno(|| unsafe { libc::munmap(start.as_ptr().cast(), len) }) != 0 {
        // Splitting a mapping fails at the kernel's limit on their number. Return the memory anyway.
        // SAFETY: as above.
        unsafe { advise(start, len, libc::MADV_DONTNEED) };
    }
}

/// # Safety
///
/// The range is ours, and unused if the advice discards it.
unsafe fn advise(start: NonNull<u8>, len: usize, advice: libc::c_int) -> bool {
    // SAFETY: passed on to the caller.
    keeping_errno(|| unsafe { libc::madvise(start.as_ptr().cast(), len, advice) }) == 0
}

fn map_and_cut(len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
    let padded = len.checked_add(align)?;
    let base = map(0, padded)?;
    let lead = (base.addr().get() + skew).wrapping_neg() % align;
    // SAFETY: `lead < align`, so all three parts lie in the new mapping.
    unsafe {
        unmap(base, lead);
        unmap(base.add(lead + len), align - lead);
        Some(base.add(lead))
    }
}

/// Needs no more address space than `len`, for when a limit on it is nearly reached.
fn map_by_probing(len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
    let mut hint = 0;
    for _ in 0..ALIGNED_PROBES {
        let start = map(hint, len)?;
        let address = start.addr().get();
        let excess = (address + skew) % align;
        if excess == 0 {
            return Some(start);
        }
        // SAFETY: it was mapped just now.
        unsafe { unmap(start, len) };
        hint = match hint {
            0 => address.checked_sub(excess)?,
            _ => hint.checked_sub(align)?,
        };
    }
    None
}

// SAFETY: private anonymous mappings are disjoint and zeroed, and `MADV_DONTNEED` zeroes them again.
unsafe impl Os for Native {
    fn page_size(&self) -> usize {
        // SAFETY: a plain query, which cannot fail for this name.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    fn physical_memory(&self) -> usize {
        // SAFETY: a plain query.
        let pages = keeping_errno(|| unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) });
        usize::try_from(pages).map_or(usize::MAX, |pages| pages.saturating_mul(self.page_size()))
    }

    #[inline]
    fn now_ms(&self) -> u64 {
        // The coarse clock is read without a system call whatever the kernel's clock source.
        // SAFETY: zeros are a valid `timespec`, and the call only fills it.
        let time = unsafe {
            let mut time: libc::timespec = std::mem::zeroed();
            libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time);
            time
        };
        time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
    }

    fn reserve(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        if align <= self.page_size() {
            return map(0, len);
        }
        map_and_cut(len, align, skew).or_else(|| map_by_probing(len, align, skew))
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
                for offset in (0..len).step_by(self.page_size()) {
                    let byte = start.add(offset);
                    byte.write_volatile(byte.read_volatile());
                }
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
