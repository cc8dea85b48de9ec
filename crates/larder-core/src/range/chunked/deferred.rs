//! Frees that wait for a fence.

use core::cmp::Ordering;

use super::{Outcome, Place, RangeAllocator, RangeHandle};
use crate::range::{Backend, RangeError};

/// A run that no allocation owns any more. The one with the earliest fence is the greatest.
pub(super) struct Leftover<D> {
    pub(super) fence: Option<u64>,
    pub(super) place: Place,
    pub(super) size: u64,
    pub(super) data: Option<D>,
}

impl<D> Ord for Leftover<D> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.fence.cmp(&self.fence)
    }
}

impl<D> PartialOrd for Leftover<D> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<D> PartialEq for Leftover<D> {
    fn eq(&self, other: &Self) -> bool {
        self.fence == other.fence
    }
}

impl<D> Eq for Leftover<D> {}

impl<B: Backend> RangeAllocator<B> {
    /// Ends an allocation now, but keeps its memory and data until [`Self::retire`] reaches `fence`,
    /// which may be a timeline value or a frame number. Fences may come in any order.
    pub fn free_after(&mut self, handle: RangeHandle, fence: u64) -> Outcome<(), B> {
        let slot = self.slot(handle)?;
        // The end of a plan must find room too, since it cannot fail.
        (self.deferred.try_reserve(1 + self.plan.runs())).map_err(|_| RangeError::OutOfMemory)?;
        if let Some(leftover) = self.vacate(slot, Some(fence)) {
            self.dispose(leftover);
        }
        Ok(())
    }

    /// Frees all that waited for a fence of at most `completed`, and returns how many allocations
    /// that ended.
    pub fn retire(&mut self, completed: u64) -> usize {
        let mut ended = 0;
        while (self.deferred.peek()).is_some_and(|next| next.fence <= Some(completed))
            && let Some(mut due) = self.deferred.pop()
        {
            ended += usize::from(due.data.is_some());
            due.fence = None;
            self.dispose(due);
        }
        ended
    }

    /// Frees a run now, or queues it for its fence.
    #[inline(always)]
    pub(super) fn dispose(&mut self, leftover: Leftover<B::Data>) {
        if leftover.fence.is_some() {
            return self.deferred.push(leftover);
        }
        // The data may name things that lie in the chunk, so it goes first.
        if let Some(data) = leftover.data {
            self.backend.detach(data);
        }
        self.release(leftover.place, leftover.size);
    }
}
