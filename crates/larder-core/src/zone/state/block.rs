//! What a zone knows of one block.

use super::EDGE;
use super::policy::History;
use crate::zone::records::NONE;
use crate::zone::{Keep, Tag};

/// The bits of [`Block::status`]. A hit needs no more care while the whole is below [`MAX_PINS`].
pub(super) const PINS: u32 = (1 << 28) - 1;
/// One below the most that the bits can count, since a block does not show the latest pin.
pub(super) const MAX_PINS: u32 = PINS - 1;
/// A trial waits for the block's next use.
pub(super) const ON_TRIAL: u32 = 1 << 28;
/// Its one pin is for writing.
pub(super) const WRITING: u32 = 1 << 29;
pub(super) const PURGED: u32 = 1 << 30;
/// The slot has no block.
pub(super) const VACANT: u32 = 1 << 31;

/// What a hit needs comes first. Once the block is purged, its place means nothing.
#[repr(C)]
pub(in crate::zone) struct Block {
    pub(in crate::zone) generation: u32,
    pub(super) status: u32,
    pub(in crate::zone) address: usize,
    pub(in crate::zone) len: usize,
    pub(super) history: History,
    /// The free bytes just before it.
    pub(super) hole: usize,
    /// Its neighbours in memory.
    pub(super) before: u32,
    pub(in crate::zone) after: u32,
    pub(in crate::zone) keep: Keep,
    pub(super) align_shift: u8,
    pub(in crate::zone) is_locked: bool,
    /// Whether it is among the changes that the obstacles do not show yet.
    pub(super) is_changed: bool,
    /// Its node among the obstacles.
    pub(super) obstacle: u32,
    /// Where it is among its level's blocks, if it is purgeable.
    pub(super) rank: u32,
    pub(in crate::zone) tag: Tag,
    /// The previous and the next block with a hole in the same bin, and with the same tag.
    pub(super) in_bin: [u32; 2],
    pub(super) in_tag: [u32; 2],
}

impl Block {
    pub(super) const VACANT: Self = Self {
        generation: 0,
        status: VACANT,
        address: 0,
        len: 0,
        history: History::UNUSED,
        hole: 0,
        before: EDGE,
        after: EDGE,
        keep: Keep::Permanent,
        align_shift: 0,
        is_locked: false,
        is_changed: false,
        obstacle: NONE,
        rank: 0,
        tag: Tag::STATIC,
        in_bin: [NONE; 2],
        in_tag: [NONE; 2],
    };

    /// The bytes that it takes. An empty block takes one, so that it has a place.
    #[inline(always)]
    pub(in crate::zone) fn size(&self) -> usize {
        self.len.max(1)
    }

    #[inline(always)]
    pub(in crate::zone) fn end(&self) -> usize {
        self.address.saturating_add(self.size())
    }

    #[inline(always)]
    pub(in crate::zone) fn hole_start(&self) -> usize {
        self.address - self.hole
    }

    #[inline(always)]
    pub(in crate::zone) fn align(&self) -> usize {
        1 << self.align_shift
    }

    #[inline(always)]
    pub(in crate::zone) fn is_purged(&self) -> bool {
        self.status & PURGED != 0
    }

    #[inline(always)]
    pub(super) fn is_pinned(&self) -> bool {
        self.status & PINS != 0
    }

    pub(in crate::zone) fn is_being_written(&self) -> bool {
        self.status & WRITING != 0
    }

    /// The edge counts as immovable too.
    #[inline(always)]
    pub(in crate::zone) fn is_immovable(&self) -> bool {
        self.status & (PINS | VACANT) != 0 || self.is_locked
    }

    #[inline(always)]
    pub(in crate::zone) fn is_purgeable(&self) -> bool {
        self.keep != Keep::Permanent
    }

    /// Whether it is in memory, and cannot be purged now.
    #[inline(always)]
    pub(super) fn is_obstacle(&self) -> bool {
        self.status & (PURGED | VACANT) == 0 && (self.is_immovable() || !self.is_purgeable())
    }
}
