//! The tracking level and its knobs.

use larder::track::{self, Level};

use crate::arguments::invalid;
use crate::status::{LARDER_UNSUPPORTED, boundary, fail, larder_status, status_of};

/// How much the tracker records: a `LARDER_LEVEL_` value. Each includes those before it.
pub type larder_level = u32;

/// New blocks are not tracked. Those that were still count until they are freed.
pub const LARDER_LEVEL_OFF: larder_level = 0;
/// Exact figures for each category and frame.
pub const LARDER_LEVEL_CATEGORIES: larder_level = 1;
/// Call stacks for a random sample, weighted by bytes.
pub const LARDER_LEVEL_SAMPLED: larder_level = 2;
/// The stack of every allocation; bad frees are reported.
pub const LARDER_LEVEL_FULL: larder_level = 3;
/// Also checks each block's surroundings, and freed blocks. It lasts until the process ends.
pub const LARDER_LEVEL_GUARD: larder_level = 4;

/// Changes the level. Blocks keep counting the way they were allocated.
#[unsafe(no_mangle)]
pub extern "C" fn larder_set_level(level: larder_level) -> larder_status {
    status_of(|| {
        let level = match level {
            LARDER_LEVEL_OFF => Level::Off,
            LARDER_LEVEL_CATEGORIES => Level::Categories,
            LARDER_LEVEL_SAMPLED => Level::Sampled,
            LARDER_LEVEL_FULL => Level::Full,
            LARDER_LEVEL_GUARD => Level::Guard,
            _ => return Err(invalid(format_args!("{level} is no tracking level"))),
        };
        track::set_level(level).map_err(|error| fail(LARDER_UNSUPPORTED, error))
    })
}

/// The present level. It starts as `LARDER_TRACK` says, or else off.
#[unsafe(no_mangle)]
pub extern "C" fn larder_current_level() -> larder_level {
    boundary(|| Ok(track::level() as larder_level)).unwrap_or(LARDER_LEVEL_OFF)
}

/// Sets how many of the program's calls a stack holds: 12 to 64.
#[unsafe(no_mangle)]
pub extern "C" fn larder_set_stack_depth(calls: usize) -> larder_status {
    status_of(|| track::set_stack_depth(calls).map_err(invalid))
}

/// Sets the mean number of bytes between samples: 1 to 1 GiB.
#[unsafe(no_mangle)]
pub extern "C" fn larder_set_sample_interval(bytes: usize) -> larder_status {
    status_of(|| track::set_sample_interval(bytes).map_err(invalid))
}
