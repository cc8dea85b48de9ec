//! When a scratch arena that has grown for a spike gives the capacity back.

use larder_core::Allocator;
use larder_core::arena::{BlockArena, BlockChain};

/// The run of frames in which an arena has used less than half its capacity.
#[derive(Default)]
pub(super) struct LowUse {
    frames: u32,
    peak: usize,
}

/// What the arena's owner asked for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Retention {
    pub(super) reserved: usize,
    pub(super) give_back_after: Option<u32>,
}

impl LowUse {
    /// Notes that `frames` have ended with this peak. If it is time, replaces the arena, which is
    /// empty, by one that just suits that run.
    pub(super) fn observe<A: Allocator + Default>(
        &mut self,
        arena: &mut BlockArena<A>,
        retention: Retention,
        (frames, peak): (u32, usize),
    ) {
        let Some(wait) = retention.give_back_after else {
            return;
        };
        let capacity = arena.stats().capacity as usize;
        if capacity / 2
            <= peak
                .max(retention.reserved)
                .max(BlockChain::<A>::FIRST_BLOCK)
        {
            *self = Self::default();
            return;
        }
        self.frames = self.frames.saturating_add(frames);
        self.peak = self.peak.max(peak);
        if self.frames < wait {
            return;
        }
        let wanted = retention.reserved.max(self.peak + self.peak / 4);
        let smaller = BlockArena::doubling_in(A::default());
        // The old one goes only afterwards, so that a reserve is never lost.
        if smaller.reserve(wanted).is_ok() || retention.reserved == 0 {
            *arena = smaller;
        }
        *self = Self::default();
    }
}
