//! Virtual memory on Windows, where reserving costs nothing and committing is what can be refused.

use std::mem;
use std::ptr::{self, NonNull};

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, MEM_RESET, MEMORY_BASIC_INFORMATION,
    PAGE_NOACCESS, PAGE_READWRITE, VirtualAlloc, VirtualFree, VirtualQuery, VirtualUnlock,
};
use windows_sys::Win32::System::SystemInformation::{
    GetTickCount64, GlobalMemoryStatusEx, MEMORYSTATUSEX,
};

use super::keeping_errno;
use crate::{Decommit, Os, touch_pages};

/// On every processor that 64-bit Windows runs on.
const PAGE: usize = 4096;
/// Where a reservation can start.
const GRANULE: usize = 64 << 10;

/// The running system.
pub struct Native;

/// At the start of a granule, or with zero, anywhere.
fn reserve_at(address: usize, len: usize) -> Option<NonNull<u8>> {
    let address = ptr::without_provenance(address);
    // SAFETY: the system takes only room that is free.
    let start = keeping_errno(|| unsafe { VirtualAlloc(address, len, MEM_RESERVE, PAGE_NOACCESS) });
    NonNull::new(start.cast())
}

// SAFETY: reservations are disjoint, and pages read as zeros whenever they are newly committed.
unsafe impl Os for Native {
    fn page_size(&self) -> usize {
        PAGE
    }

    fn physical_memory(&self) -> usize {
        let mut status = MEMORYSTATUSEX {
            dwLength: size_of::<MEMORYSTATUSEX>() as u32,
            ..Default::default()
        };
        // SAFETY: the call only fills the structure.
        match keeping_errno(|| unsafe { GlobalMemoryStatusEx(&mut status) }) {
            0 => usize::MAX,
            _ => status.ullTotalPhys as usize,
        }
    }

    #[inline]
    fn now_ms(&self) -> u64 {
        // SAFETY: it has no preconditions.
        unsafe { GetTickCount64() }
    }

    /// A reservation cannot be cut to size. So a padded one finds the place, and is then replaced.
    fn reserve(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        let padded = len.checked_add(align)?;
        let aligned = |base: NonNull<u8>| {
            // SAFETY: the lead is less than `align`, so it lies in the padding.
            unsafe { base.add((base.addr().get() + skew).wrapping_neg() % align) }
        };
        let base = reserve_at(0, padded)?;
        let place = aligned(base).addr().get();
        // SAFETY: it was reserved just now.
        unsafe { self.release(base, padded) };
        // If another thread has taken the place meanwhile, the padding stays: it is only addresses.
        let exact = place
            .is_multiple_of(GRANULE)
            .then(|| reserve_at(place, len));
        exact
            .flatten()
            .or_else(|| reserve_at(0, padded).map(aligned))
    }

    unsafe fn commit(&self, start: NonNull<u8>, len: usize) -> bool {
        // SAFETY: the range is ours.
        let committed = keeping_errno(|| unsafe {
            VirtualAlloc(start.as_ptr().cast(), len, MEM_COMMIT, PAGE_READWRITE)
        });
        !committed.is_null()
    }

    unsafe fn decommit(&self, start: NonNull<u8>, len: usize) -> Decommit {
        // SAFETY: the caller no longer uses the range.
        match keeping_errno(|| unsafe { VirtualFree(start.as_ptr().cast(), len, MEM_DECOMMIT) }) {
            0 => Decommit::Failed,
            _ => Decommit::Zeroed,
        }
    }

    unsafe fn discard(&self, start: NonNull<u8>, len: usize) {
        // SAFETY: the caller no longer needs the contents.
        keeping_errno(|| unsafe {
            VirtualAlloc(start.as_ptr().cast(), len, MEM_RESET, PAGE_READWRITE);
            // Unlocking pages that are not locked takes them out of the working set.
            VirtualUnlock(start.as_ptr().cast(), len);
        });
    }

    unsafe fn release(&self, start: NonNull<u8>, _len: usize) {
        // SAFETY: zeros are a valid description, and the caller gives the reservation up.
        keeping_errno(|| unsafe {
            let mut found: MEMORY_BASIC_INFORMATION = mem::zeroed();
            if VirtualQuery(start.as_ptr().cast(), &mut found, size_of_val(&found)) != 0 {
                VirtualFree(found.AllocationBase, 0, MEM_RELEASE);
            }
        });
    }

    /// Large pages need a privilege, and cannot be committed within a reservation.
    unsafe fn populate(&self, start: NonNull<u8>, len: usize, _huge: bool) {
        // SAFETY: passed on to the caller.
        unsafe { touch_pages(start, len, PAGE) }
    }
}
