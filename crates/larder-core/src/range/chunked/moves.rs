//! Moves that have been planned, and their end.

use alloc::vec::Vec;

use super::{IMMOVABLE, MOVABLE, Outcome, Place, RangeAllocator, RangeHandle};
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

pub(super) struct Step {
    pub(super) from: Place,
    pub(super) to: Place,
    pub(super) fate: Fate,
}

#[derive(Clone, Copy)]
pub(super) enum Fate {
    Moves,
    Stays,
    /// The allocation has been freed, perhaps with a fence. The copy may still be reading it.
    Freed(Option<u64>),
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) steps: Vec<Step>,
    /// The heads of the chunks that are being emptied, which are closed.
    pub(super) sources: Vec<Place>,
}

impl Plan {
    /// The most that its end can defer.
    pub(super) fn leftovers(&self) -> usize {
        2 * self.steps.len() + self.sources.len()
    }
}

impl<B: Backend> RangeAllocator<B> {
    /// Says whether an allocation may be moved, as at first it may. One with a planned move cannot
    /// be made immovable until the plan has ended.
    pub fn set_movable(&mut self, handle: RangeHandle, is_movable: bool) -> Outcome<(), B> {
        let (place, tag) = self.open(handle)?;
        let chunks = &mut self.tiers[place.tier()];
        match (tag, is_movable) {
            (MOVABLE, false) => {
                chunks.spans.set_tag(place.node(), IMMOVABLE);
                chunks.hold(chunks.locate_node(place.node()).0);
            }
            (IMMOVABLE, true) => {
                chunks.spans.set_tag(place.node(), MOVABLE);
                chunks.ranking.is_stirred = true;
                chunks.let_go(chunks.locate_node(place.node()).0);
            }
            (..MOVABLE, false) => return Err(self.misuse(RangeError::MovesPending)),
            _ => {}
        }
        Ok(())
    }

    /// Leaves an allocation where it is when the planned moves are committed.
    pub fn skip_move(&mut self, handle: RangeHandle) -> Outcome<(), B> {
        if let (_, step @ ..MOVABLE) = self.open(handle)? {
            self.plan.steps[step as usize].fate = Fate::Stays;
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
        // One at a time, so that the rest stay planned if the back end panics.
        while let Some(Step { from, to, fate }) = self.plan.steps.pop() {
            if let Fate::Freed(own) = fate {
                self.dispose(from, own.max(fence));
            } else {
                self.tiers[from.tier()].spans.set_tag(from.node(), MOVABLE);
                if commits && matches!(fate, Fate::Moves) {
                    self.relocate(from, to);
                }
            }
            self.dispose(to, fence);
        }
        while let Some(head) = self.plan.sources.pop() {
            self.dispose(head, fence);
        }
    }

    /// Gives an allocation the range of `target`, which gets its old one.
    fn relocate(&mut self, place: Place, target: Place) {
        let (chunks, node) = (&mut self.tiers[place.tier()], place.node());
        let (from, to) = (chunks.locate_node(node), chunks.locate_node(target.node()));
        chunks.spans.swap(node, target.node());
        chunks.chunks[from.0].unindex(from.1);
        chunks.chunks[to.0].index(to.1, node);
        chunks.hold(from.0);
        chunks.let_go(to.0);
        if let Some(data) = &mut chunks.data[node] {
            self.backend.moved(data, &chunks.chunks[to.0].memory, to.1);
        }
    }
}
