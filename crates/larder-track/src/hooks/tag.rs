//! What a block's tag says of it.

use crate::category::Category;
#[cfg(feature = "stacks")]
use crate::record::Record;

/// A tag is one of these, or a category's.
pub(super) const UNTRACKED: u8 = 0;
pub(crate) const INTERNAL: u8 = u8::MAX - 1;
/// The recorder has the block, with its category. If it does not, the block has been freed.
pub(crate) const RECORDED: u8 = u8::MAX;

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
        match Category::from_tag(tag) {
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
