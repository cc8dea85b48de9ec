//! The figures that every allocator but the heap gives of itself.

use std::ffi::c_char;

use larder::PoolStats;
use larder::track::Pool;

use crate::arguments::{Versioned, invalid, text};
use crate::status::{Failed, Outcome};

/// An allocator's figures, in bytes.
#[repr(C)]
pub struct larder_pool_figures {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// How much it could hand out without growing.
    pub capacity: u64,
    /// How much it has handed out. If it is reset every frame, this is the last frame's peak.
    pub used: u64,
    /// The most that `used` has been.
    pub peak: u64,
    /// Its longest free run.
    pub largest_free: u64,
    /// How many requests it has refused.
    pub failures: u64,
    /// How many requests it could serve only by growing.
    pub overflows: u64,
    /// How many of those were in the last frame, if it is reset every frame.
    pub frame_overflows: u64,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only integers.
unsafe impl Versioned for larder_pool_figures {}

impl From<PoolStats> for larder_pool_figures {
    fn from(stats: PoolStats) -> Self {
        Self {
            struct_size: size_of::<Self>(),
            capacity: stats.capacity,
            used: stats.used,
            peak: stats.peak,
            largest_free: stats.largest_free,
            failures: stats.failures,
            overflows: stats.overflows,
            frame_overflows: stats.frame_overflows,
        }
    }
}

/// The failure of publishing an allocator that has no name.
pub(crate) fn not_shown() -> Failed {
    invalid("the allocator was made with no name, so the tracker does not show it")
}

/// An allocator's place in the tracker, if its options give it a name.
///
/// # Safety
///
/// `name` is null or a C string.
pub(crate) unsafe fn show(name: *const c_char) -> Outcome<Option<Pool>> {
    if name.is_null() {
        return Ok(None);
    }
    // SAFETY: passed on to the caller.
    Ok(Some(Pool::new(&unsafe { text(name, "options->name") }?)))
}
