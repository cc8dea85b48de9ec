//! Lists of free blocks, linked through the blocks themselves.

use std::ptr::NonNull;

/// The start of a free block.
#[repr(C)]
pub(crate) struct FreeBlock {
    pub(crate) next: Link,
    /// Used only while the block waits in a remote-free queue.
    pub(crate) note: Note,
}

pub(crate) type Link = Option<NonNull<FreeBlock>>;

#[repr(C)]
pub(crate) union Note {
    /// In a batch's first block.
    pub(crate) next_batch: Link,
    /// In a batch's second block.
    pub(crate) len: usize,
}

/// Owns `len` free blocks of one class. Dropping it leaks them.
#[derive(Default)]
pub(crate) struct BlockList {
    head: Link,
    len: usize,
}

impl BlockList {
    /// # Safety
    ///
    /// `head` leads through exactly `len` free blocks, which the caller gives up.
    #[inline]
    pub(crate) unsafe fn from_parts(head: Link, len: usize) -> Self {
        Self { head, len }
    }

    /// # Safety
    ///
    /// `head` leads through free blocks, which the caller gives up, to a null link.
    pub(crate) unsafe fn from_first(head: Link) -> Self {
        let len = Self { head, len: 0 }.iter().count();
        Self { head, len }
    }

    #[inline]
    pub(crate) fn into_parts(self) -> (Link, usize) {
        (self.head, self.len)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// # Safety
    ///
    /// The caller gives up `block`, which is of this list's class.
    #[inline]
    pub(crate) unsafe fn push(&mut self, block: NonNull<u8>) {
        let block = block.cast::<FreeBlock>();
        // SAFETY: every block has room for a link, and is aligned for one.
        unsafe { (*block.as_ptr()).next = self.head };
        self.head = Some(block);
        self.len += 1;
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<NonNull<u8>> {
        let block = self.head?;
        // SAFETY: the list owns its blocks, and each has its link.
        self.head = unsafe { (*block.as_ptr()).next };
        self.len -= 1;
        Some(block.cast())
    }

    /// Takes the first `count` blocks, at least one, or all if there are no more than that.
    pub(crate) fn split_front(&mut self, count: usize) -> Self {
        if count >= self.len {
            return std::mem::take(self);
        }
        let front = Self {
            head: self.head,
            len: count.max(1),
        };
        if let Some(last) = (0..front.len).filter_map(|_| self.pop()).last() {
            // SAFETY: `front` owns the block.
            unsafe { (*last.cast::<FreeBlock>().as_ptr()).next = None };
        }
        front
    }

    /// The blocks. A block's link is read only when the next one is asked for, so that a check
    /// can stop at a corrupt one.
    pub(crate) fn iter(&self) -> impl Iterator<Item = NonNull<u8>> {
        let mut link = &raw const self.head;
        std::iter::from_fn(move || {
            // SAFETY: the link is the head, or lies in one of the list's blocks.
            let block = unsafe { *link }?;
            link = block.as_ptr().cast_const().cast();
            Some(block.cast())
        })
    }
}
