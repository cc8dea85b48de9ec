use std::ptr::NonNull;

use crate::keeping_errno;

pub fn exists() -> bool {
    true
}

pub fn has_block_at(address: NonNull<u8>) -> bool {
    // SAFETY: the answer is zero for an address that no zone owns.
    unsafe { usable_size(address) > 0 }
}

pub unsafe fn free(block: NonNull<u8>) {
    // SAFETY: C's contract.
    keeping_errno(|| unsafe { libc::free(block.as_ptr().cast()) });
}

pub unsafe fn usable_size(block: NonNull<u8>) -> usize {
    // SAFETY: C's contract.
    unsafe { libc::malloc_size(block.as_ptr().cast()) }
}
