//! Larder in Bevy. [`LarderPlugin`] charges each system for the memory that it allocates.
//!
//! ```
//! use bevy_app::App;
//! use larder_bevy::LarderPlugin;
//!
//! #[global_allocator]
//! static HEAP: larder::Heap = larder::Heap::new();
//!
//! App::new().add_plugins(LarderPlugin::default()).run();
//! ```

// Bevy has no one place that sees all of a system's work, so two mechanisms share the job:
//
// - `charged` wraps the systems and conditions of schedules, whenever they were made.
// - `relay` hears Bevy's spans. Only they show `par_iter` batches, observers, one-shot systems and
//   the executor. A span reports to the subscriber under which it was made, so this covers what is
//   made after the plugin is added. `executor` makes older executors anew for that reason.

mod capture;
mod charged;
mod diagnostics;
mod executor;
mod frame_memory;
mod names;
mod origin;
mod plugin;
mod relay;
mod schedules;
mod states;
mod turns;

pub use frame_memory::FrameMemory;
pub use names::category_of;
pub use plugin::LarderPlugin;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/bevy.md")]
mod manual {}
