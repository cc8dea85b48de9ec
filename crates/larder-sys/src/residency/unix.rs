//! Residency by `mincore`.

use std::ptr;

use crate::system::memory::Native;
use crate::{Os, keeping_errno};

/// Sets the lowest bit of each flag to whether that page from `start` on is resident.
pub(super) fn query(start: usize, flags: &mut [u8]) -> bool {
    let len = flags.len() * Native.page_size();
    let start = ptr::without_provenance_mut(start);
    // SAFETY: the kernel checks the range, and writes one flag for each of its pages.
    let ask = || keeping_errno(|| unsafe { libc::mincore(start, len, flags.as_mut_ptr().cast()) });
    crate::sandbox::unless_filtered(ask) == Some(0)
}
