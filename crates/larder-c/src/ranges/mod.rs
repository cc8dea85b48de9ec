//! The range allocator: offsets in chunks that a back end creates.

mod backend;
mod moves;
mod setup;

use std::ffi::c_void;

use larder::range::{RangeAllocator, RangeError, RangeHandle};
use larder::track::Pool;

use crate::arguments::{self, LARDER_DEFAULT_ALIGN, required};
use crate::backing::past_limit;
use crate::buffers::put_optional;
use crate::exclusive::Exclusive;
use crate::object::{self, Object};
use crate::pool_stats::{larder_pool_figures, not_shown};
use crate::status::*;
use crate::track::categories::larder_category;
use crate::track::charges::charge_to;
use backend::{Callbacks, ChunkError};

/// Divides memory that it never touches, such as a GPU's. Any thread may use it.
pub struct larder_ranges(Exclusive<State>);

impl Object for larder_ranges {
    const NAME: &str = "larder_ranges";
}

struct State {
    allocator: RangeAllocator<Callbacks>,
    /// The latest plan, which the caller reads in place.
    moves: Vec<moves::larder_range_move>,
    shown: Option<Pool>,
}

/// An allocation of a range allocator, wherever it is moved. All zeros is never one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct larder_range_handle {
    /// Private. Handles are equal if these are.
    pub bits: [u32; 3],
}

impl larder_range_handle {
    fn open(self) -> Outcome<RangeHandle> {
        RangeHandle::__from_bits(self.bits).ok_or_else(|| fail(LARDER_STALE, "the handle is null"))
    }
}

/// An allocation, and where it is now.
#[repr(C)]
pub struct larder_range {
    /// Its handle.
    pub handle: larder_range_handle,
    /// The number that the back end gave its chunk.
    pub chunk: u64,
    /// Where it starts in that chunk.
    pub offset: u64,
    /// Its size, with the padding to the minimum alignment.
    pub size: u64,
    /// What the back end's `attach` made for it, or null.
    pub data: *mut c_void,
}

#[cold]
fn refused(error: RangeError<ChunkError>) -> Failed {
    let status = match error {
        RangeError::StaleHandle | RangeError::ForeignHandle => LARDER_STALE,
        RangeError::MovesPending => LARDER_BUSY,
        RangeError::Full { .. }
        | RangeError::LargerThanChunk { .. }
        | RangeError::Backend { .. }
        | RangeError::SpanTooLong
        | RangeError::OutOfMemory => LARDER_OUT_OF_MEMORY,
        _ => LARDER_INVALID_ARGUMENT,
    };
    fail(status, error)
}

impl State {
    fn describe(&self, handle: RangeHandle) -> Outcome<larder_range> {
        let (chunk, offset) = self.allocator.pointer(handle).map_err(refused)?;
        Ok(larder_range {
            handle: larder_range_handle {
                bits: handle.__to_bits(),
            },
            chunk,
            offset,
            size: self.allocator.size(handle).map_err(refused)?,
            data: *self.allocator.data(handle).map_err(refused)?,
        })
    }

    fn publish(&self) -> Option<()> {
        self.shown.as_ref().map(|pool| pool.watch(&self.allocator))
    }
}

/// Runs a function's body inside its boundary and the allocator's lock.
///
/// # Safety
///
/// As for [`object::open`].
#[inline]
unsafe fn with(
    ranges: *const larder_ranges,
    body: impl FnOnce(&mut State) -> Outcome,
) -> larder_status {
    // SAFETY: passed on to the caller.
    status_of(|| unsafe { object::open(ranges)?.as_ref() }.0.with(body))
}

/// Allocates a range of at least one byte, in a new chunk if no free run holds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_alloc(
    ranges: *mut larder_ranges,
    size: u64,
    align: u64,
    range: *mut larder_range,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(ranges, |state| {
            let out = required(range, "range")?;
            let align = match align {
                0 => LARDER_DEFAULT_ALIGN as u64,
                align => align,
            };
            let (handle, _) = state.allocator.try_alloc(size, align).map_err(refused)?;
            state.describe(handle).map(|range| out.write(range))
        })
    }
}

/// Says where an allocation is now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_get(
    ranges: *const larder_ranges,
    handle: larder_range_handle,
    range: *mut larder_range,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(ranges, |state| {
            let out = required(range, "range")?;
            state.describe(handle.open()?).map(|range| out.write(range))
        })
    }
}

/// Finds the allocation that starts at an offset. The first call builds an index, which every later
/// allocation and free keeps up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_find(
    ranges: *mut larder_ranges,
    chunk: u64,
    offset: u64,
    range: *mut larder_range,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(ranges, |state| {
            let out = required(range, "range")?;
            let handle = past_limit(|| state.allocator.handle_at(&(chunk, offset)));
            let range = state.describe(handle.map_err(refused)?);
            range.map(|range| out.write(range))
        })
    }
}

/// Frees an allocation now. If a move of it is planned, its memory waits for the plan's end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_free(
    ranges: *mut larder_ranges,
    handle: larder_range_handle,
) -> larder_status {
    let free = |state: &mut State| state.allocator.free(handle.open()?).map_err(refused);
    // SAFETY: C's contract.
    unsafe { with(ranges, free) }
}

/// Ends a handle now, but keeps its memory and data until `larder_ranges_retire` reaches `fence`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_free_after(
    ranges: *mut larder_ranges,
    handle: larder_range_handle,
    fence: u64,
) -> larder_status {
    let free =
        |state: &mut State| (state.allocator.free_after(handle.open()?, fence)).map_err(refused);
    // SAFETY: C's contract.
    unsafe { with(ranges, free) }
}

/// Frees all that waited for a fence of at most `completed`. `ended`, unless null, gets the number of
/// allocations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_retire(
    ranges: *mut larder_ranges,
    completed: u64,
    ended: *mut usize,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(ranges, |state| {
            put_optional(ended, state.allocator.retire(completed))
        })
    }
}

/// Releases the empty chunks that were being kept. `released`, unless null, gets their bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_trim(
    ranges: *mut larder_ranges,
    released: *mut u64,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(ranges, |state| {
            put_optional(released, state.allocator.trim())
        })
    }
}

/// The allocator's figures. `used` includes deferred frees and the targets of planned moves, and an
/// overflow is a request that needed a new chunk.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_stats(
    ranges: *const larder_ranges,
    figures: *mut larder_pool_figures,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(ranges, |state| {
            arguments::write(figures, "figures", state.allocator.stats().into())
        })
    }
}

/// Verifies the allocator's records.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_check(ranges: *const larder_ranges) -> larder_status {
    let check =
        |state: &mut State| (state.allocator.check()).map_err(|it| fail(LARDER_CORRUPT, it));
    // SAFETY: C's contract.
    unsafe { with(ranges, check) }
}

/// Renews the figures and the map that the tracker shows under the allocator's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_publish(ranges: *const larder_ranges) -> larder_status {
    // SAFETY: C's contract.
    unsafe { with(ranges, |state| state.publish().ok_or_else(not_shown)) }
}

/// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_charge_to(
    ranges: *const larder_ranges,
    category: larder_category,
    backing: larder_category,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { with(ranges, |it| charge_to(it.shown.as_ref(), category, backing)) }
}
