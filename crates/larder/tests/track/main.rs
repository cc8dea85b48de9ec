//! The tracker's promises, with Larder as the global allocator.
//!
//! The level is process-wide, so every test runs in a process of its own.
#![cfg(any(target_os = "linux", windows))]

mod budgets;
mod categories;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod compiled_out;
mod faults;
mod frames;
mod guard;
mod guard_sound;
mod hazards;
mod jobs;
mod measure;
mod memory;
mod nesting;
mod pools;
#[cfg(target_os = "linux")]
mod processes;
mod random;
mod scale;
mod scopes;
mod settings;
mod sites;
#[cfg(target_os = "linux")]
mod soak;
mod spans;
mod support;
