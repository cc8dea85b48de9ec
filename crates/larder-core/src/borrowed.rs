//! The allocator of memory that someone else frees.

use core::alloc::Layout;
use core::marker::PhantomData;
use core::ptr::NonNull;

use crate::{AllocError, Allocator};

/// Stands as the allocator of memory that is borrowed for `'a`. It refuses to allocate, and frees
/// nothing.
#[derive(Clone, Copy, Debug)]
pub struct Borrowed<'a>(PhantomData<&'a ()>);

impl Borrowed<'_> {
    pub(crate) const fn new() -> Self {
        Self(PhantomData)
    }
}

// SAFETY: it hands nothing out.
unsafe impl Allocator for Borrowed<'_> {
    fn allocate(&self, _: Layout) -> Result<NonNull<[u8]>, AllocError> {
        Err(AllocError)
    }

    #[inline(always)]
    unsafe fn deallocate(&self, _: NonNull<u8>, _: Layout) {}
}
