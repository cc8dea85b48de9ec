//! Why a zone refused a call.

use alloc::collections::TryReserveError;
use core::error::Error;
use core::fmt;

/// A refused call. Nothing has been purged, moved or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ZoneError {
    /// No stretch between immovable blocks could hold the request, however it were purged and compacted.
    NoRoom(Refusal),
    /// This alignment is no power of two.
    BadAlignment(usize),
    /// The handle's block has been freed.
    StaleHandle,
    /// The handle is another zone's.
    ForeignHandle,
    /// The block has been purged. Its handle can be refilled or freed.
    Purged,
    /// The block has not been purged, so it cannot be refilled.
    NotPurged,
    /// The block is pinned already, in a way that rules this out.
    Pinned,
    /// The block is locked.
    Locked,
    /// The block's size or alignment does not suit the type.
    BadCast,
    /// The asset is needed by its own loader, directly or through others.
    Cycle,
    /// Loaders are nested more than [`AssetCache::MAX_NESTING`](super::AssetCache::MAX_NESTING) deep.
    TooDeep,
    /// The global allocator refused the zone's memory, or room for its records.
    OutOfMemory,
}

/// A request that found no room, and what the zone held then, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// The size that was asked for.
    pub size: usize,
    /// The alignment that was asked for.
    pub align: usize,
    /// In no block.
    pub free: usize,
    /// In pinned or locked blocks.
    pub pinned: usize,
    /// In other permanent blocks.
    pub permanent: usize,
    /// In other purgeable blocks.
    pub purgeable: usize,
}

impl ZoneError {
    pub(super) fn no_memory(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

impl fmt::Display for ZoneError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoRoom(refusal) => return refusal.fmt(f),
            Self::BadAlignment(align) => {
                return write!(f, "the alignment {align} is no power of two");
            }
            Self::StaleHandle => "the handle's block has been freed",
            Self::ForeignHandle => "the handle belongs to another zone",
            Self::Purged => "the block has been purged",
            Self::NotPurged => "the block cannot be refilled, since it has not been purged",
            Self::Pinned => "the block is already pinned",
            Self::Locked => "the block is locked",
            Self::BadCast => "the block's size or alignment does not suit the type",
            Self::Cycle => "the asset is needed by its own loader",
            Self::TooDeep => "asset loaders are nested too deeply",
            Self::OutOfMemory => "there is no memory for the zone or its records",
        })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "cannot make room for {} bytes aligned to {}: {} bytes are pinned, {} permanent, {} purgeable and {} free",
            self.size, self.align, self.pinned, self.permanent, self.purgeable, self.free
        )
    }
}

impl Error for ZoneError {}
