//! The heap as an allocator for collections, pointers and arenas.

use std::alloc::Layout;
use std::ptr::NonNull;

use larder_abi::route;
use larder_core::{AllocError, Allocator};

use crate::fiber::on_this_thread;
use crate::{Heap, HeapError};

#[inline(always)]
fn granted(
    block: Result<NonNull<u8>, HeapError>,
    layout: Layout,
) -> Result<NonNull<[u8]>, AllocError> {
    let block = block.map_err(|_| AllocError)?;
    Ok(NonNull::slice_from_raw_parts(block, layout.size()))
}

/// An empty block takes no memory, because `Box` frees empty blocks that it never asked for, and
/// `Vec` keeps some that it did.
#[inline(always)]
fn empty(layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
    Ok(NonNull::slice_from_raw_parts(layout.dangling_ptr(), 0))
}

// SAFETY: blocks are disjoint, fit their layouts and outlive every handle. Each is exactly as long
// as was asked, so it comes back with the layout that decided its class.
unsafe impl Allocator for Heap {
    #[inline(always)]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        if layout.size() == 0 {
            return empty(layout);
        }
        let block =
            NonNull::new(on_this_thread!(route::allocate_or_null(layout))).ok_or(AllocError)?;
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    #[inline]
    fn allocate_zeroed(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        if layout.size() == 0 {
            return empty(layout);
        }
        granted(on_this_thread!(route::allocate_zeroed(layout)), layout)
    }

    #[inline(always)]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        if layout.size() != 0 {
            // SAFETY: passed on to the caller.
            unsafe { on_this_thread!(route::free(block, layout)) }
        }
    }

    #[inline]
    unsafe fn grow(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        if old.size() == 0 {
            return self.allocate(new);
        }
        // SAFETY: passed on to the caller.
        granted(
            unsafe { on_this_thread!(route::reallocate(block, Some(old), new)) },
            new,
        )
    }

    #[inline]
    unsafe fn shrink(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        if new.size() == 0 {
            // SAFETY: passed on to the caller.
            unsafe { self.deallocate(block, old) };
            return empty(new);
        }
        // SAFETY: passed on to the caller.
        granted(
            unsafe { on_this_thread!(route::reallocate(block, Some(old), new)) },
            new,
        )
    }
}

larder_core::__forward_allocator!([] Heap);
