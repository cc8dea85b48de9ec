//! Defragmentation.

use std::collections::HashSet;
use std::sync::MutexGuard;

use super::{DeviceAllocator, State};
use crate::pool::Pool;
use crate::pools::Pools;
use crate::{Allocation, Error, Placement};

/// A copy for the caller to make. The two places are in different memory objects of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Move {
    /// The allocation, which keeps this handle.
    pub allocation: Allocation,
    /// Where it is.
    pub from: Placement,
    /// Where it will be.
    pub to: Placement,
}

impl State {
    pub(super) fn is_moving(&self, allocation: Allocation) -> bool {
        (self.moving.as_ref()).is_some_and(|moving| moving.contains(&allocation))
    }

    /// The fence that a moved allocation's copy ends by, until that is retired.
    #[inline]
    pub(super) fn arrival_of(&self, allocation: Allocation) -> Option<u64> {
        self.arriving.get(&allocation).copied()
    }

    fn begin_plan(&mut self, moves: Vec<Move>) -> Result<Vec<Move>, Error> {
        if !moves.is_empty() {
            let mut moving = HashSet::new();
            moving.try_reserve(moves.len()).map_err(Error::no_memory)?;
            // The commit cannot fail.
            (self.arriving.try_reserve(moves.len())).map_err(Error::no_memory)?;
            moving.extend(moves.iter().map(|step| step.allocation));
            self.moving = Some(moving);
            self.pools.recount();
        }
        Ok(moves)
    }

    fn end_plan(&mut self, end: impl Fn(&mut Pool)) {
        self.pools.iter_mut().for_each(|(_, pool)| end(pool));
        self.pools.recount();
        self.moving = None;
    }
}

impl DeviceAllocator {
    /// Says whether an allocation may be moved, as at first it may. One that has a memory object to
    /// itself never is. One with a planned move cannot be made immovable until the plan has ended.
    pub fn set_movable(&self, allocation: Allocation, is_movable: bool) -> Result<(), Error> {
        let mut state = self.lock();
        let pool = state.pools.of(allocation)?;
        pool.set_movable(allocation.range, is_movable)
            .map_err(Error::of_range)
    }

    /// Plans up to `budget` bytes of moves that empty whole chunks. If the list is empty, nothing
    /// was found to move and there is no plan to end. The work is bounded as for
    /// [`RangeAllocator::plan_moves`](larder_core::range::RangeAllocator::plan_moves).
    ///
    /// For each move the caller creates a resource like the old one, binds it at [`Move::to`] and
    /// copies the contents, or else calls [`Self::skip_move`]; then it commits or cancels. Allocating
    /// and freeing go on meanwhile, so the list may hold an allocation that another thread has only
    /// just made: skip any that is unknown.
    pub fn plan_moves(&self, budget: u64) -> Result<Vec<Move>, Error> {
        let mut state = self.lock();
        if state.moving.is_some() {
            return Err(Error::MovesPending);
        }
        let moves = plan(&mut state.pools, budget).and_then(|moves| state.begin_plan(moves));
        let moves = moves.inspect_err(|_| state.end_plan(Pool::cancel_moves))?;
        if !moves.is_empty() {
            drop(state);
            // A write that began before the plan must end before the caller copies.
            drop(self.lock_for_moves());
        }
        Ok(moves)
    }

    fn lock_for_moves(&self) -> MutexGuard<'_, State> {
        self.lock_unclaimed(State::is_moving)
    }

    /// Leaves an allocation where it is when the planned moves are committed.
    pub fn skip_move(&self, allocation: Allocation) -> Result<(), Error> {
        let mut state = self.lock();
        let pool = state.pools.of(allocation)?;
        pool.skip_move(allocation.range).map_err(Error::of_range)?;
        if let Some(moving) = &mut state.moving {
            moving.remove(&allocation);
        }
        Ok(())
    }

    /// Gives the planned allocations their new places, and frees the old ones. The copies, and all
    /// other work on the old places, must have finished.
    pub fn commit_moves(&self) {
        self.lock_for_moves().end_plan(Pool::commit_moves);
    }

    /// Gives the planned allocations their new places now, and frees the old ones when
    /// [`Self::retire`] reaches `fence`. So the copies need only have been queued.
    ///
    /// Until then the host's access to a moved allocation is refused, and freeing one keeps its memory.
    pub fn commit_moves_after(&self, fence: u64) {
        let state = &mut *self.lock_for_moves();
        for &allocation in state.moving.iter().flatten() {
            let arrival = state.arriving.entry(allocation).or_default();
            *arrival = fence.max(*arrival);
        }
        state.end_plan(|pool| pool.commit_moves_after(fence));
    }

    /// Leaves every allocation where it is, and frees the new places. No copy may still be running.
    pub fn cancel_moves(&self) {
        self.lock().end_plan(Pool::cancel_moves);
    }
}

fn plan(pools: &mut Pools, mut budget: u64) -> Result<Vec<Move>, Error> {
    let mut moves = Vec::new();
    for (number, pool) in pools.iter_mut() {
        let steps = pool.plan_moves(budget).map_err(Error::of_range)?;
        moves.try_reserve(steps.len()).map_err(Error::no_memory)?;
        for step in steps {
            budget = budget.saturating_sub(step.size);
            let size = *pool.data(step.handle).map_err(Error::of_range)?;
            moves.push(Move {
                allocation: Allocation {
                    pool: number,
                    range: step.handle,
                },
                from: step.from.with_size(size),
                to: step.to.with_size(size),
            });
        }
    }
    Ok(moves)
}
