//! The thread-caching heap. `docs/architecture.md` explains the design.
//!
//! From the bottom: `segment` and `tiles` describe memory; `spans` and `huge` get it from the OS;
//! `page`, `shelves` and `store` divide it into blocks; `bin`, `cache` and `local` are one thread's
//! part; `central` joins these; `thread` and `process` make it the process's heap.

// Without the whole tracker, some of the hooks that are there for it go unused.
#![cfg_attr(not(feature = "stacks"), allow(dead_code))]

pub(crate) mod annex;
mod bin;
mod bitmap;
mod cache;
mod central;
mod chain;
mod claim;
mod class;
mod error;
mod huge;
mod inbox;
mod local;
mod page;
pub(crate) mod process;
mod roster;
mod segment;
mod shelves;
mod spans;
mod stats;
mod store;
mod sync;
#[cfg(feature = "tracking")]
pub(crate) mod tags;
// The mock system is built on Linux's mappings.
#[cfg(all(test, target_os = "linux"))]
mod tests;
pub(crate) mod thread;
mod tiles;

use std::ops::Range;
use std::ptr::NonNull;

pub(crate) use cache::CACHE_LIMIT;
pub(crate) use central::usable_size;
pub(crate) use class::Class;
pub use error::{HeapError, HeapErrorKind};
pub(crate) use huge::MAX_ALIGN;
pub(crate) use segment::Kind;
pub use spans::HugePages;
pub use stats::HeapStats;
#[cfg(feature = "tracking")]
pub(crate) use {central::Central, local::Local};

/// A block that has just been allocated.
pub(crate) struct Block {
    pub(crate) start: NonNull<u8>,
    /// The bytes that may not be zero.
    dirty: Range<usize>,
}

impl Block {
    #[inline]
    pub(crate) fn into_start(self, zeroed: bool) -> NonNull<u8> {
        if zeroed { self.zeroed() } else { self.start }
    }

    /// Zeroes the whole block, without touching pages that are fresh from the OS.
    pub(crate) fn zeroed(self) -> NonNull<u8> {
        // SAFETY: the range lies in the block, which nobody else has yet.
        unsafe {
            self.start
                .add(self.dirty.start)
                .write_bytes(0, self.dirty.len())
        };
        self.start
    }
}
