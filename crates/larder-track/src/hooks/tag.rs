//! What a block's tag says of it.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;

use larder_heap::tags::{self, FIRST_WIDE};
use larder_heap::thread::CENTRAL;

use crate::category::Category;
#[cfg(feature = "stacks")]
use crate::record::Record;
use crate::usage;

/// A block's byte is one of these, or leads to a category's tag.
pub(super) const UNTRACKED: u8 = 0;
pub(crate) const INTERNAL: u8 = u8::MAX - 1;
/// The recorder has the block, with its category. If it does not, the block has been freed.
pub(crate) const RECORDED: u8 = u8::MAX;

/// Tags a block, and returns the category that it is to be counted under: the same, given the memory.
///
/// # Safety
///
/// Blocks are being tagged, and the caller owns `block`, whose byte this is.
#[inline]
pub(super) unsafe fn write(
    block: NonNull<u8>,
    byte: &AtomicU8,
    mut category: Category,
) -> Category {
    if category.tag() >= FIRST_WIDE {
        // SAFETY: passed on to the caller.
        if unsafe { CENTRAL.set_wide_tag(block, category.tag()) } {
            return category;
        }
        usage::count_untracked();
        category = Category::OVERFLOW;
    }
    tags::set(byte, category.tag() as u8);
    category
}

/// What the tracker knew of a block that is being freed or resized.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Untracked,
    Internal,
    Counted(Category),
    #[cfg(feature = "stacks")]
    Recorded(Record),
}

impl Origin {
    /// # Safety
    ///
    /// Blocks are being tagged, and this byte is that of `block`, whose span stays in use.
    #[inline]
    pub(crate) unsafe fn from_tag(block: NonNull<u8>, byte: u8) -> Self {
        // SAFETY: passed on to the caller.
        match Category::from_tag(unsafe { tags::widen(block, byte) }) {
            Some(category) => Self::Counted(category),
            None if byte == INTERNAL => Self::Internal,
            None => Self::Untracked,
        }
    }

    #[inline]
    pub(super) fn category(self) -> Option<Category> {
        match self {
            Self::Untracked | Self::Internal => None,
            Self::Counted(category) => Some(category),
            #[cfg(feature = "stacks")]
            Self::Recorded(record) => Some(record.category),
        }
    }
}
