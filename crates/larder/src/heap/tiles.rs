//! The state of each tile in one segment. This is bookkeeping only: no memory is touched.

use std::ops::Range;

use super::bitmap::Bitmap;
use super::segment::{FIRST_TILE, Segment, TILES};

/// All zeros is a valid value.
pub(super) struct Tiles {
    pub(super) next: Option<Segment>,
    /// One past the last tile that is mapped.
    end: usize,
    /// No search for this many tiles or more can succeed: among committed tiles, and among all.
    too_many: [usize; 2],
    pub(super) free: Bitmap,
    /// Holds every tile in use. All tiles of one OS page agree.
    pub(super) committed: Bitmap,
    /// Tiles that may hold something other than zeros.
    pub(super) dirty: Bitmap,
    /// The reserve: committed tiles that are not handed back when free.
    pub(super) kept: Bitmap,
    /// When each free tile became free: the low bits of the clock.
    freed_at: [u32; TILES],
}

/// Which free tiles a search may use.
#[derive(Clone, Copy)]
pub(super) enum Among {
    Committed,
    All,
}

impl Tiles {
    pub(super) fn init(&mut self, end: usize) {
        self.end = end;
        self.free.insert(self.all());
        self.forget_failed_searches();
    }

    pub(super) fn all(&self) -> Range<usize> {
        FIRST_TILE..self.end
    }

    pub(super) fn forget_failed_searches(&mut self) {
        self.too_many = [usize::MAX; 2];
    }

    /// The lowest fit, which keeps the heap compact and lets its top go back to the OS.
    pub(super) fn find(&mut self, count: usize, align: usize, among: Among) -> Option<usize> {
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

    /// Marks free tiles as used, and returns the part of them that may not be zero.
    pub(super) fn occupy(&mut self, range: Range<usize>) -> Range<usize> {
        let dirty = self.dirty.view().hull(range.clone());
        self.free.remove(range.clone());
        self.dirty.insert(range.clone());
        dirty.unwrap_or(range.start..range.start)
    }

    pub(super) fn vacate(&mut self, range: Range<usize>, now: u64) {
        self.free.insert(range.clone());
        self.restart_ageing(range, now);
        self.forget_failed_searches();
    }

    pub(super) fn restart_ageing(&mut self, range: Range<usize>, now: u64) {
        self.freed_at[range].fill(now as u32);
    }

    /// How long a free tile has been free, in milliseconds.
    pub(super) fn age(&self, tile: usize, now: u64) -> u64 {
        (now as u32).wrapping_sub(self.freed_at[tile]).into()
    }

    /// The first run at or after `from` that is free, committed and outside the reserve.
    pub(super) fn idle_run(&self, from: usize) -> Option<Range<usize>> {
        let idle = self.free.view().and(&self.committed).without(&self.kept);
        idle.first_run(from..self.end)
    }

    pub(super) fn count_idle(&self) -> usize {
        let idle = self.free.view().and(&self.committed).without(&self.kept);
        idle.count(self.all())
    }

    pub(super) fn is_deserted(&self) -> bool {
        self.committed.view().first(self.all()).is_none()
    }
}
