//! Size classes for free runs, and a two-level bitmap of those that have one.

use alloc::collections::TryReserveError;
use alloc::vec::Vec;
use core::hint::select_unpredictable;

use super::NodeId;

/// Each doubling of the size is split into `1 << PRECISION` bins.
const PRECISION: u32 = 6;
const WORDS: usize = 64;

/// Ends a list. The node is there to take the writes that a neighbour would.
pub(super) const END: NodeId = 0;

#[inline(always)]
pub(super) fn bin_of(size: u64) -> usize {
    let shift = (size | 1 << PRECISION).ilog2() - PRECISION;
    ((shift as usize) << PRECISION) + (size >> shift) as usize
}

/// The first bin whose every run has at least this size, which is not zero.
#[inline(always)]
pub(super) fn bin_above(size: u64) -> usize {
    bin_of(size - 1) + 1
}

pub(super) struct Bins {
    /// A bit for each word of `filled` that is not zero.
    summary: u64,
    filled: [u64; WORDS],
    heads: Vec<NodeId>,
}

impl Bins {
    pub(super) const fn new() -> Self {
        Self {
            summary: 0,
            filled: [0; WORDS],
            heads: Vec::new(),
        }
    }

    /// Makes room for runs of up to `size`.
    pub(super) fn cover(&mut self, size: u64) -> Result<(), TryReserveError> {
        let len = self.heads.len().max(bin_of(size) + 1);
        self.heads.try_reserve_exact(len - self.heads.len())?;
        self.heads.resize(len, END);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn head(&self, bin: usize) -> NodeId {
        self.heads[bin]
    }

    /// Returns the node that was first.
    #[inline(always)]
    pub(super) fn push(&mut self, bin: usize, node: NodeId) -> NodeId {
        self.filled[bin / 64 % WORDS] |= 1 << (bin % 64);
        self.summary |= 1 << (bin / 64 % WORDS);
        core::mem::replace(&mut self.heads[bin], node)
    }

    /// Notes that a node has left a bin, where it lay between these two.
    #[inline(always)]
    pub(super) fn remove(&mut self, bin: usize, previous: NodeId, next: NodeId) {
        let head = &mut self.heads[bin];
        *head = select_unpredictable(previous == END, next, *head);
        let word = &mut self.filled[bin / 64 % WORDS];
        *word ^= u64::from((previous == END) & (next == END)) << (bin % 64);
        self.summary ^= u64::from(*word == 0) << (bin / 64 % WORDS);
    }

    /// The first bin from this one on that is not empty.
    #[inline(always)]
    pub(super) fn first_from(&self, bin: usize) -> Option<usize> {
        let word = bin / 64 % WORDS;
        let here = self.filled[word] & (u64::MAX << (bin % 64));
        if here != 0 {
            return Some(word * 64 + here.trailing_zeros() as usize);
        }
        let later = self.summary & (!1 << word);
        let word = (later != 0).then(|| later.trailing_zeros() as usize)?;
        Some(word * 64 + self.filled[word].trailing_zeros() as usize)
    }

    pub(super) fn last(&self) -> Option<usize> {
        let word = self.summary.checked_ilog2()? as usize;
        Some(word * 64 + self.filled[word].ilog2() as usize)
    }

    /// Whether the bitmap says which bins are empty.
    pub(super) fn is_bitmap_right(&self) -> bool {
        let is_filled = |bin: usize| self.filled[bin / 64] >> (bin % 64) & 1 != 0;
        let has_head = |bin| self.heads.get(bin).is_some_and(|&head| head != END);
        (0..WORDS * 64).all(|bin| is_filled(bin) == has_head(bin))
            && (0..WORDS).all(|word| (self.summary >> word & 1 != 0) == (self.filled[word] != 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_rise_with_the_size_one_at_a_time() {
        let edges =
            (1..64).flat_map(|bit| (0..64).map(move |step| (1 << bit) + (step << bit >> 6)));
        for size in (1..5000).chain(edges).chain([u64::MAX]) {
            assert!(matches!(bin_of(size) - bin_of(size - 1), 0 | 1), "{size}");
            assert!(bin_above(size) < (WORDS - 1) * 64);
        }
    }
}
