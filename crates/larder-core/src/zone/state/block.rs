//! What a zone knows of one block.

use crate::spans::NodeId;
use crate::zone::{Keep, Tag};

/// In [`Block::pins`]. Smaller values count shared pins.
pub(in crate::zone) const MAX_PINS: u32 = u32::MAX - 2;
pub(in crate::zone) const PINNED_MUTABLY: u32 = u32::MAX - 1;
pub(in crate::zone) const PURGED: u32 = u32::MAX;

/// Once it is purged, its address, node and rank mean nothing.
pub(in crate::zone) struct Block {
    pub(in crate::zone) address: usize,
    pub(in crate::zone) len: usize,
    pub(in crate::zone) pins: u32,
    pub(super) history: super::History,
    pub(in crate::zone) node: NodeId,
    /// Where it is among its level's blocks, if it is purgeable.
    pub(super) rank: u32,
    pub(in crate::zone) tag: Tag,
    pub(in crate::zone) keep: Keep,
    pub(super) align_shift: u8,
    pub(in crate::zone) is_locked: bool,
}

impl Block {
    /// The bytes that it takes. An empty block takes one, so that it has a place.
    #[inline(always)]
    pub(in crate::zone) fn size(&self) -> usize {
        self.len.max(1)
    }

    #[inline(always)]
    pub(in crate::zone) fn align(&self) -> u64 {
        1 << self.align_shift
    }

    #[inline(always)]
    pub(in crate::zone) fn is_purged(&self) -> bool {
        self.pins == PURGED
    }

    pub(in crate::zone) fn is_pinned_mutably(&self) -> bool {
        self.pins == PINNED_MUTABLY
    }

    /// For a block that is not purged.
    #[inline(always)]
    pub(in crate::zone) fn is_immovable(&self) -> bool {
        self.pins != 0 || self.is_locked
    }

    #[inline(always)]
    pub(in crate::zone) fn is_purgeable(&self) -> bool {
        self.keep != Keep::Permanent
    }
}
