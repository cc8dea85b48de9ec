//! Private anonymous mappings.

use std::ffi::c_int;
use std::ptr::{self, NonNull};

use crate::sandbox::unless_confined;
use crate::system::keeping_errno;

/// How many aligned addresses to try when there is no room to map more and cut it to size.
const ALIGNED_PROBES: usize = 32;

pub(crate) const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;

/// Makes a call that changes Larder's own mappings, which a recording must not take for the program's.
pub(crate) fn own_call<R>(call: impl FnOnce() -> R) -> R {
    #[cfg(larder_posix)]
    let call = || crate::address_space::own(call);
    keeping_errno(call)
}

fn map(hint: usize, len: usize, access: c_int) -> Option<NonNull<u8>> {
    // SAFETY: without `MAP_FIXED` the kernel replaces nothing.
    let start = own_call(|| unsafe {
        libc::mmap(
            ptr::without_provenance_mut(hint),
            len,
            access,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            -1,
            0,
        )
    });
    mapped(start)
}

pub(crate) fn mapped(result: *mut libc::c_void) -> Option<NonNull<u8>> {
    NonNull::new(result.cast()).filter(|_| result != libc::MAP_FAILED)
}

/// # Safety
///
/// The range is ours and unused.
pub(crate) unsafe fn unmap(start: NonNull<u8>, len: usize) {
    // SAFETY: the caller gives the range up.
    if len > 0 && own_call(|| unsafe { libc::munmap(start.as_ptr().cast(), len) }) != 0 {
        // Splitting a mapping fails at the kernel's limit on their number. Return the memory anyway.
        // SAFETY: as above.
        unsafe { advise(start, len, libc::MADV_DONTNEED) };
    }
}

/// # Safety
///
/// The range is ours, and unused if the advice discards it.
pub(crate) unsafe fn advise(start: NonNull<u8>, len: usize, advice: libc::c_int) -> bool {
    // SAFETY: passed on to the caller.
    own_call(|| unsafe { libc::madvise(start.as_ptr().cast(), len, advice) }) == 0
}

fn map_and_cut(len: usize, align: usize, skew: usize, access: c_int) -> Option<NonNull<u8>> {
    let padded = len.checked_add(align)?;
    let base = map(0, padded, access)?;
    let lead = (base.addr().get() + skew).wrapping_neg() % align;
    // SAFETY: `lead < align`, so all three parts lie in the new mapping.
    unsafe {
        unmap(base, lead);
        unmap(base.add(lead + len), align - lead);
        Some(base.add(lead))
    }
}

/// Needs no more address space than `len`, for when a limit on it is nearly reached.
fn map_by_probing(len: usize, align: usize, skew: usize, access: c_int) -> Option<NonNull<u8>> {
    let mut hint = 0;
    for _ in 0..ALIGNED_PROBES {
        let start = map(hint, len, access)?;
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

pub(crate) fn map_aligned(
    len: usize,
    align: usize,
    skew: usize,
    access: c_int,
) -> Option<NonNull<u8>> {
    if align <= page_size() {
        return map(0, len, access);
    }
    map_and_cut(len, align, skew, access).or_else(|| map_by_probing(len, align, skew, access))
}

pub(crate) fn page_size() -> usize {
    // SAFETY: a plain query, which cannot fail for this name.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub(crate) fn physical_memory() -> usize {
    // SAFETY: a plain query.
    let ask = || keeping_errno(|| unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) });
    let pages = unless_confined(ask).unwrap_or(-1);
    usize::try_from(pages).map_or(usize::MAX, |pages| pages.saturating_mul(page_size()))
}

pub(crate) fn is_mostly_resident(start: usize, len: usize) -> Option<bool> {
    let mut flags = [0u8; crate::MAX_RESIDENCY_QUERY / 4096];
    let flags = flags.get_mut(..len.div_ceil(page_size()))?;
    let start = ptr::without_provenance_mut(start);
    // SAFETY: the kernel checks the range, and writes one flag for each of its pages.
    let ask = || keeping_errno(|| unsafe { libc::mincore(start, len, flags.as_mut_ptr().cast()) });
    let result = crate::sandbox::unless_filtered(ask)?;
    let resident = flags.iter().filter(|&&flag| flag & 1 != 0).count();
    (result == 0).then_some(4 * resident >= 3 * flags.len())
}
