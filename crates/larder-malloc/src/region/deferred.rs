//! Blocks that a signal handler has freed while its thread was inside the region.

use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use larder::region::Region;

/// Each block holds the address of the next.
static FIRST: AtomicPtr<u8> = AtomicPtr::new(ptr::null_mut());

/// # Safety
/// The caller gives up `block`, a live block of the region, which has room for an aligned word.
pub unsafe fn push(block: NonNull<u8>) {
    FIRST.update(Release, Relaxed, |next| {
        // SAFETY: the caller's promise.
        unsafe { block.cast().write(next) };
        block.as_ptr()
    });
}

/// # Safety
/// `region` is the one that the blocks are from.
#[inline]
pub unsafe fn free_all(region: &mut Region) {
    if FIRST.load(Relaxed).is_null() {
        return;
    }
    let mut next = FIRST.swap(ptr::null_mut(), Acquire);
    while let Some(block) = NonNull::new(next) {
        // SAFETY: the swap has made the blocks ours.
        unsafe {
            next = block.cast().read();
            region.free(block);
        }
    }
}
