//! Defragmenting device memory.

use ::larder_vulkan::{DeviceAllocator, Error};

use super::names::*;
use super::{
    larder_vulkan, larder_vulkan_allocation, larder_vulkan_handle, refused, with, with_allocation,
};
use crate::arguments::required;
use crate::backing::past_limit;
use crate::status::*;

/// A copy for you to make, between two memory objects of one type. Both places have the allocation's
/// handle.
#[repr(C)]
pub struct larder_vulkan_move {
    /// Where it is.
    pub from: larder_vulkan_allocation,
    /// Where it will be.
    pub to: larder_vulkan_allocation,
}

/// Plans up to `budget` bytes of moves that empty whole chunks. For each, bind a new resource at `to`
/// and copy, or else skip it; then commit or cancel. The array lasts until the next plan.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_plan_moves(
    vulkan: *mut larder_vulkan,
    budget: VkDeviceSize,
    moves: *mut *const larder_vulkan_move,
    count: *mut usize,
) -> larder_status {
    let plan = |it: &larder_vulkan| {
        let (moves, count) = (required(moves, "moves")?, required(count, "count")?);
        let mut listed = it.moves.lock();
        // Defragmenting must work at the heap's limit, where it is needed most.
        let plan = past_limit(|| it.memory.plan_moves(budget)).map_err(refused)?;
        listed.clear();
        if past_limit(|| listed.try_reserve(plan.len())).is_err() {
            it.memory.cancel_moves();
            return Err(refused(Error::OutOfMemory));
        }
        listed.extend(plan.iter().map(|step| larder_vulkan_move {
            from: (step.allocation, step.from).into(),
            to: (step.allocation, step.to).into(),
        }));
        // SAFETY: C's contract.
        unsafe {
            moves.write(listed.as_ptr());
            count.write(listed.len());
        }
        Ok(())
    };
    // SAFETY: C's contract.
    unsafe { with(vulkan, plan) }
}

/// # Safety
///
/// As for [`with`].
unsafe fn end_plan(
    vulkan: *mut larder_vulkan,
    end: impl FnOnce(&DeviceAllocator),
) -> larder_status {
    let body = |it: &larder_vulkan| {
        end(&it.memory);
        Ok(())
    };
    // SAFETY: passed on to the caller.
    unsafe { with(vulkan, body) }
}

/// Gives the planned allocations their new places, and frees the old. The copies must have finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_commit_moves(vulkan: *mut larder_vulkan) -> larder_status {
    // SAFETY: C's contract.
    unsafe { end_plan(vulkan, DeviceAllocator::commit_moves) }
}

/// Gives them their new places now, and frees the old at `fence`. The copies need only be queued.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_commit_moves_after(
    vulkan: *mut larder_vulkan,
    fence: u64,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { end_plan(vulkan, |memory| memory.commit_moves_after(fence)) }
}

/// Leaves every allocation where it is. No copy may be running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_cancel_moves(vulkan: *mut larder_vulkan) -> larder_status {
    // SAFETY: C's contract.
    unsafe { end_plan(vulkan, DeviceAllocator::cancel_moves) }
}

/// Leaves one allocation out of the commit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_skip_move(
    vulkan: *mut larder_vulkan,
    handle: larder_vulkan_handle,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { with_allocation(vulkan, handle, DeviceAllocator::skip_move) }
}

/// Says whether an allocation may be moved, as at first it may.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_set_movable(
    vulkan: *mut larder_vulkan,
    handle: larder_vulkan_handle,
    is_movable: bool,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with_allocation(vulkan, handle, |memory, it| {
            memory.set_movable(it, is_movable)
        })
    }
}
