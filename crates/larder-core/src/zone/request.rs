//! What a block is asked for with.

use bytemuck::Pod;

/// How firmly a block is kept. All but [`Keep::Permanent`] may be purged, and purging a byte counts as
/// sixteen times dearer at each level than at the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Keep {
    /// Purged first: a prefetch, or something cheap to make again.
    Low,
    /// An ordinary cached asset.
    Normal,
    /// An asset that is slow to load.
    High,
    /// Purged only when little else will do.
    Highest,
    /// Never purged, though it may be moved.
    Permanent,
}

/// How many levels can be purged.
pub(super) const LEVELS: usize = Keep::Permanent as usize;

/// A lifetime that many blocks share, so that they can be freed together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag(pub(super) u32);

impl Tag {
    /// For what lasts as long as the program.
    pub const STATIC: Self = Self(0);
    /// For what lasts until the level ends.
    pub const LEVEL: Self = Self(1);
    /// For sounds and music.
    pub const SOUND: Self = Self(2);

    /// A tag of the user's own, which differs from the named ones.
    pub const fn user(number: u16) -> Self {
        Self(1 << 16 | number as u32)
    }
}

/// A block's size, alignment, level and tag. Unless it is told otherwise, a block is permanent, has
/// [`Tag::STATIC`], and is not aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Request {
    pub(super) size: usize,
    pub(super) align: usize,
    /// An asset cache has another default.
    pub(super) keep: Option<Keep>,
    pub(super) tag: Tag,
}

impl Request {
    /// A block of bytes.
    pub const fn bytes(size: usize) -> Self {
        Self {
            size,
            align: 1,
            keep: None,
            tag: Tag::STATIC,
        }
    }

    /// A block for a slice of plain data.
    pub const fn array<T: Pod>(len: usize) -> Self {
        Self::bytes(size_of::<T>().saturating_mul(len)).align(align_of::<T>())
    }

    /// Sets the alignment, a power of two, which is kept across moves.
    pub const fn align(mut self, align: usize) -> Self {
        self.align = align;
        self
    }

    /// Sets how firmly the block is kept.
    pub const fn keep(mut self, keep: Keep) -> Self {
        self.keep = Some(keep);
        self
    }

    /// Sets the tag.
    pub const fn tag(mut self, tag: Tag) -> Self {
        self.tag = tag;
        self
    }
}
