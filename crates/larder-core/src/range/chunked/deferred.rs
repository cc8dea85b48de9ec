//! Frees that wait for a fence, or for the end of a plan.

use super::moves::Fate;
use super::{IMMOVABLE, MOVABLE, NO_OWNER, Outcome, Place, RangeAllocator, RangeHandle};
use crate::range::spans::NO_RANGE;
use crate::range::{Backend, RangeError};

impl<B: Backend> RangeAllocator<B> {
    /// Ends an allocation now, but keeps its memory and data until [`Self::retire`] reaches `fence`,
    /// which may be a timeline value or a frame number. Fences may come in any order.
    pub fn free_after(&mut self, handle: RangeHandle, fence: u64) -> Outcome<(), B> {
        let (place, tag) = self.open(handle)?;
        // The end of a plan must find room too, since it cannot fail.
        (self.deferred.try_reserve(1 + self.plan.leftovers())).map_err(RangeError::no_memory)?;
        self.disown(place, tag, Some(fence));
        Ok(())
    }

    /// Frees all that waited for a fence of at most `completed`, and returns how many allocations
    /// that ended.
    pub fn retire(&mut self, completed: u64) -> usize {
        let mut ended = 0;
        while let Some(place) = self.deferred.pop_up_to(completed) {
            ended += usize::from(self.dispose(place, None));
        }
        ended
    }

    /// Ends an allocation, and leaves its range to a fence or to its planned move, if it has either.
    pub(super) fn disown(&mut self, place: Place, tag: u32, fence: Option<u64>) {
        let chunks = &mut self.tiers[place.tier()];
        let (index, offset) = chunks.locate_node(place.node());
        chunks.chunks[index].unindex(offset);
        chunks.spans.set_tag(place.node(), NO_OWNER);
        if tag != IMMOVABLE {
            chunks.hold(index);
        }
        match tag {
            ..MOVABLE => self.plan.steps[tag as usize].fate = Fate::Freed(fence),
            _ => _ = self.dispose(place, fence),
        }
    }

    /// Frees an unowned range, or opens the source that has this head: now, or at a fence. Says
    /// whether that freed what was an allocation.
    pub(super) fn dispose(&mut self, place: Place, fence: Option<u64>) -> bool {
        if let Some(fence) = fence {
            self.deferred.push(fence, place);
            return false;
        }
        if self.node(place).tag() != NO_RANGE {
            return self.release(place, 1);
        }
        let chunks = &mut self.tiers[place.tier()];
        let (index, _) = chunks.locate(chunks.spans.span_start(place.node()));
        chunks.set_open(index, true);
        chunks.chunks[index].holds -= 1;
        self.settle(place.tier(), index);
        false
    }
}
