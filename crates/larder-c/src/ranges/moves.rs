//! Defragmenting a range allocator.

use larder::range::{RangeAllocator, RangeError};

use super::backend::Callbacks;
use super::{State, larder_range_handle, larder_ranges, refused, with};
use crate::arguments::required;
use crate::backing::past_limit;
use crate::status::*;

/// A copy for you to make. Its two ranges are in different chunks, and overlap no other move's.
#[repr(C)]
pub struct larder_range_move {
    /// The allocation, which keeps this handle.
    pub handle: larder_range_handle,
    /// The chunk that it is in.
    pub from_chunk: u64,
    /// Where it starts there.
    pub from_offset: u64,
    /// The chunk that it will be in.
    pub to_chunk: u64,
    /// Where it will start there.
    pub to_offset: u64,
    /// Its size.
    pub size: u64,
}

/// Plans up to `budget` bytes of copies that empty the emptiest chunks. Make them, and then commit or
/// cancel. The array lasts until the next plan, or the allocator's end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_plan_moves(
    ranges: *mut larder_ranges,
    budget: u64,
    moves: *mut *const larder_range_move,
    count: *mut usize,
) -> larder_status {
    let plan = |state: &mut State| {
        let (moves, count) = (required(moves, "moves")?, required(count, "count")?);
        // Defragmenting must work at the heap's limit, where it is needed most.
        let plan = past_limit(|| state.allocator.plan_moves(budget)).map_err(refused)?;
        state.moves.clear();
        if past_limit(|| state.moves.try_reserve(plan.len())).is_err() {
            state.allocator.cancel_moves();
            return Err(refused(RangeError::OutOfMemory));
        }
        let steps = plan.iter().map(|step| larder_range_move {
            handle: larder_range_handle {
                bits: step.handle.__to_bits(),
            },
            from_chunk: step.from.0,
            from_offset: step.from.1,
            to_chunk: step.to.0,
            to_offset: step.to.1,
            size: step.size,
        });
        state.moves.extend(steps);
        // SAFETY: C's contract.
        unsafe {
            moves.write(state.moves.as_ptr());
            count.write(state.moves.len());
        }
        Ok(())
    };
    // SAFETY: C's contract.
    unsafe { with(ranges, plan) }
}

/// # Safety
///
/// As for [`with`].
unsafe fn end_plan(
    ranges: *mut larder_ranges,
    end: impl FnOnce(&mut RangeAllocator<Callbacks>),
) -> larder_status {
    let body = |state: &mut State| {
        end(&mut state.allocator);
        Ok(())
    };
    // SAFETY: passed on to the caller.
    unsafe { with(ranges, body) }
}

/// Gives the planned allocations their new places, and frees the old. The copies must have finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_commit_moves(ranges: *mut larder_ranges) -> larder_status {
    // SAFETY: C's contract.
    unsafe { end_plan(ranges, RangeAllocator::commit_moves) }
}

/// Gives them their new places now, and frees the old at `fence`. The copies need only be queued.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_commit_moves_after(
    ranges: *mut larder_ranges,
    fence: u64,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { end_plan(ranges, |allocator| allocator.commit_moves_after(fence)) }
}

/// Leaves every allocation where it is. No copy may be running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_cancel_moves(ranges: *mut larder_ranges) -> larder_status {
    // SAFETY: C's contract.
    unsafe { end_plan(ranges, RangeAllocator::cancel_moves) }
}

/// Leaves one allocation out of the commit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_skip_move(
    ranges: *mut larder_ranges,
    handle: larder_range_handle,
) -> larder_status {
    let skip = |state: &mut State| state.allocator.skip_move(handle.open()?).map_err(refused);
    // SAFETY: C's contract.
    unsafe { with(ranges, skip) }
}

/// Says whether an allocation may be moved, as at first it may.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_set_movable(
    ranges: *mut larder_ranges,
    handle: larder_range_handle,
    is_movable: bool,
) -> larder_status {
    let set = |state: &mut State| {
        (state.allocator.set_movable(handle.open()?, is_movable)).map_err(refused)
    };
    // SAFETY: C's contract.
    unsafe { with(ranges, set) }
}
