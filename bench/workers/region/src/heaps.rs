//! The general allocators, each over one block and without a lock.

use larder_core::region::Region;
use std::alloc::Layout;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

pub type Memory = NonNull<[MaybeUninit<u8>]>;

pub trait Heap {
    /// # Safety
    ///
    /// The heap alone uses the memory, for as long as it lives.
    unsafe fn over(memory: Memory) -> Self;

    /// # Safety
    ///
    /// The size is not zero.
    unsafe fn take(&mut self, layout: Layout) -> Option<NonNull<u8>>;

    /// # Safety
    ///
    /// The block is live, came from this heap with this layout, and is not used again.
    unsafe fn give_back(&mut self, block: NonNull<u8>, layout: Layout);

    /// # Safety
    ///
    /// As for both of the above. The layouts have one alignment.
    unsafe fn resize(
        &mut self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>>;
}

impl Heap for Region<'static> {
    unsafe fn over(mut memory: Memory) -> Self {
        // SAFETY: passed on to the caller.
        Self::new(unsafe { memory.as_mut() }).expect("the block is large enough")
    }

    #[inline(always)]
    unsafe fn take(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.try_alloc(layout).ok()
    }

    #[inline(always)]
    unsafe fn give_back(&mut self, block: NonNull<u8>, _: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { self.free(block) }
    }

    #[inline(always)]
    unsafe fn resize(&mut self, block: NonNull<u8>, _: Layout, new: Layout) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        unsafe { self.try_realloc(block, new) }.ok()
    }
}

pub type Talc = talc::base::Talc<talc::source::Manual, talc::DefaultBinning>;

impl Heap for Talc {
    unsafe fn over(memory: Memory) -> Self {
        let mut talc = Self::new(talc::source::Manual);
        // SAFETY: passed on to the caller.
        unsafe { talc.claim(memory.as_ptr().cast(), memory.len()) }
            .expect("the block is large enough");
        talc
    }

    #[inline(always)]
    unsafe fn take(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        unsafe { self.allocate(layout) }
    }

    #[inline(always)]
    unsafe fn give_back(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { self.deallocate(block.as_ptr(), layout) }
    }

    #[inline(always)]
    unsafe fn resize(
        &mut self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        unsafe {
            if self.try_realloc_in_place(block.as_ptr(), old, new.size()) {
                return Some(block);
            }
            let moved = self.allocate(new)?;
            moved.copy_from_nonoverlapping(block, old.size().min(new.size()));
            self.deallocate(block.as_ptr(), old);
            Some(moved)
        }
    }
}

/// Enough first-level lists for the block to be one chunk, with 32 second-level lists in each.
pub type Rlsf = rlsf::Tlsf<'static, u32, u32, 22, 32>;

impl Heap for Rlsf {
    unsafe fn over(mut memory: Memory) -> Self {
        let mut tlsf = Self::new();
        // SAFETY: passed on to the caller.
        tlsf.insert_free_block(unsafe { memory.as_mut() });
        tlsf
    }

    #[inline(always)]
    unsafe fn take(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.allocate(layout)
    }

    #[inline(always)]
    unsafe fn give_back(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { self.deallocate(block, layout.align()) }
    }

    #[inline(always)]
    unsafe fn resize(&mut self, block: NonNull<u8>, _: Layout, new: Layout) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        unsafe { self.reallocate(block, new) }
    }
}

pub type Dlmalloc = dlmalloc::Dlmalloc<OneBlock>;

/// A system that grants its whole block at the first request, and nothing after it.
pub struct OneBlock(Cell<Option<Memory>>);

// SAFETY: it alone uses the block.
unsafe impl Send for OneBlock {}

// SAFETY: the block is handed out once, and never taken back or moved.
unsafe impl dlmalloc::Allocator for OneBlock {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        match self.0.take().filter(|memory| memory.len() >= size) {
            Some(memory) => (memory.as_ptr().cast(), memory.len(), 0),
            None => (ptr::null_mut(), 0, 0),
        }
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        ptr::null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        false
    }

    fn page_size(&self) -> usize {
        4096
    }
}

impl Heap for Dlmalloc {
    unsafe fn over(memory: Memory) -> Self {
        Self::new_with_allocator(OneBlock(Cell::new(Some(memory))))
    }

    #[inline(always)]
    unsafe fn take(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        NonNull::new(unsafe { self.malloc(layout.size(), layout.align()) })
    }

    #[inline(always)]
    unsafe fn give_back(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { self.free(block.as_ptr(), layout.size(), layout.align()) }
    }

    #[inline(always)]
    unsafe fn resize(
        &mut self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        NonNull::new(unsafe { self.realloc(block.as_ptr(), old.size(), old.align(), new.size()) })
    }
}
