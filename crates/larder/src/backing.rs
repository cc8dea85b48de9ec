//! Where scratch and frame arenas get their memory.

use std::alloc::Layout;
use std::ptr::NonNull;

use larder_core::arena::ArenaError;
use larder_core::{AllocError, Allocator};

use crate::Heap;

#[cfg(feature = "tracking")]
pub(crate) fn category() -> crate::track::Category {
    static ARENAS: crate::track::LazyCategory = crate::track::LazyCategory::new("Arenas");
    ARENAS.get()
}

/// The heap, under a category of its own: blocks outlive whichever scope happened to need them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Backing;

// SAFETY: as for the heap.
unsafe impl Allocator for Backing {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        #[cfg(feature = "tracking")]
        let _scope = category().enter();
        Heap::new().allocate(layout)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { Heap::new().deallocate(block, layout) }
    }
}

/// Gives a value an address of its own, until [`destroy`].
pub(crate) fn create<T>(backing: impl Allocator, value: T) -> Result<NonNull<T>, ArenaError> {
    let layout = Layout::new::<T>();
    let place = (backing.allocate(layout)).map_err(|_| ArenaError::out_of_memory(layout))?;
    // SAFETY: the place is new, and fits a `T`.
    unsafe { place.cast().write(value) };
    Ok(place.cast())
}

/// # Safety
///
/// `value` came from [`create`] with this backing, and is not used again.
pub(crate) unsafe fn destroy<T>(backing: impl Allocator, value: NonNull<T>) {
    // SAFETY: passed on to the caller.
    unsafe {
        value.drop_in_place();
        backing.deallocate(value.cast(), Layout::new::<T>());
    }
}
