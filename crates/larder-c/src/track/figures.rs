//! Frame marks, and the figures of categories, frames and the tracker.

use std::ffi::c_char;

use larder::track::{self, Usage};

use super::as_tracker;
use super::categories::{larder_category, numbered};
use crate::arguments::{Versioned, text, write};
use crate::status::{boundary, larder_status, status_of};

/// The heap's use by one category, or by all. Bytes are usable bytes, and a reallocation counts as a
/// free and an allocation. The figures are exact while no other thread allocates.
#[repr(C)]
pub struct larder_usage {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// Blocks that are live now.
    pub live_blocks: u64,
    /// Their bytes.
    pub live_bytes: u64,
    /// The most that `live_bytes` has been, to within 32 KiB for each thread and category.
    pub peak_bytes: u64,
    /// The bytes that were asked for, of the live blocks that were allocated under full tracking.
    pub requested_bytes: u64,
    /// Blocks ever allocated.
    pub allocations: u64,
    /// Blocks ever freed.
    pub frees: u64,
    /// Bytes ever allocated.
    pub allocated_bytes: u64,
    /// Bytes ever freed.
    pub freed_bytes: u64,
}

/// What all threads did between two frame marks. Bytes are usable bytes.
#[repr(C)]
pub struct larder_frame_usage {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// Blocks allocated.
    pub allocations: u64,
    /// Blocks freed.
    pub frees: u64,
    /// Bytes allocated.
    pub allocated_bytes: u64,
    /// Bytes freed.
    pub freed_bytes: u64,
    /// Bytes live at the frame's end.
    pub live_bytes: u64,
}

/// The tracker's own figures.
#[repr(C)]
pub struct larder_tracker_figures {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// How many things could not be recorded. If this is not 0, other figures are incomplete.
    pub untracked: u64,
    /// The memory that the tracker itself holds. It is in no other figure.
    pub tracker_bytes: u64,
    /// How many frames have been marked.
    pub frames: u64,
    /// How many faults there have been.
    pub faults: u64,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only integers.
unsafe impl Versioned for larder_usage {}
// SAFETY: as above.
unsafe impl Versioned for larder_frame_usage {}
// SAFETY: as above.
unsafe impl Versioned for larder_tracker_figures {}

impl From<Usage> for larder_usage {
    fn from(usage: Usage) -> Self {
        Self {
            struct_size: size_of::<Self>(),
            live_blocks: usage.live_blocks,
            live_bytes: usage.live_bytes,
            peak_bytes: usage.peak_bytes,
            requested_bytes: usage.requested_bytes,
            allocations: usage.allocations,
            frees: usage.frees,
            allocated_bytes: usage.allocated_bytes,
            freed_bytes: usage.freed_bytes,
        }
    }
}

/// Gives one category's figures, with those of all categories nested in it. The live bytes and
/// their peak include charges.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_category_stats(
    category: larder_category,
    usage: *mut larder_usage,
) -> larder_status {
    // SAFETY: the caller's promise.
    status_of(|| unsafe { write(usage, "usage", numbered(category)?.stats().into()) })
}

/// The same without the nested categories. Only the peak still includes them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_category_own_stats(
    category: larder_category,
    usage: *mut larder_usage,
) -> larder_status {
    // SAFETY: the caller's promise.
    status_of(|| unsafe { write(usage, "usage", numbered(category)?.own_stats().into()) })
}

/// Gives the figures of the whole heap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_total_stats(usage: *mut larder_usage) -> larder_status {
    // SAFETY: the caller's promise.
    status_of(|| unsafe { write(usage, "usage", track::totals().usage.into()) })
}

/// Gives the tracker's own figures.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_tracker_stats(
    figures: *mut larder_tracker_figures,
) -> larder_status {
    status_of(|| {
        let totals = track::totals();
        let value = larder_tracker_figures {
            struct_size: size_of::<larder_tracker_figures>(),
            untracked: totals.untracked,
            tracker_bytes: totals.tracker_bytes,
            frames: totals.frames,
            faults: totals.faults,
        };
        // SAFETY: the caller's promise.
        unsafe { write(figures, "figures", value) }
    })
}

/// Ends a frame in the tracker. Call it once a frame, from any thread. It frees nothing.
#[unsafe(no_mangle)]
pub extern "C" fn larder_mark_frame() {
    let _ = boundary(|| {
        track::frame();
        Ok(())
    });
}

/// Gives the figures of the last frame that ended since tracking began: zeros if none has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_last_frame(usage: *mut larder_frame_usage) -> larder_status {
    status_of(|| {
        let frame = track::last_frame().unwrap_or_default();
        let value = larder_frame_usage {
            struct_size: size_of::<larder_frame_usage>(),
            allocations: frame.allocations,
            frees: frame.frees,
            allocated_bytes: frame.allocated_bytes,
            freed_bytes: frame.freed_bytes,
            live_bytes: frame.live_bytes,
        };
        // SAFETY: the caller's promise.
        unsafe { write(usage, "usage", value) }
    })
}

/// Names this moment in the capture that is being recorded, if there is one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_mark_moment(name: *const c_char) -> larder_status {
    status_of(|| {
        // SAFETY: the caller's promise.
        let name = as_tracker(|| unsafe { text(name, "name") })??;
        track::mark(&name);
        Ok(())
    })
}
