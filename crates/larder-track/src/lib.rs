//! The tracker of one heap: categories, the recorder, the guard and recordings.
//!
//! Everything here acts on this copy of Larder. Programs reach it through `larder::track`, which
//! documents each call and first chooses the copy that has the process's heap.
//!
//! This crate is a part of `larder`, with no stable interface of its own.
#![allow(missing_docs)]

mod announced;
mod at_peak;
mod budget;
pub mod callbacks;
mod category;
mod census;
mod changes;
mod charge;
mod counters;
mod counts;
pub mod detour;
#[cfg(any(feature = "tracy-events", all(feature = "stacks", test)))]
mod events;
mod fault;
pub mod fork;
mod frames;
mod gauge;
#[cfg(feature = "stacks")]
pub mod guard;
pub mod hooks;
mod internal;
#[cfg(feature = "capture")]
mod journal;
pub mod measure;
#[cfg(feature = "capture")]
pub mod memory_sample;
#[cfg(feature = "stacks")]
mod names;
pub mod pools;
#[cfg(feature = "capture")]
pub mod process;
#[cfg(feature = "stacks")]
mod record;
#[cfg(feature = "capture")]
pub mod recording;
mod reentry;
#[cfg(feature = "stacks")]
mod sampler;
#[cfg(feature = "capture")]
mod scan;
pub mod scope;
pub mod settings;
mod stack;
mod thread;
mod usage;

pub use budget::{OverBudget, set_budget_handler};
pub use category::Category;
pub use counters::PEAK_PRECISION;
pub use fault::{Fault, FaultKind, raise as report_fault, set_fault_handler};
pub use frames::{FrameStats, frame, last_frame, mark};
pub use internal::{run_anyway, uncounted};
pub use larder_core::{BlockState, PoolStats};
pub use pools::{PoolSnapshot, pools};
#[cfg(feature = "stacks")]
pub use record::ranking::{Rank, Site, top_sites};
pub use settings::{Level, SettingError, level, set_level, set_sample_interval, set_stack_depth};
#[cfg(all(feature = "stacks", target_os = "linux", target_arch = "x86_64"))]
pub use stack::return_addresses;
pub use stack::{Call, Stack};
pub use usage::{Totals, Usage, totals};

#[cfg(feature = "stacks")]
larder_sys::modules::at_unload!(end);

#[cfg(feature = "stacks")]
extern "C" fn end() {
    guard::sweep_at_exit();
    #[cfg(feature = "capture")]
    recording::finish_at_unload();
}
