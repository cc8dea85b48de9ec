//! What a block arena writes at the start of each block.

use core::alloc::Layout;
use core::cell::Cell;
use core::iter;
use core::ptr::{self, NonNull};

use crate::{Allocator, poison};

pub(super) type Link = Option<BlockRef>;

/// Where an arena's cursor stood, so that it can return there.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub(super) block: Link,
    pub(super) free: *mut u8,
    pub(super) floor: *mut u8,
    pub(super) below: usize,
}

impl Position {
    /// Before the first block. An empty cursor starts at address one.
    pub(super) const NOWHERE: Self = Self {
        block: None,
        free: ptr::without_provenance_mut(1),
        floor: ptr::without_provenance_mut(1),
        below: 0,
    };

    pub(super) fn used(&self) -> usize {
        self.below + (self.free.addr() - self.floor.addr())
    }
}

#[repr(align(16))]
pub(super) struct Header {
    capacity: usize,
    pub(super) next: Cell<Link>,
    /// Where the arena stood when it turned to this block.
    pub(super) before: Cell<Position>,
}

/// A block that stays allocated for as long as its arena can reach it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct BlockRef(NonNull<Header>);

/// The capacity that holds a layout wherever the block lies.
pub(super) fn capacity_for(layout: Layout) -> usize {
    layout.size() + layout.align().saturating_sub(align_of::<Header>())
}

/// What a block of this capacity takes from the backing allocator.
pub(super) fn layout_for(capacity: usize) -> Option<Layout> {
    let size = capacity.checked_add(size_of::<Header>())?;
    Layout::from_size_align(size, align_of::<Header>()).ok()
}

/// A block and all that follow it.
pub(super) fn list(first: Link) -> impl Iterator<Item = BlockRef> {
    iter::successors(first, |block| block.next.get())
}

impl BlockRef {
    pub(super) fn allocate(allocator: &impl Allocator, capacity: usize) -> Link {
        let block = Self(allocator.allocate(layout_for(capacity)?).ok()?.cast());
        let header = Header {
            capacity,
            next: Cell::new(None),
            before: Cell::new(Position::NOWHERE),
        };
        // SAFETY: the memory fits a header and `capacity` bytes, which `free` allows again.
        unsafe {
            block.0.write(header);
            poison::forbid(block.start(), capacity);
        }
        Some(block)
    }

    /// # Safety
    ///
    /// The block is `allocator`'s, and nothing in it is used again.
    pub(super) unsafe fn free(self, allocator: &impl Allocator) {
        // SAFETY: passed on to the caller; the block was allocated with this layout.
        unsafe {
            let layout = layout_for(self.capacity).unwrap_unchecked();
            poison::allow(self.start(), self.capacity);
            allocator.deallocate(self.0.cast(), layout);
        }
    }

    #[inline]
    pub(super) fn capacity(self) -> usize {
        self.capacity
    }

    #[inline]
    pub(super) fn start(self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    pub(super) fn end(self) -> *mut u8 {
        self.start().wrapping_add(self.capacity)
    }
}

impl core::ops::Deref for BlockRef {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: the block is allocated, and its header is only ever shared.
        unsafe { self.0.as_ref() }
    }
}
