//! The one place where the cases touch raw memory.

use bench_kit::{memory::table, requests::Replacement};
use std::alloc::{self, Layout};
use std::{hint::black_box, ptr::NonNull};

const ALIGN: usize = 8;
const TOUCH_STRIDE: usize = 4096;

/// A place in a live set.
pub type Slot = Option<Block>;

/// An allocation with its first byte, and one in every 4 KiB after it, written. Freed on drop.
pub struct Block {
    start: NonNull<u8>,
    /// Never zero.
    size: u32,
}

// SAFETY: a block owns its memory, and any thread may free to the global allocator.
unsafe impl Send for Block {}

#[inline(always)]
fn layout(size: u32) -> Layout {
    const { assert!(usize::BITS == 64) };
    // SAFETY: the alignment is a power of two, and any `u32` is far below `isize::MAX`.
    unsafe { Layout::from_size_align_unchecked(size as usize, ALIGN) }
}

/// Hides the allocator's answer from the optimiser, which would otherwise elide the call.
#[inline(always)]
fn granted(start: *mut u8, size: u32) -> NonNull<u8> {
    NonNull::new(black_box(start)).unwrap_or_else(|| alloc::handle_alloc_error(layout(size)))
}

impl Block {
    #[inline(always)]
    pub fn new(size: u32) -> Self {
        assert!(size > 0);
        // SAFETY: the size is not zero.
        let start = granted(unsafe { alloc::alloc(layout(size)) }, size);
        let mut block = Self { start, size };
        block.touch_from(0);
        block
    }

    /// With only its first byte written, where touching the rest would hide the allocator's cost.
    #[inline(always)]
    pub fn sparse(size: u32) -> Self {
        assert!(size > 0);
        // SAFETY: the size is not zero.
        let start = granted(unsafe { alloc::alloc(layout(size)) }, size);
        // SAFETY: the block has at least one byte.
        unsafe { start.write_volatile(1) };
        Self { start, size }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// Reallocates to twice the size and touches the new half.
    #[inline(always)]
    pub fn double(&mut self) {
        let old = self.size;
        let size = old.checked_mul(2).expect("a block stays under 4 GiB");
        // SAFETY: the block was allocated with this layout, and the new size is not zero.
        let start = unsafe { alloc::realloc(self.start.as_ptr(), layout(old), size as usize) };
        self.start = granted(start, size);
        self.size = size;
        self.touch_from(old as usize);
    }

    #[inline(always)]
    pub fn first_byte(&self) -> u8 {
        // SAFETY: it was written when the block was made, and reallocation keeps it.
        unsafe { self.start.read_volatile() }
    }

    #[inline(always)]
    fn touch_from(&mut self, mut offset: usize) {
        while offset < self.size as usize {
            // SAFETY: the offset lies within the block.
            unsafe { self.start.add(offset).write_volatile(1) };
            offset += TOUCH_STRIDE;
        }
    }
}

impl Drop for Block {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the block was allocated with this layout and is not used again.
        unsafe { alloc::dealloc(self.start.as_ptr(), layout(self.size)) };
    }
}

pub fn empty_slots(count: usize) -> &'static mut [Slot] {
    table(count, |_| None)
}

/// Allocates a block of each size into the slots.
#[inline(always)]
pub fn fill(slots: &mut [Slot], sizes: &[u32]) {
    for (slot, &size) in slots.iter_mut().zip(sizes) {
        *slot = Some(Block::new(size));
    }
}

/// One free, then one allocation.
#[inline(always)]
pub fn replace(slots: &mut [Slot], request: Replacement) {
    let slot = &mut slots[request.slot as usize];
    *slot = None;
    *slot = Some(Block::new(request.size));
}

#[inline(never)]
pub fn replace_all(slots: &mut [Slot], requests: &[Replacement]) {
    for &request in requests {
        replace(slots, request);
    }
}
