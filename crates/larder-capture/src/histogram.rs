//! Counts of values by their bit length.

use std::iter;

use serde::{Deserialize, Serialize};

/// One for each bit length of a `u64`.
const BUCKETS: usize = 65;

/// Counts of values by their bit length. Most have one count, and then need no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    shortest: u8,
    count: u64,
    /// The counts of the lengths after `shortest`.
    longer: Box<[u64]>,
}

impl Histogram {
    /// One whose `counts` are those of the bit lengths from `shortest` up.
    #[doc(hidden)]
    pub fn new(shortest: u8, counts: &[u64]) -> Self {
        let counts = &counts[..counts.len().min(BUCKETS.saturating_sub(shortest.into()))];
        let is_used = |&count: &u64| count > 0;
        let (Some(first), Some(last)) = (
            counts.iter().position(is_used),
            counts.iter().rposition(is_used),
        ) else {
            return Self::default();
        };
        Self {
            shortest: shortest + first as u8,
            count: counts[first],
            longer: counts[first + 1..=last].into(),
        }
    }

    /// Each bit length that occurs, shortest first, with its count.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u64)> {
        let counts = iter::once(self.count).chain(self.longer.iter().copied());
        (self.shortest.into()..)
            .zip(counts)
            .filter(|&(_, count)| count > 0)
    }

    /// Whether a `u64` can have all its lengths. One from a file may claim others.
    pub(crate) fn is_possible(&self) -> bool {
        usize::from(self.shortest) + self.longer.len() < BUCKETS
    }
}
