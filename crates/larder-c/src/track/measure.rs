//! Contexts for jobs, and what `larder/measure.h` builds on.

use std::ffi::{c_char, c_void};

use larder_abi::tracker;
use larder_abi::tracker::Measuring;
use larder_track::measure::Purpose;

use super::categories::{
    larder_category, larder_current_category, larder_scope_enter, larder_scope_leave,
};
use crate::arguments::{self, Versioned, required};
use crate::status::{LARDER_UNSUPPORTED, fail, larder_status, status_of};

/// A category, and the measurement that the work is in, if any. All zeros is neither.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct larder_context {
    /// A number that only Larder reads, or 0.
    pub measurement: u64,
    /// The category.
    pub category: larder_category,
}

/// This thread's context. Take it where a job is handed out. It may outlast its measurement.
#[unsafe(no_mangle)]
pub extern "C" fn larder_current_context() -> larder_context {
    larder_context {
        measurement: (tracker().share_measurement)(),
        category: larder_current_category(),
    }
}

/// Makes this the thread's context, and returns the one before, to pass to `larder_context_leave`.
#[unsafe(no_mangle)]
pub extern "C" fn larder_context_enter(context: larder_context) -> larder_context {
    larder_context {
        measurement: (tracker().swap_measurement)(context.measurement),
        category: larder_scope_enter(context.category),
    }
}

/// Ends a job, given what `larder_context_enter` returned.
#[unsafe(no_mangle)]
pub extern "C" fn larder_context_leave(outer: larder_context) {
    (tracker().swap_measurement)(outer.measurement);
    larder_scope_leave(outer.category);
}

/// What a piece of work allocated. Sizes are those that were asked for.
#[repr(C)]
pub struct larder_measurement {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// How often it allocated or reallocated.
    pub allocations: u64,
    /// How many of those calls were reallocations.
    pub reallocations: u64,
    /// How often it freed or reallocated a block, whoever had allocated that.
    pub frees: u64,
    /// The sum of the sizes of its allocations.
    pub allocated_bytes: u64,
    /// How many of its blocks no thread had freed when it ended.
    pub live_blocks: u64,
    /// Their size.
    pub live_bytes: u64,
    /// The most bytes of its own blocks that were live at once.
    pub peak_bytes: u64,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only numbers.
unsafe impl Versioned for larder_measurement {}

/// For `larder/measure.h`.
#[repr(C)]
pub struct larder_measuring {
    /// The measurement.
    pub id: u64,
    /// The one that the thread was in.
    pub outer: u64,
}

/// For `larder/measure.h`. Whether a measurement would see the blocks that `allocate` gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_measure_sees(
    allocate: Option<unsafe extern "C" fn() -> *mut c_void>,
    release: Option<unsafe extern "C" fn(block: *mut c_void)>,
) -> bool {
    // SAFETY: the caller vouches for the two.
    (allocate.zip(release)).is_some_and(|pair| unsafe { (tracker().reaches_heap)(pair.0, pair.1) })
}

/// For `larder/measure.h`. Puts this thread in a new measurement.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_measure_begin(
    allows_allocation: bool,
    out: *mut larder_measuring,
) -> larder_status {
    status_of(|| {
        let out = required(out, "out")?;
        let purpose = match allows_allocation {
            true => Purpose::Counts,
            false => Purpose::NoAllocation,
        };
        let measuring = Measuring::begin(purpose).map_err(|why| fail(LARDER_UNSUPPORTED, why))?;
        let Measuring { id, outer } = *std::mem::ManuallyDrop::new(measuring);
        // SAFETY: the caller's promise.
        unsafe { out.write(larder_measuring { id, outer }) };
        Ok(())
    })
}

/// For `larder/measure.h`. Ends the measurement, even on failure. Unless `report` is null, it gets as
/// much as fits of why the work has failed, or an empty text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_measure_end(
    measuring: larder_measuring,
    figures: *mut larder_measurement,
    report: *mut c_char,
    capacity: usize,
) -> larder_status {
    status_of(|| {
        let larder_measuring { id, outer } = measuring;
        let measuring = Measuring { id, outer };
        if report.is_null() || capacity == 0 {
            return Ok(());
        }
        let (counts, failure) = measuring.end();
        let text = failure.as_deref().unwrap_or_default();
        let len = text.floor_char_boundary(capacity - 1);
        let measurement = larder_measurement {
            struct_size: 0,
            allocations: counts.allocations,
            reallocations: counts.reallocations,
            frees: counts.frees,
            allocated_bytes: counts.allocated_bytes,
            live_blocks: counts.live_blocks,
            live_bytes: counts.live_bytes,
            peak_bytes: counts.peak_bytes,
        };
        // SAFETY: the caller's promise, and the text and its zero fit.
        unsafe {
            report.copy_from_nonoverlapping(text.as_ptr().cast(), len);
            report.add(len).write(0);
            arguments::write(figures, "figures", measurement)
        }
    })
}
