//! The thread-caching heap. `docs/architecture.md` explains the design.
//!
//! From the bottom: `segment` and `slices` describe memory; `spans` and `huge` get it from the OS;
//! `page`, `page_queues` and `owner` divide it into blocks; `bin`, `table`, `cache`, `rows`, `wide` and
//! `local` are one thread's part; `central` joins these; `thread`, `process` and `fast` make it the
//! process's heap.
//!
//! This crate is a part of `larder`, with no stable interface of its own.
#![allow(missing_docs, clippy::new_without_default)]

pub mod background;
mod bin;
mod bitmap;
mod cache;
mod cache_lock;
mod central;
mod class;
pub mod directory;
mod error;
pub mod fast;
mod fused;
mod huge;
mod large_cache;
mod list;
mod local;
mod mode;
pub mod occupant;
mod owner;
mod page;
mod page_queues;
pub mod process;
mod registry;
mod remote;
mod resize;
mod rows;
mod segment;
mod slices;
mod spans;
mod stats;
pub mod stopwatch;
mod sync;
mod table;
pub mod tags;
mod tally;
// The mock system is built on Linux's mappings.
#[cfg(all(test, target_os = "linux"))]
mod tests;
pub mod thread;
mod tick;
mod try_lock;
mod wide;

use std::ops::Range;
use std::ptr::NonNull;

pub use cache::CACHE_LIMIT;
pub use central::usable_size;
pub use central::{Central, Residency};
pub use class::Class;
pub use error::{HeapError, HeapErrorKind};
pub use huge::MAX_ALIGN;
pub use local::{Local, THREAD_STATE};
pub use mode::Mode;
pub use resize::{class_of, resize_or_move};
pub use rows::Row;
pub use segment::Kind;
pub use spans::{HugePages, KeepPolicy};
pub use stats::HeapStats;
pub use tally::Total;
pub use wide::OPEN_ROWS;

/// A block that has just been allocated.
pub struct Block {
    pub start: NonNull<u8>,
    /// The bytes that may not be zero.
    dirty: Range<usize>,
}

/// A run of dirty bytes that is longer than any class may hold pages that nobody has touched.
const SPARSE_FROM: usize = class::MAX_BLOCK + 1;

impl Block {
    #[inline]
    pub fn into_start(self, zeroed: bool) -> NonNull<u8> {
        if zeroed { self.zeroed() } else { self.start }
    }

    /// Zeroes the whole block, without touching pages that are fresh from the OS.
    pub fn zeroed(self) -> NonNull<u8> {
        // SAFETY: the range lies in the block, which nobody else has yet.
        unsafe {
            let (start, len) = (self.start.add(self.dirty.start), self.dirty.len());
            let _time = (len >= SPARSE_FROM).then(stopwatch::time_heap);
            // Frames within a reserve make no system call. A signal handler may not ask about that.
            if len < SPARSE_FROM || thread::is_interrupted() || thread::CENTRAL.reserve_covers(len)
            {
                start.write_bytes(0, len);
            } else {
                larder_sys::zero_sparsely(start, len);
            }
        }
        self.start
    }
}
