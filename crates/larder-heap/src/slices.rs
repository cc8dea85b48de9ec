//! The state of each slice in one segment. This is bookkeeping only: no memory is touched.

use std::ops::Range;

use super::bitmap::{Bitmap, View};
use super::segment::{FIRST_SLICE, SLICES, Segment};

/// The sets of free slices that a search may use. Each lies within the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pool {
    Reserved,
    Committed,
    Free,
}

pub(crate) const POOLS: usize = 3;

/// The unit of [`Slices::freed_at`], which then wraps after four hours.
const STAMP_MS: u64 = 250;

/// All zeros is a valid value.
pub(crate) struct Slices {
    pub(crate) previous: Option<Segment>,
    pub(crate) next: Option<Segment>,
    /// One past the last slice that is mapped.
    pub(crate) end: usize,
    /// No idle slice was freed before this time.
    pub(crate) oldest: u64,
    pub(crate) pools: [Bitmap; POOLS],
    /// All slices of one OS page agree. A slice in use is committed, or its taker is seeing to that.
    pub(crate) committed: Bitmap,
    /// Slices that may hold something other than zeros.
    pub(crate) dirty: Bitmap,
    /// The reserve: committed slices that are not handed back when free.
    pub(crate) kept: Bitmap,
    freed_at: [u16; SLICES],
}

impl Slices {
    pub(crate) fn all(&self) -> Range<usize> {
        FIRST_SLICE..self.end
    }

    pub(crate) fn pool(&self, pool: Pool) -> View<impl Fn(usize) -> u64 + Copy> {
        self.pools[pool as usize].view()
    }

    /// Free, committed and outside the reserve.
    pub(crate) fn idle(&self) -> View<impl Fn(usize) -> u64 + Copy> {
        self.pool(Pool::Committed).without(&self.kept)
    }

    /// Free and not committed.
    pub(crate) fn untouched(&self) -> View<impl Fn(usize) -> u64 + Copy> {
        self.pool(Pool::Free).without(&self.committed)
    }

    /// Notes that the program is given these slices, and returns the part that may not be zero.
    pub(crate) fn soil(&mut self, range: Range<usize>) -> Range<usize> {
        let dirty = self.dirty.view().hull(range.clone());
        self.dirty.insert(range.clone());
        dirty.unwrap_or(range.start..range.start)
    }

    pub(crate) fn stamp(&mut self, range: Range<usize>, now: u64) {
        self.freed_at[range].fill((now / STAMP_MS) as u16);
        self.oldest = self.oldest.min(round_to_stamp(now));
    }

    /// When the last of these idle slices became free, at the latest.
    pub(crate) fn freed_at(&self, range: Range<usize>, now: u64) -> u64 {
        let age = |stamp: &u16| ((now / STAMP_MS) as u16).wrapping_sub(*stamp);
        let age = self.freed_at[range].iter().map(age).min().unwrap_or(0);
        round_to_stamp(now).saturating_sub(u64::from(age) * STAMP_MS)
    }
}

/// The end of the stamp's period in which `now` lies.
pub(crate) fn round_to_stamp(now: u64) -> u64 {
    (now / STAMP_MS + 1) * STAMP_MS
}
