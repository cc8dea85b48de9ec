//! What a block's tag says of it.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use crate::category::Category;
#[cfg(feature = "stacks")]
use crate::record::Record;

/// A tag is one of these, or a category's index plus one.
pub(super) const UNTRACKED: u8 = 0;
pub(crate) const INTERNAL: u8 = u8::MAX - 1;
/// The recorder has the block, with its category. If it does not, the block has been freed.
#[cfg(feature = "stacks")]
pub(crate) const RECORDED: u8 = u8::MAX;

#[inline(always)]
pub(super) fn tag_for(category: Category) -> u8 {
    category.index() as u8 + 1
}

/// A reused block often has the right tag already. Not writing it then keeps a line of tags from
/// bouncing between threads whose blocks are neighbours.
#[inline(always)]
pub(super) fn retag(tag: &AtomicU8, category: Category) {
    if tag.load(Relaxed) != tag_for(category) {
        std::hint::cold_path();
        tag.store(tag_for(category), Relaxed);
    }
}

#[inline(always)]
pub(super) fn category_in(tag: u8) -> Option<Category> {
    Category::from_index(tag.wrapping_sub(1))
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
    #[inline]
    pub(crate) fn from_tag(tag: u8) -> Self {
        match category_in(tag) {
            Some(category) => Self::Counted(category),
            None if tag == INTERNAL => Self::Internal,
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
