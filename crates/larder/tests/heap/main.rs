//! The heap's promises, through its public interface.
//!
//! Here the heap is not the global allocator, so its figures show only what a test did. A test
//! that reads or sets anything process-wide runs `isolated`.
#![cfg(any(target_os = "linux", windows))]

#[cfg(target_os = "linux")]
mod background;
mod blocks;
#[cfg(target_os = "linux")]
mod exhaustion;
mod limit;
#[cfg(target_os = "linux")]
mod loader;
#[cfg(target_os = "linux")]
mod no_system_calls;
mod not_global;
#[cfg(target_os = "linux")]
mod pthread_keys;
mod random;
mod refusals;
mod release;
mod reserve;
mod stats;
mod support;
mod thread_exit;
mod threads;
#[cfg(target_os = "linux")]
mod untouched;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
mod windows_background;
