//! The state of each slice in one segment. This is bookkeeping only: no memory is touched.

use std::ops::Range;

use super::bitmap::Bitmap;
use super::segment::{FIRST_SLICE, SLICES, Segment};

/// All zeros is a valid value.
pub(crate) struct Slices {
    pub(crate) next: Option<Segment>,
    /// One past the last slice that is mapped.
    end: usize,
    /// No search for this many slices or more can succeed: among committed slices, and among all.
    too_many: [usize; 2],
    pub(crate) free: Bitmap,
    /// Holds every slice in use. All slices of one OS page agree.
    pub(crate) committed: Bitmap,
    /// Slices that may hold something other than zeros.
    pub(crate) dirty: Bitmap,
    /// The reserve: committed slices that are not handed back when free.
    pub(crate) kept: Bitmap,
    /// When each free slice became free: the low bits of the clock.
    freed_at: [u32; SLICES],
}

/// Which free slices a search may use.
#[derive(Clone, Copy)]
pub(crate) enum Among {
    Committed,
    All,
}

impl Slices {
    pub(crate) fn init(&mut self, end: usize) {
        self.end = end;
        self.free.insert(self.all());
        self.forget_failed_searches();
    }

    pub(crate) fn all(&self) -> Range<usize> {
        FIRST_SLICE..self.end
    }

    pub(crate) fn forget_failed_searches(&mut self) {
        self.too_many = [usize::MAX; 2];
    }

    /// The lowest fit, which keeps the heap compact and lets its top go back to the OS.
    pub(crate) fn find(&mut self, count: usize, align: usize, among: Among) -> Option<usize> {
        if count >= self.too_many[among as usize] {
            return None;
        }
        let free = self.free.view();
        let found = match among {
            Among::Committed => free.and(&self.committed).fit(self.all(), count, align),
            Among::All => free.fit(self.all(), count, align),
        };
        if found.is_none() && align == 1 {
            self.too_many[among as usize] = count;
        }
        found
    }

    /// Marks free slices as used, and returns the part of them that may not be zero.
    pub(crate) fn occupy(&mut self, range: Range<usize>) -> Range<usize> {
        let dirty = self.dirty.view().hull(range.clone());
        self.free.remove(range.clone());
        self.dirty.insert(range.clone());
        dirty.unwrap_or(range.start..range.start)
    }

    pub(crate) fn vacate(&mut self, range: Range<usize>, now: u64) {
        self.free.insert(range.clone());
        self.restart_ageing(range, now);
        self.forget_failed_searches();
    }

    pub(crate) fn restart_ageing(&mut self, range: Range<usize>, now: u64) {
        self.freed_at[range].fill(now as u32);
    }

    /// How long a free slice has been free, in milliseconds.
    pub(crate) fn age(&self, slice: usize, now: u64) -> u64 {
        (now as u32).wrapping_sub(self.freed_at[slice]).into()
    }

    /// The first run at or after `from` that is free, committed and outside the reserve.
    pub(crate) fn idle_run(&self, from: usize) -> Option<Range<usize>> {
        let idle = self.free.view().and(&self.committed).without(&self.kept);
        idle.first_run(from..self.end)
    }

    pub(crate) fn count_idle(&self) -> usize {
        let idle = self.free.view().and(&self.committed).without(&self.kept);
        idle.count(self.all())
    }

    pub(crate) fn is_unused(&self) -> bool {
        self.committed.view().first(self.all()).is_none()
    }
}
