//! The owner of a frame's memory.

use std::fmt;
use std::mem;

use larder_core::arena::ArenaError;
use larder_core::{CheckError, PoolStats};

use super::Frame;
use super::slots::Slots;
use crate::retention::Retention;

/// An arena for each thread that allocates during a frame. It owns them, so what a thread gathers
/// outlives the thread; and the next frame borrows it mutably, so nothing outlives its frame.
///
/// It appears in the tracker as a pool. What a frame allocates inside a scope is charged to that
/// scope's category, from the end of that frame until the end of the next.
pub struct FrameArenas {
    slots: Slots,
    give_back_after: Option<u32>,
    stats: PoolStats,
    #[cfg(feature = "tracking")]
    pool: crate::track::Pool,
    #[cfg(feature = "tracking")]
    charges: crate::track::FrameCharges,
}

impl FrameArenas {
    /// The most threads that [`Self::reserve`] prepares for.
    pub const MAX_RESERVED_THREADS: usize = 4096;

    /// Makes an empty set, with its name for the tracker.
    pub fn new(name: &str) -> Self {
        #[cfg(not(feature = "tracking"))]
        let _ = name;
        Self {
            slots: Slots::new(),
            give_back_after: None,
            stats: PoolStats::default(),
            #[cfg(feature = "tracking")]
            pool: crate::track::Pool::new(name),
            #[cfg(feature = "tracking")]
            charges: crate::track::FrameCharges::new(false),
        }
    }

    /// Prepares for `threads` threads that allocate up to `bytes` each in a frame, alignment padding
    /// included. Such frames make no call to the heap, and this much is never given back.
    ///
    /// A later, smaller reserve lowers nothing: every arena, new ones too, keeps the largest `bytes`.
    /// Work stealing can give one thread all of a loop's work, so reserve for that.
    pub fn reserve(&mut self, threads: usize, bytes: usize) -> Result<(), ArenaError> {
        ArenaError::check_count(threads, Self::MAX_RESERVED_THREADS)?;
        self.end_frame(0);
        let mut existing = 0;
        for private in self.slots.release_all() {
            private.arena.reserve(bytes)?;
            existing += 1;
        }
        let before = self.slots.reserved;
        self.slots.reserved = before.max(bytes);
        let added = (existing..threads).try_for_each(|_| self.slots.add());
        if added.is_err() {
            self.slots.reserved = before;
        }
        self.end_frame(0);
        added
    }

    /// Has each arena give back capacity of which it has used less than half for this many frames.
    /// With `None`, the default, capacity stays at its high-water mark.
    pub fn give_back_after(&mut self, frames: Option<u32>) {
        self.give_back_after = frames;
    }

    /// Ends the last frame, which frees all that was allocated in it, and begins the next.
    pub fn begin(&mut self) -> Frame<'_> {
        self.end_frame(1);
        Frame::new(&self.slots)
    }

    /// The statistics at the last call of [`Self::begin`] or [`Self::reserve`], summed over the arenas.
    /// `used` is the peak of the frame that ended then, and `peak` that of the worst frame.
    pub fn stats(&self) -> PoolStats {
        self.stats
    }

    /// Verifies each arena's invariants. It frees nothing, and changes no statistic.
    pub fn check(&mut self) -> Result<(), CheckError> {
        (self.slots.release_all()).try_for_each(|private| private.arena.check())
    }

    /// The frame that was last begun. Its allocations are safe until the next `&mut` access.
    pub(super) fn current(&self) -> Frame<'_> {
        Frame::new(&self.slots)
    }

    /// `frames` is zero for a reset that is no frame boundary.
    fn end_frame(&mut self, frames: u32) {
        let retention = Retention {
            reserved: self.slots.reserved,
            give_back_after: self.give_back_after.filter(|_| frames > 0),
        };
        let mut stats = PoolStats::default();
        stats.failures = self.stats.failures + mem::take(self.slots.failures.get_mut());
        for private in self.slots.release_all() {
            let (arena, ended) = (private.arena.stats(), private.counted);
            stats.frame_overflows += arena.overflows - ended.0;
            stats.failures += arena.failures - ended.1;
            #[cfg(feature = "tracking")]
            (private.meter.get_mut()).end_frame(arena.used, &mut self.charges);
            let peak = private.arena.reset_and_take_peak();
            stats.used += peak as u64;

            (private.low_use).observe(&mut private.arena, retention, (frames, peak));
            let arena = private.arena.stats();
            private.counted = (arena.overflows, arena.failures);
            stats.capacity += arena.capacity;
            let left = arena.capacity.saturating_sub(peak as u64);
            stats.largest_free = stats.largest_free.max(arena.largest_free.min(left));
        }
        stats.peak = self.stats.peak.max(stats.used);
        stats.overflows = self.stats.overflows + stats.frame_overflows;
        self.stats = stats;
        #[cfg(feature = "tracking")]
        {
            self.pool.publish(&stats);
            self.charges.end_frame();
        }
    }
}

/// The last frame counts towards its categories' peaks too.
#[cfg(feature = "tracking")]
impl Drop for FrameArenas {
    fn drop(&mut self) {
        for private in self.slots.release_all() {
            let used = private.arena.stats().used;
            private.meter.get_mut().end_frame(used, &mut self.charges);
        }
        self.charges.end_frame();
    }
}

impl fmt::Debug for FrameArenas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FrameArenas").field(&self.stats).finish()
    }
}
