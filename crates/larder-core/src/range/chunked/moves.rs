//! Moves that have been planned, and their end.

use alloc::vec::Vec;
use core::mem;

use super::deferred::Leftover;
use super::tier::NO_OWNER;
use super::{Mobility, Outcome, Place, RangeAllocator, RangeHandle};
use crate::range::{Backend, RangeError};

/// A copy for the caller to make. The two ranges are in different chunks, and overlap no other move's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Move<P> {
    /// The allocation, which keeps this handle.
    pub handle: RangeHandle,
    /// Where it is.
    pub from: P,
    /// Where it will be.
    pub to: P,
    /// Its size.
    pub size: u64,
}

pub(super) struct Step<D> {
    pub(super) slot: u32,
    pub(super) to: Place,
    pub(super) size: u64,
    pub(super) is_skipped: bool,
    /// Its old place, if the allocation has been freed meanwhile. The copy may still be reading that.
    pub(super) orphan: Option<Leftover<D>>,
}

pub(super) struct Plan<D> {
    pub(super) steps: Vec<Step<D>>,
    /// The free runs of the chunks that are being emptied.
    pub(super) withheld: Vec<Place>,
}

impl<D> Plan<D> {
    pub(super) const fn new() -> Self {
        Self {
            steps: Vec::new(),
            withheld: Vec::new(),
        }
    }

    /// The most runs that its end can free.
    pub(super) fn runs(&self) -> usize {
        2 * self.steps.len() + self.withheld.len()
    }

    #[cold]
    pub(super) fn orphan(&mut self, index: u32, leftover: Leftover<D>) {
        self.steps[index as usize].orphan = Some(leftover);
    }
}

impl<B: Backend> RangeAllocator<B> {
    /// Says whether an allocation may be moved, as at first it may. One with a planned move cannot
    /// be made immovable until the plan has ended.
    pub fn set_movable(&mut self, handle: RangeHandle, is_movable: bool) -> Outcome<(), B> {
        let slot = self.slot(handle)?;
        self.records[slot].mobility = match (self.records[slot].mobility, is_movable) {
            (Mobility::Moving(_), false) => return Err(self.misuse(RangeError::MovesPending)),
            (moving @ Mobility::Moving(_), true) => moving,
            (_, true) => Mobility::Movable,
            (_, false) => Mobility::Immovable,
        };
        Ok(())
    }

    /// Leaves an allocation where it is when the planned moves are committed.
    pub fn skip_move(&mut self, handle: RangeHandle) -> Outcome<(), B> {
        if let Mobility::Moving(index) = self.records[self.slot(handle)?].mobility {
            self.plan.steps[index as usize].is_skipped = true;
        }
        Ok(())
    }

    /// Gives the planned allocations their new addresses, and frees the old ones. The copies, and all
    /// other use of the old addresses, must have finished.
    pub fn commit_moves(&mut self) {
        self.end_plan(true, None);
    }

    /// Gives the planned allocations their new addresses now, and frees the old ones when
    /// [`Self::retire`] reaches `fence`. So the copies need only have been queued.
    pub fn commit_moves_after(&mut self, fence: u64) {
        self.end_plan(true, Some(fence));
    }

    /// Leaves every allocation where it is, and frees the new addresses. No copy may still be running.
    pub fn cancel_moves(&mut self) {
        self.end_plan(false, None);
    }

    fn end_plan(&mut self, commits: bool, fence: Option<u64>) {
        let unowned = |place, size| Leftover {
            fence,
            place,
            size,
            data: None,
        };
        // One at a time, so that the rest stay planned if the back end panics.
        while let Some(step) = self.plan.steps.pop() {
            let left = if let Some(mut orphan) = step.orphan {
                orphan.fence = orphan.fence.max(fence);
                self.dispose(orphan);
                step.to
            } else {
                self.records[step.slot].mobility = Mobility::Movable;
                match commits && !step.is_skipped {
                    true => self.relocate(step.slot, step.to),
                    false => step.to,
                }
            };
            self.dispose(unowned(left, step.size));
        }
        while let Some(place) = self.plan.withheld.pop() {
            self.dispose(unowned(place, 0));
        }
    }

    /// Returns the old place.
    fn relocate(&mut self, slot: u32, to: Place) -> Place {
        let from = mem::replace(&mut self.records[slot].place, to);
        self.unindex(from);
        self.index(to, slot);
        let chunks = &mut self.tiers[to.tier as usize];
        chunks.spans.set_tag(from.node, NO_OWNER);
        chunks.spans.set_tag(to.node, slot);
        let (chunk, offset) = chunks.locate(to.node);
        let data = &mut self.records[slot].data;
        self.backend
            .moved(data, &chunks.chunks[chunk].memory, offset);
        from
    }
}
