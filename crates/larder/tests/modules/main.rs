//! A host and a plugin that share one heap.

mod library;
mod refusals;
mod sharing;
mod unloading;

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();
