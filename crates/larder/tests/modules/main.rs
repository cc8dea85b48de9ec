//! A host and a plugin that share one heap.
#![cfg(any(target_os = "linux", windows))]

#[cfg(target_os = "linux")]
mod hostless;
mod library;
mod refusals;
mod sharing;
mod unloading;

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();
