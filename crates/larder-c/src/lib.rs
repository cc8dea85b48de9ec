//! Larder's C API: `include/larder.h` is generated from this crate, and `docs/c.md` is its manual.
//! The crate has no Rust interface.

// The names are C's, and the header states the contract that all functions share.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod abi;
mod arena;
mod arguments;
mod backing;
mod buffers;
mod exclusive;
mod fiber;
mod fixed_pool;
mod handler;
mod heap;
mod heap_control;
mod libraries;
mod object;
mod operators;
mod pool_stats;
mod ranges;
mod region;
#[cfg(target_os = "linux")]
mod replace;
mod status;
mod temporary;
mod track;
/// cbindgen:ignore
mod vulkan;
mod zone;

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();
