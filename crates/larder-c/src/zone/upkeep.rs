//! A zone's compaction, frames and figures.

use std::time::Duration;

use larder::zone::{Compaction, Zone};

use super::{State, larder_zone, with};
use crate::arguments::{self, Versioned};
use crate::pool_stats::{larder_pool_figures, not_shown};
use crate::status::*;
use crate::track::categories::larder_category;
use crate::track::charges::charge_to;

/// What a compaction, or a step of one, has done.
#[repr(C)]
pub struct larder_zone_compaction {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// How many blocks it moved.
    pub moved_blocks: usize,
    /// How many bytes they had.
    pub moved_bytes: usize,
    /// How many blocks it left, as each was larger than the whole budget.
    pub skipped_blocks: usize,
    /// The size of the largest of those.
    pub largest_skipped: usize,
    /// 1 if it reached the end of the zone. The next step starts again from the beginning.
    pub is_done: usize,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only integers.
unsafe impl Versioned for larder_zone_compaction {}

/// What a zone holds, in bytes, and what it has done.
#[repr(C)]
pub struct larder_zone_figures {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// In no block.
    pub free_bytes: u64,
    /// In pinned blocks.
    pub pinned_bytes: u64,
    /// In other permanent blocks.
    pub permanent_bytes: u64,
    /// In other purgeable blocks.
    pub purgeable_bytes: u64,
    /// How many blocks have been purged.
    pub purges: u64,
    /// Their bytes.
    pub purged_bytes: u64,
    /// How many purged blocks have been filled again.
    pub reloads: u64,
    /// Their bytes.
    pub reloaded_bytes: u64,
    /// How many times a block has been moved.
    pub moves: u64,
    /// The bytes that were moved.
    pub moved_bytes: u64,
    /// 1 if blocks are being reloaded, frame after frame, soon after their last use.
    pub is_thrashing: u64,
    /// An estimate of the capacity that would have avoided all such reloads, and all refusals.
    pub enough: u64,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only integers.
unsafe impl Versioned for larder_zone_figures {}

/// # Safety
///
/// Both pointers keep C's contract.
unsafe fn compact(
    zone: *mut larder_zone,
    result: *mut larder_zone_compaction,
    run: impl FnOnce(&Zone<'static>) -> Compaction,
) -> larder_status {
    let body = |state: &State| {
        if result.is_null() {
            run(&state.zone);
            return Ok(());
        }
        // A bad struct is refused before anything moves.
        // SAFETY: passed on to the caller.
        unsafe { arguments::read(result, "result") }?;
        let done = run(&state.zone);
        let done = larder_zone_compaction {
            struct_size: size_of::<larder_zone_compaction>(),
            moved_blocks: done.moved_blocks,
            moved_bytes: done.moved_bytes,
            skipped_blocks: done.skipped_blocks,
            largest_skipped: done.largest_skipped,
            is_done: done.is_done.into(),
        };
        // SAFETY: passed on to the caller.
        unsafe { arguments::write(result, "result", done) }
    };
    // SAFETY: passed on to the caller.
    unsafe { with(zone, body) }
}

/// Slides every block that may move towards the start of the zone. `result` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_compact(
    zone: *mut larder_zone,
    result: *mut larder_zone_compaction,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { compact(zone, result, Zone::compact) }
}

/// Goes on compacting from where the last step stopped, and moves at most `bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_compact_step(
    zone: *mut larder_zone,
    bytes: usize,
    result: *mut larder_zone_compaction,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { compact(zone, result, |zone| zone.compact_step(bytes)) }
}

/// Goes on compacting for about this long.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_compact_for(
    zone: *mut larder_zone,
    microseconds: u64,
    result: *mut larder_zone_compaction,
) -> larder_status {
    let time = Duration::from_micros(microseconds);
    // SAFETY: C's contract.
    unsafe { compact(zone, result, |zone| zone.compact_for(time)) }
}

/// Ends a frame. The zone needs frames to notice thrashing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_end_frame(zone: *mut larder_zone) -> larder_status {
    let end = |state: &State| {
        state.zone.end_frame();
        Ok(())
    };
    // SAFETY: C's contract.
    unsafe { with(zone, end) }
}

/// The figures that every allocator gives. An overflow is a request that had to purge or slide.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_stats(
    zone: *const larder_zone,
    figures: *mut larder_pool_figures,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(zone, |state| {
            arguments::write(figures, "figures", state.zone.stats().into())
        })
    }
}

/// The figures that only a zone has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_usage(
    zone: *const larder_zone,
    figures: *mut larder_zone_figures,
) -> larder_status {
    let read = |state: &State| {
        let usage = state.zone.usage();
        let usage = larder_zone_figures {
            struct_size: size_of::<larder_zone_figures>(),
            free_bytes: usage.free as u64,
            pinned_bytes: usage.pinned as u64,
            permanent_bytes: usage.permanent as u64,
            purgeable_bytes: usage.purgeable as u64,
            purges: usage.purges,
            purged_bytes: usage.purged_bytes,
            reloads: usage.reloads,
            reloaded_bytes: usage.reloaded_bytes,
            moves: usage.moves,
            moved_bytes: usage.moved_bytes,
            is_thrashing: usage.is_thrashing.into(),
            enough: usage.enough as u64,
        };
        // SAFETY: C's contract.
        unsafe { arguments::write(figures, "figures", usage) }
    };
    // SAFETY: C's contract.
    unsafe { with(zone, read) }
}

/// Verifies the zone's records.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_check(zone: *const larder_zone) -> larder_status {
    let check = |state: &State| state.zone.check().map_err(|it| fail(LARDER_CORRUPT, it));
    // SAFETY: C's contract.
    unsafe { with(zone, check) }
}

/// Renews the figures and the map that the tracker shows under the zone's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_publish(zone: *const larder_zone) -> larder_status {
    // SAFETY: C's contract.
    unsafe { with(zone, |state| state.publish().ok_or_else(not_shown)) }
}

/// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_charge_to(
    zone: *const larder_zone,
    category: larder_category,
    backing: larder_category,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { with(zone, |it| charge_to(it.shown.as_ref(), category, backing)) }
}
