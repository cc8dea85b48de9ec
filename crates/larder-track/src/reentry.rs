//! Serves a signal handler that has interrupted the heap's slow path on its own thread.
//!
//! The thread's cache may be half changed, and it may hold a lock. So new blocks come from the
//! tracker's heap, which no signal interrupts, and frees wait for the next ordinary one.

use std::alloc::Layout;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::thread::{INSIDE, Thread};
use super::{hooks, internal, measure, settings, usage};
use larder_heap::HeapError;
use larder_heap::thread::is_interrupted;

struct Deferred {
    block: NonNull<u8>,
    next: *mut Deferred,
}

/// The entries are in the tracker's heap, since a block that is freed wrongly must not be written.
static DEFERRED: AtomicPtr<Deferred> = AtomicPtr::new(ptr::null_mut());

/// Keeps a frame's first slow free from taking a page fault.
pub(super) fn warm() {
    std::hint::black_box(&DEFERRED).load(Relaxed);
}

/// Whether an allocation or a resize must be served here. Without tags, a later free could not tell
/// whose block it is.
#[inline(always)]
pub(super) fn applies() -> bool {
    is_interrupted() && settings::is_tagging()
}

fn is_inside() -> bool {
    Thread::current().is_some_and(|thread| thread.has(INSIDE))
}

/// # Safety
///
/// Blocks are being tagged.
#[cold]
pub(super) unsafe fn allocate(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    if !is_inside() && settings::current() != settings::Level::Off {
        usage::count_untracked();
    }
    // SAFETY: passed on to the caller.
    unsafe { internal::allocate(layout, zeroed) }
}

/// # Safety
///
/// Blocks are being tagged, and the caller gives up `block`, which is live, on success.
#[cold]
pub(super) unsafe fn reallocate(block: NonNull<u8>, new: Layout) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: passed on to the caller.
    unsafe {
        if internal::HEAP.has_block_at(block) {
            return internal::reallocate(block, new);
        }
        #[cfg(feature = "stacks")]
        let guarded = super::guard::is_on().then(|| super::guard::live_size(block));
        #[cfg(not(feature = "stacks"))]
        let guarded = None;
        let size = (guarded.flatten()).unwrap_or_else(|| larder_heap::usable_size(block));
        let moved = allocate(new, false)?;
        moved.copy_from_nonoverlapping(block, size.min(new.size()));
        defer(block);
        Ok(moved)
    }
}

/// Says whether it has dealt with the block.
///
/// # Safety
///
/// As for [`hooks::free`].
#[inline(always)]
pub(super) unsafe fn takes_free(block: NonNull<u8>) -> bool {
    // SAFETY: passed on to the caller.
    (is_interrupted() || !DEFERRED.load(Relaxed).is_null()) && unsafe { free(block) }
}

#[cold]
#[inline(never)]
unsafe fn free(block: NonNull<u8>) -> bool {
    let is_taken = is_interrupted();
    // SAFETY: the caller gives the block up, as did those of the deferred ones.
    unsafe {
        if is_taken && internal::HEAP.has_block_at(block) {
            internal::free(block);
        } else if is_taken {
            defer(block);
        } else if !is_inside() {
            // These frees are no part of this thread's work.
            let measurement = measure::swap(measure::NONE);
            free_deferred();
            measure::swap(measurement);
        }
    }
    is_taken
}

/// With no memory for an entry, the block stays live.
fn defer(block: NonNull<u8>) {
    let Some(entry) = internal::allocate_untagged(Layout::new::<Deferred>()) else {
        return usage::count_untracked();
    };
    let entry = entry.cast::<Deferred>();
    DEFERRED.update(Release, Relaxed, |next| {
        // SAFETY: the entry is new, and nobody else has it yet.
        unsafe { entry.write(Deferred { block, next }) };
        entry.as_ptr()
    });
}

unsafe fn free_deferred() {
    let mut list = DEFERRED.swap(ptr::null_mut(), Acquire);
    while let Some(entry) = NonNull::new(list) {
        // SAFETY: the swap has made the list ours, and with it the blocks.
        unsafe {
            let Deferred { block, next } = entry.read();
            internal::free(entry.cast());
            hooks::free(block);
            list = next;
        }
    }
}
