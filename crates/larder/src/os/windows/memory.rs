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
use crate::os::{Decommit, Os, touch_pages};

/// On every processor that 64-bit Windows runs on.
const PAGE: usize = 4096;

/// The running system.
pub(crate) struct Native;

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

    /// A reservation cannot be cut to size, so the padding stays reserved. It is only addresses.
    fn reserve(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        let padded = len.checked_add(align.saturating_sub(PAGE))?;
        // SAFETY: with no address, the system takes room that is free.
        let base = keeping_errno(|| unsafe {
            VirtualAlloc(ptr::null(), padded, MEM_RESERVE, PAGE_NOACCESS)
        });
        let base = NonNull::new(base.cast::<u8>())?;
        let lead = (base.addr().get() + skew).wrapping_neg() % align;
        // SAFETY: the lead is whole pages and less than `align`, so it lies in the padding.
        Some(unsafe { base.add(lead) })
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
