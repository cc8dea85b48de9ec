//! The heap's promises, through its public interface.
//!
//! Here the heap is not the global allocator, so its figures show only what a test did. A test
//! that reads or sets anything process-wide runs `isolated`.
#![cfg(target_os = "linux")]

mod blocks;
mod limit;
mod loader;
mod random;
mod refusals;
mod release;
mod reserve;
mod stats;
mod support;
mod thread_exit;
mod threads;
