//! Where arenas, and allocators' records, get their memory.

use std::alloc::Layout;
use std::ptr::NonNull;

use larder::{AllocError, Allocator, HeapError};

use crate::HEAP;
use crate::status::{LARDER_OUT_OF_MEMORY, Outcome, fail};

/// The heap, under a category of its own: blocks outlive whichever scope happened to need them.
pub(crate) fn allocate(layout: Layout) -> Result<NonNull<u8>, HeapError> {
    larder::scope!("Arenas");
    HEAP.try_alloc(layout)
}

/// A box in that category, which fails where `Box::new` would abort.
pub(crate) fn boxed<T>(value: T) -> Outcome<Box<T>> {
    let place = allocate(Layout::new::<T>()).map_err(|error| fail(LARDER_OUT_OF_MEMORY, error))?;
    // SAFETY: the place is new, fits a `T`, and is the global allocator's.
    unsafe {
        place.cast().write(value);
        Ok(Box::from_raw(place.cast().as_ptr()))
    }
}

/// Runs work whose small allocations cannot be refused, so that the heap's limit does not abort it.
/// They count as the tracker's own, so it must not call the program back.
pub(crate) fn past_limit<R>(work: impl FnOnce() -> R) -> R {
    larder_abi::tracker().inside(work)
}

pub(crate) struct Backing;

// SAFETY: as for the heap.
unsafe impl Allocator for Backing {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = allocate(layout).map_err(|_| AllocError)?;
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, _: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { HEAP.free(block) }
    }
}
