//! The classes of size that get separate chunks.

use crate::range::RangeError;

/// The requests that one set of chunks serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tier {
    pub(super) limit: u64,
    pub(super) chunk_size: u64,
}

impl Tier {
    /// The most tiers in one allocator.
    pub const MAX_COUNT: usize = 32;

    /// Serves the requests of up to `limit` bytes that no earlier tier does, from chunks of
    /// `chunk_size` bytes.
    pub const fn new(limit: u64, chunk_size: u64) -> Self {
        Self { limit, chunk_size }
    }

    /// Under 1 KiB, to 128 KiB, to 1 MiB and above, and how many of them the back end's chunks allow.
    pub(super) fn defaults(chunk_size: u64, min_alignment: u64) -> ([Self; 4], usize) {
        let small = [(1023, 256 << 10), (128 << 10, 4 << 20), (1 << 20, 16 << 20)];
        let count = small.partition_point(|&(limit, _)| limit < chunk_size);
        let tier = |index| match small[..count].get(index) {
            Some(&(limit, size)) => Self::new(limit, min_alignment.max(size).min(chunk_size)),
            None => Self::new(chunk_size, chunk_size),
        };
        (core::array::from_fn(tier), count + 1)
    }

    pub(super) fn validate<E>(tiers: &[Self], min_alignment: u64) -> Result<(), RangeError<E>> {
        RangeError::validate(1, min_alignment)?;
        if tiers.is_empty() || tiers.len() > Self::MAX_COUNT {
            return Err(RangeError::BadTiers);
        }
        let mut below = 0;
        for &Self { limit, chunk_size } in tiers {
            if chunk_size == 0 || !chunk_size.is_multiple_of(min_alignment) {
                return Err(RangeError::BadChunkSize {
                    chunk_size,
                    min_alignment,
                });
            }
            if limit <= below || limit > chunk_size {
                return Err(RangeError::BadTiers);
            }
            below = limit;
        }
        Ok(())
    }
}
