//! What the model can find wrong.

use std::fmt;
use std::ops::Range;

/// A broken promise of an allocator. Positions are addresses or offsets, as they were given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant's line explains its fields")]
pub enum Fault {
    /// The block at `start` lacks the alignment asked for.
    Misaligned { start: u64, align: u64 },
    /// The block leaves the model's bounds.
    OutOfBounds { start: u64, size: u64 },
    /// A new block shares bytes with a live one.
    Overlap { new: Range<u64>, live: Range<u64> },
    /// No live block has this start and size.
    NotLive { start: u64, size: u64 },
    /// The block at `start` first differs, at `offset`, from what was written.
    Corrupted { start: u64, offset: usize },
    /// The zeroed block at `start` has its first other byte at `offset`.
    NotZero { start: u64, offset: usize },
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Misaligned { start, align } => write!(f, "{start:#x} is not aligned to {align}"),
            Self::OutOfBounds { start, size } => {
                write!(f, "{size} bytes at {start:#x} are out of bounds")
            }
            Self::Overlap { new, live } => write!(f, "{new:#x?} overlaps the live {live:#x?}"),
            Self::NotLive { start, size } => write!(f, "{size} bytes at {start:#x} are not live"),
            Self::Corrupted { start, offset } => {
                write!(f, "byte {offset} of the block at {start:#x} has changed")
            }
            Self::NotZero { start, offset } => {
                write!(f, "byte {offset} of the block at {start:#x} is not zero")
            }
        }
    }
}

impl std::error::Error for Fault {}
