//! The bytes that a zone divides. They are reached by raw pointer only, since pins hold references
//! into them.

use alloc::alloc::{alloc_zeroed, dealloc};
use core::alloc::Layout;
use core::marker::PhantomData;
use core::ops::Range;
use core::ptr::NonNull;

use super::ZoneError;
use crate::checker;

/// Of memory that the zone allocates itself.
const ALIGN: usize = 16;

/// Initialised bytes. A checker forbids those that are in no block.
pub(super) struct Memory<'m> {
    start: NonNull<u8>,
    len: usize,
    owned: Option<Layout>,
    borrowed: PhantomData<&'m mut [u8]>,
}

// SAFETY: it owns its bytes, or borrows them mutably.
unsafe impl Send for Memory<'_> {}

impl<'m> Memory<'m> {
    pub(super) fn borrow(bytes: &'m mut [u8]) -> Self {
        Self {
            len: bytes.len(),
            start: NonNull::from(bytes).cast(),
            owned: None,
            borrowed: PhantomData,
        }
        .unused()
    }

    fn unused(self) -> Self {
        // SAFETY: the bytes are the zone's, and `drop` gives them back.
        unsafe {
            checker::scan_for_pointers(self.start.as_ptr(), self.len);
            checker::forbid(self.start.as_ptr(), self.len);
        }
        self
    }

    /// Tells a checker that a block which had one place is about to have another. Each is an address
    /// and a length, which may be zero.
    #[inline(always)]
    pub(super) fn enter(&self, old: (usize, usize), new: (usize, usize)) {
        // SAFETY: the bytes are the zone's.
        unsafe { checker::outside(self.bytes(new), self.bytes(old), checker::allow_initialised) }
    }

    /// Tells it that the block has left the old one.
    #[inline(always)]
    pub(super) fn leave(&self, old: (usize, usize), new: (usize, usize)) {
        // SAFETY: the bytes are the zone's, and `drop` gives them back.
        unsafe { checker::outside(self.bytes(old), self.bytes(new), checker::forbid) }
    }

    #[inline(always)]
    fn bytes(&self, (address, len): (usize, usize)) -> (*const u8, usize) {
        (self.pointer(address), len)
    }

    pub(super) fn allocate(len: usize) -> Result<Self, ZoneError> {
        let layout =
            Layout::from_size_align(len.max(1), ALIGN).map_err(|_| ZoneError::OutOfMemory)?;
        Ok(Self {
            // SAFETY: the size is not zero.
            start: NonNull::new(unsafe { alloc_zeroed(layout) }).ok_or(ZoneError::OutOfMemory)?,
            len,
            owned: Some(layout),
            borrowed: PhantomData,
        }
        .unused())
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn addresses(&self) -> Range<usize> {
        let start = self.start.addr().get();
        start..start + self.len
    }

    #[inline(always)]
    pub(super) fn pointer(&self, address: usize) -> *mut u8 {
        self.start.as_ptr().with_addr(address)
    }

    /// # Safety
    ///
    /// Both ranges lie in the memory, and nobody has a reference into either.
    pub(super) unsafe fn copy(&self, from: usize, to: usize, len: usize) {
        // SAFETY: passed on to the caller.
        unsafe { self.pointer(to).copy_from(self.pointer(from), len) }
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        // SAFETY: these were given to the checker.
        unsafe { checker::give_back(self.start.as_ptr(), self.len) };
        if let Some(layout) = self.owned {
            // SAFETY: it was allocated with this layout.
            unsafe { dealloc(self.start.as_ptr(), layout) }
        }
    }
}
