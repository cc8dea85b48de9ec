//! What a zone tells its owner.

use super::{Tag, ZoneHandle};

/// Something that a zone has done, for the hook of [`Zone::set_hook`](super::Zone::set_hook).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// Blocks are about to be moved: by a compaction or a step of one, or to make room.
    BeforeCompaction,
    /// Those moves are over.
    AfterCompaction,
    /// A block has been moved.
    #[non_exhaustive]
    Moved {
        /// The block.
        handle: ZoneHandle,
        /// Its old address.
        from: *const u8,
        /// Its new address.
        to: *mut u8,
        /// Its size.
        size: usize,
    },
    /// A block has been purged.
    #[non_exhaustive]
    Purged {
        /// The block.
        handle: ZoneHandle,
        /// Its size.
        size: usize,
        /// Its tag.
        tag: Tag,
    },
    /// A step of compaction has left a block where it is, since it is larger than the whole budget.
    #[non_exhaustive]
    Skipped {
        /// The block.
        handle: ZoneHandle,
        /// Its size.
        size: usize,
    },
    /// The zone has begun to thrash.
    #[non_exhaustive]
    ThrashingBegan {
        /// An estimate of the capacity that would have been enough so far.
        enough: usize,
    },
    /// It has stopped.
    ThrashingEnded,
}

// SAFETY: its pointers are only addresses, which give no access without unsafe code.
unsafe impl Send for Event {}
// SAFETY: likewise.
unsafe impl Sync for Event {}
