//! Why a range allocator refused a call.

use core::convert::Infallible;
use core::error::Error;
use core::fmt;

use super::store::NoMemory;

/// A refused call, which has changed nothing. `E` is the back end's own error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RangeError<E = Infallible> {
    /// The size is zero.
    ZeroSize,
    /// This alignment is no power of two.
    BadAlignment(u64),
    /// The alignment is stricter than the back end's chunks have.
    #[non_exhaustive]
    AlignmentTooLarge {
        /// The alignment that was asked for.
        align: u64,
        /// The strictest that is served.
        max: u64,
    },
    /// No free run of the span holds the request.
    #[non_exhaustive]
    Full {
        /// The bytes that were asked for.
        size: u64,
        /// The alignment that was asked for.
        align: u64,
        /// The bytes that were free.
        available: u64,
        /// The longest run of them.
        largest_free: u64,
    },
    /// The request is larger than a chunk can be.
    #[non_exhaustive]
    LargerThanChunk {
        /// The bytes that were asked for.
        size: u64,
        /// The largest request that is served.
        chunk_size: u64,
    },
    /// The back end could not create a chunk.
    #[non_exhaustive]
    Backend {
        /// The size of the chunk.
        chunk_size: u64,
        /// What the back end said.
        error: E,
    },
    /// A chunk size is zero, or no multiple of the minimum alignment.
    #[non_exhaustive]
    BadChunkSize {
        /// The chunk size.
        chunk_size: u64,
        /// The back end's minimum alignment.
        min_alignment: u64,
    },
    /// There are no tiers or too many, their limits do not rise, or one's limit exceeds its chunks.
    BadTiers,
    /// The span would be longer than 64-bit offsets reach.
    SpanTooLong,
    /// The handle's allocation has been freed.
    StaleHandle,
    /// The handle is another allocator's.
    ForeignHandle,
    /// The address lies in none of the allocator's chunks.
    ForeignAddress,
    /// The address lies in a chunk, but no live allocation starts there.
    UnknownAddress,
    /// Moves have been planned, and neither committed nor cancelled.
    MovesPending,
    /// The allocator could get no memory for its own records.
    OutOfMemory,
}

impl<E> RangeError<E> {
    /// Whether a request is well formed.
    #[inline(always)]
    pub(super) fn validate(size: u64, align: u64) -> Result<(), Self> {
        if size == 0 {
            Err(Self::ZeroSize)
        } else if !align.is_power_of_two() {
            Err(Self::BadAlignment(align))
        } else {
            Ok(())
        }
    }

    pub(super) fn no_memory(_: NoMemory) -> Self {
        Self::OutOfMemory
    }
}

impl<E: fmt::Display> fmt::Display for RangeError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ZeroSize => write!(f, "cannot allocate zero bytes"),
            Self::BadAlignment(align) => write!(f, "the alignment {align} is no power of two"),
            Self::AlignmentTooLarge { align, max } => {
                write!(
                    f,
                    "cannot align to {align}: chunks are aligned to only {max}"
                )
            }
            Self::Full {
                size,
                align,
                available,
                largest_free,
            } => write!(
                f,
                "cannot allocate {size} bytes aligned to {align}: {available} bytes are free, and at most {largest_free} in one run"
            ),
            Self::LargerThanChunk { size, chunk_size } => {
                write!(
                    f,
                    "cannot allocate {size} bytes: a chunk holds {chunk_size}"
                )
            }
            Self::Backend { chunk_size, error } => {
                write!(f, "cannot create a chunk of {chunk_size} bytes: {error}")
            }
            Self::BadChunkSize {
                chunk_size,
                min_alignment,
            } => write!(
                f,
                "the chunk size {chunk_size} is no positive multiple of the minimum alignment {min_alignment}"
            ),
            Self::BadTiers => write!(
                f,
                "there must be 1 to {} tiers, with rising limits that fit their chunks",
                super::Tier::MAX_COUNT
            ),
            Self::SpanTooLong => write!(f, "the span would be longer than 64-bit offsets reach"),
            Self::StaleHandle => write!(f, "the handle's allocation has been freed"),
            Self::ForeignHandle => write!(f, "the handle belongs to another allocator"),
            Self::ForeignAddress => write!(f, "the address lies in none of the allocator's chunks"),
            Self::UnknownAddress => write!(f, "no live allocation starts at the address"),
            Self::MovesPending => write!(f, "planned moves must be committed or cancelled first"),
            Self::OutOfMemory => write!(f, "there is no memory for the allocator's own records"),
        }
    }
}

impl<E: fmt::Display + fmt::Debug> Error for RangeError<E> {}
