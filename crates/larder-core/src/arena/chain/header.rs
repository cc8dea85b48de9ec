//! What a chain writes at the start of each block.

use core::alloc::Layout;
use core::cell::Cell;
use core::iter;
use core::ptr::{self, NonNull};

use crate::prefetch::prefetch;
use crate::{Allocator, checker, poison};

pub(super) type Link = Option<BlockRef>;

/// Where a chain stands: when `below` bytes are in use, `floor` of them are in `block`.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub(super) block: Link,
    pub(super) floor: usize,
    pub(super) below: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// It has the chain's block size.
    Standard,
    /// It has another size, and is kept.
    Custom,
    /// It holds one oversized request, and is freed with it.
    Dedicated,
}

#[repr(align(16))]
pub(super) struct Header {
    pub(super) capacity: usize,
    pub(super) kind: Kind,
    /// The children in the size tree. In a list, the first is the next block.
    links: [Cell<Link>; 2],
    /// Where the chain stood when it took this block into use, and the owner's tag.
    pub(super) before: Cell<(Position, u64)>,
    /// The bytes that were in use here when the chain last moved on.
    pub(super) filled: Cell<usize>,
}

/// A block that stays allocated for as long as its chain can reach it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct BlockRef(NonNull<Header>);

/// The capacity that holds a layout wherever the block lies, from either end.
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
    iter::successors(first, |block| block.next().get())
}

impl BlockRef {
    pub(super) fn allocate(allocator: &impl Allocator, capacity: usize, kind: Kind) -> Link {
        let block = Self(allocator.allocate(layout_for(capacity)?).ok()?.cast());
        let header = Header {
            capacity,
            kind,
            links: Default::default(),
            before: Cell::default(),
            filled: Cell::new(capacity),
        };
        // SAFETY: the memory is new, and starts with room for a header.
        unsafe { block.0.write(header) };
        Some(block)
    }

    /// # Safety
    ///
    /// The block is `allocator`'s, and nothing in it is used again.
    pub(super) unsafe fn free(self, allocator: &impl Allocator) {
        // SAFETY: passed on to the caller; the block was allocated with this layout.
        unsafe {
            let layout = layout_for(self.capacity).unwrap_unchecked();
            if self.kind == Kind::Dedicated {
                poison::fill(self.start(), self.capacity);
            }
            checker::allow(self.start(), self.capacity);
            allocator.deallocate(self.0.cast(), layout);
        }
    }

    #[inline]
    pub(super) fn start(self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    /// The header spans two cache lines, and in a large arena neither is likely to be cached.
    #[inline]
    pub(super) fn prefetch(self) {
        prefetch(self.0.as_ptr());
        prefetch(self.start());
    }

    #[inline]
    pub(super) fn child<'a>(self, is_larger: bool) -> &'a Cell<Link> {
        // SAFETY: no caller keeps a link while its block is freed.
        unsafe { &*ptr::from_ref(&self.links[usize::from(is_larger)]) }
    }

    #[inline]
    pub(super) fn next<'a>(self) -> &'a Cell<Link> {
        self.child(false)
    }
}

impl core::ops::Deref for BlockRef {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        #[cfg(test)]
        super::tests::count_step();
        // SAFETY: the block is allocated, and its header is only ever shared.
        unsafe { self.0.as_ref() }
    }
}
