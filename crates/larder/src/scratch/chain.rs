//! The blocks that serve one scope at a time.

use std::mem;
use std::ptr::{self, NonNull};

use larder_core::arena::{ArenaError, BlockArena};

use super::figures::{self, CountedBacking};
use super::idle;
use super::lent::Lent;
use crate::backing;
use crate::retention::{Lull, Retention};

#[repr(C)]
pub(super) struct Chain {
    /// First, so that one register addresses both it and the chain.
    pub(super) arena: BlockArena<CountedBacking>,
    /// What follows it in the thread's idle list.
    pub(super) next: *mut Chain,
    /// The value of [`figures::news`] when the chain last reported.
    news: usize,
    /// The highest peak that it has reported in `frame`.
    peak: usize,
    frame: u32,
    /// The arena's overflows that have been reported.
    overflows: u64,
    reserved: usize,
    lull: Lull,
}

impl Chain {
    pub(super) fn create() -> Result<NonNull<Self>, ArenaError> {
        figures::show_in_tracker();
        idle::prepare();
        let chain = Self {
            next: ptr::null_mut(),
            news: figures::news(),
            peak: 0,
            arena: backing::arena(CountedBacking),
            frame: figures::frame(),
            overflows: 0,
            reserved: 0,
            lull: Lull::default(),
        };
        backing::create(Lent, chain).inspect_err(|_| figures::count_failure())
    }

    pub(super) fn reserve(&mut self, bytes: usize) -> Result<(), ArenaError> {
        (self.arena.reserve(bytes)).inspect_err(|_| figures::count_failure())?;
        self.reserved = self.reserved.max(bytes);
        Ok(())
    }

    /// Frees everything. Shared figures are written only when there is something new to say.
    #[inline(always)]
    pub(super) fn close(&mut self) {
        let peak = self.arena.reset_and_take_peak();
        if peak > self.peak || self.news != figures::news() {
            self.report(peak);
        }
    }

    #[cold]
    #[inline(never)]
    extern "C" fn report(&mut self, peak: usize) {
        self.news = figures::news();
        figures::count_overflows(self.arena.stats().overflows - self.overflows);
        let frame = figures::frame();
        let elapsed = frame.wrapping_sub(mem::replace(&mut self.frame, frame));
        if elapsed > 0 {
            let retention = Retention {
                reserved: self.reserved,
                give_back_after: figures::patience(),
            };
            let recent = mem::take(&mut self.peak).max(peak);
            (self.lull).observe(&mut self.arena, retention, (elapsed, recent));
        }
        self.overflows = self.arena.stats().overflows;
        figures::count_use(peak.saturating_sub(self.peak));
        self.peak = self.peak.max(peak);
    }
}
