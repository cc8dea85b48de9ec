//! The owner of a frame's memory.

use std::alloc::Layout;
use std::fmt;

use larder_core::arena::ArenaError;
use larder_core::{CheckError, PoolStats};

use super::Frame;
use super::slots::Slots;
use super::supply::Demand;
use crate::forward::forward_arena;
use crate::handle::{Epoch, HasEpoch};

/// An arena for each thread that allocates during a frame. It owns them, so what a thread gathers
/// outlives the thread; and the next frame borrows it mutably, so nothing outlives its frame.
///
/// A shared reference is an [`Arena`](crate::Arena) with [`Handles`](crate::Handles), so this can be
/// a resource that many systems fill at once. The arenas borrow their blocks from one stock, so a
/// frame like an earlier one does not call the heap, whichever threads do its work.
///
/// It appears in the tracker as a pool. What a frame allocates inside a scope is charged to that
/// scope's category, from the end of that frame until the end of the next.
pub struct FrameArenas {
    slots: Slots,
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
            stats: PoolStats::default(),
            #[cfg(feature = "tracking")]
            pool: crate::track::Pool::new(name),
            #[cfg(feature = "tracking")]
            charges: crate::track::FrameCharges::new(false),
        }
    }

    /// Prepares for `threads` threads that allocate up to `bytes` each in a frame, alignment padding
    /// included. Such frames make no call to the heap, and this much is never given back. Like
    /// [`Self::begin`], it ends the frame.
    ///
    /// A later, smaller reserve lowers nothing: every arena, new ones too, keeps the largest `bytes`.
    /// Work stealing can give one thread all of a loop's work, so reserve for that.
    pub fn reserve(&mut self, threads: usize, bytes: usize) -> Result<(), ArenaError> {
        ArenaError::check_count(threads, Self::MAX_RESERVED_THREADS)?;
        let existing = self.slots.release_all().count();
        (existing..threads).try_for_each(|_| self.slots.add())?;
        let before = self.slots.supply.reserved;
        self.slots.supply.reserved = before.max(bytes);
        if self.end_frame(false) {
            return Ok(());
        }
        self.slots.supply.reserved = before;
        *self.slots.failures.get_mut() += 1;
        self.end_frame(false);
        let too_large = ArenaError::too_many::<u8>(bytes, 0);
        Err(Layout::array::<u8>(bytes).map_or(too_large, ArenaError::out_of_memory))
    }

    /// Gives capacity back once frames have needed less than half of it for this many frames.
    /// With `None`, the default, capacity stays at its high-water mark.
    pub fn give_back_after(&mut self, frames: Option<u32>) {
        self.slots.supply.give_back_after = frames;
    }

    /// Ends the last frame, which frees all that was allocated in it, and begins the next.
    pub fn begin(&mut self) -> Frame<'_> {
        self.end_frame(true);
        self.current()
    }

    /// The frame that was last begun. This frees nothing.
    #[inline(always)]
    pub fn current(&self) -> Frame<'_> {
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

    /// Frees everything, and says whether every arena has its reserve.
    fn end_frame(&mut self, is_frame: bool) -> bool {
        self.slots.supply.epoch.advance();
        let (mut stats, mut demand) = (PoolStats::default(), Demand::default());
        stats.failures = *self.slots.failures.get_mut();
        for private in self.slots.release_all() {
            let arena = private.arena.stats();
            stats.failures += arena.failures;
            #[cfg(feature = "tracking")]
            (private.meter.get_mut()).end_frame(arena.used, &mut self.charges);
            private.last_use = demand.collect(&mut private.arena);
        }
        // SAFETY: every arena has been collected, and is lent to just below.
        let is_reserved =
            unsafe { (self.slots.supply).restock(&demand, Slots::RECORD_SIZE, is_frame) };
        let (supply, arenas) = self.slots.parts();
        arenas.for_each(|private| supply.lend(&private.arena, private.last_use));

        let (capacity, for_one) = supply.capacity(demand.arenas);
        (stats.capacity, stats.used) = (capacity as u64, demand.used as u64);
        stats.largest_free = capacity.saturating_sub(demand.used).min(for_one) as u64;
        stats.peak = self.stats.peak.max(stats.used);
        stats.frame_overflows = demand.overflows;
        stats.overflows = self.stats.overflows + demand.overflows;
        self.stats = stats;
        #[cfg(feature = "tracking")]
        {
            self.pool.publish(&stats);
            self.charges.end_frame();
        }
        is_reserved
    }
}

// SAFETY: as for `Frame`.
forward_arena!([] FrameArenas, |arenas| arenas.current());

// SAFETY: as for `Frame`.
unsafe impl HasEpoch for &FrameArenas {
    #[inline(always)]
    fn epoch(self) -> Epoch {
        self.current().epoch()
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
