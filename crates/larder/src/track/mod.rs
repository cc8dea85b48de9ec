//! The tracker: who owns every byte of the heap, frame by frame.
//!
//! ```
//! use larder::track::{self, Category, Level};
//!
//! #[global_allocator]
//! static HEAP: larder::Heap = larder::Heap::new();
//!
//! track::set_level(Level::Categories)?;
//! let samples = {
//!     larder::scope!("Audio");
//!     vec![0f32; 1024]
//! };
//! track::frame();
//! assert_eq!(Category::named("Audio").stats().live_bytes, 4096);
//! # Ok::<(), track::SettingError>(())
//! ```

mod category;
mod charge;
mod condense;
mod context;
mod fault;
mod meter;
mod pools;
#[cfg(feature = "capture")]
mod recording;
mod scope;
#[cfg(feature = "stacks")]
mod sites;
mod stack;

use larder_abi::tracker;
use larder_abi::wire::{self, Text};
use larder_track::settings::LEVELS;

pub use category::{Category, OverBudget, categories, set_budget_handler};
pub use charge::Charge;
pub use context::{Context, ContextScope};
pub(crate) use context::{resume_measurement, swap_measurement};
pub use fault::{Fault, set_fault_handler};
pub use larder_core::{BlockState, PoolStats};
pub use larder_track::{
    FaultKind, FrameStats, Level, PEAK_PRECISION, PoolSnapshot, SettingError, Totals, Usage,
};
pub use pools::{Pool, pools};
#[cfg(feature = "capture")]
pub use recording::{Recording, RecordingOptions, resident, save, snapshot};
pub(crate) use scope::swap_category;
pub use scope::{NoAllocation, Scope, forbid_allocation};
pub use stack::{Call, Stack};
#[doc(hidden)]
pub use {
    category::LazyCategory,
    meter::{FrameCharges, Meter},
};
#[cfg(feature = "stacks")]
pub use {
    larder_track::Rank,
    sites::{Site, top_sites},
};

/// The present level. It starts as `LARDER_TRACK` says, or else off.
pub fn level() -> Level {
    wire::numbered(&LEVELS, (tracker().level)()).unwrap_or(Level::Guard)
}

/// Changes the level, at any time. Blocks keep counting the way they were allocated.
///
/// Once the level is [`Level::Guard`], this succeeds and changes nothing.
pub fn set_level(level: Level) -> Result<(), SettingError> {
    let refusal = (tracker().set_level)(wire::number(&LEVELS, level)).unless_empty();
    refusal.map_or(Ok(()), |reason| Err(SettingError::because(reason)))
}

/// Sets how many of the program's frames a stack holds: 12 to 64. It starts as
/// `LARDER_STACK_DEPTH` says, or else 12.
pub fn set_stack_depth(frames: usize) -> Result<(), SettingError> {
    larder_track::settings::STACK_DEPTH.check(frames)?;
    (tracker().set_stack_depth)(frames);
    Ok(())
}

/// Sets the mean number of bytes between samples: 1 to 1 GiB. It starts as `LARDER_SAMPLE_BYTES`
/// says, or else 64 KiB.
pub fn set_sample_interval(bytes: usize) -> Result<(), SettingError> {
    larder_track::settings::SAMPLE_INTERVAL.check(bytes)?;
    (tracker().set_sample_interval)(bytes);
    Ok(())
}

/// The tracker's overall figures.
pub fn totals() -> Totals {
    wire::answer(|sink| (tracker().totals)(sink)).unwrap_or_default()
}

/// Ends a frame. Call it once a frame, from any thread.
pub fn frame() {
    (tracker().frame)();
}

/// The figures of the last frame that has ended since tracking began.
pub fn last_frame() -> Option<FrameStats> {
    wire::answer(|sink| (tracker().last_frame)(sink))
}

/// Names this moment in the capture that is being recorded, if there is one: "level 2 loaded", say.
/// A name is cut to [`Category::MAX_NAME_LEN`] bytes.
pub fn mark(name: &str) {
    (tracker().mark)(Text::new(name));
}

/// Runs a tool that shows the tracker's figures, and so must not change them. What this thread
/// allocates meanwhile is the tracker's own: it is in [`Totals::tracker_bytes`] and no other figure,
/// and is neither guarded nor held to the heap's limit. Any thread may free it.
///
/// Such a block stays the tracker's own when it is resized later, and threads that `work` starts are
/// counted as usual. Keep the program's own work out of it: the `guard` level reports nothing from
/// here, not even in [`Heap::check`](crate::Heap::check), and a no-allocation scope does not apply.
pub fn uncounted<R>(work: impl FnOnce() -> R) -> R {
    tracker().inside_with_cache(work)
}
