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

mod budget;
mod category;
mod counters;
#[cfg(any(feature = "tracy", all(feature = "stacks", test)))]
mod events;
mod fault;
pub(crate) mod fork;
mod frames;
#[cfg(feature = "stacks")]
pub(crate) mod guard;
pub(crate) mod hooks;
mod internal;
#[cfg(feature = "capture")]
mod journal;
#[cfg(feature = "stacks")]
mod names;
mod numbers;
mod pools;
#[cfg(feature = "stacks")]
mod record;
#[cfg(feature = "capture")]
mod recording;
pub(crate) mod remote;
mod scope;
mod settings;
mod stack;
mod tenant;
mod usage;

pub use budget::{OverBudget, set_budget_handler};
#[doc(hidden)]
pub use category::LazyCategory;
pub use category::{Category, categories};
pub use counters::PEAK_PRECISION;
pub use fault::{Fault, FaultKind, set_fault_handler};
pub(crate) use frames::BEFORE_FRAME;
pub use frames::{FrameStats, frame, last_frame, mark};
pub use internal::uncounted;
pub use larder_core::{BlockState, PoolStats};
pub use pools::{Pool, PoolSnapshot, pools};
#[cfg(feature = "stacks")]
pub use record::ranking::{Rank, Site, top_sites};
#[cfg(feature = "capture")]
pub use recording::{Recording, RecordingOptions, save, snapshot};
pub use scope::{NoAllocation, Scope, forbid_allocation};
pub use settings::{Level, SettingError, level, set_level, set_sample_interval, set_stack_depth};
pub use stack::{Call, Stack};
pub use usage::{Totals, Usage, totals};
