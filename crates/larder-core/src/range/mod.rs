//! Sub-allocation of memory that the processor need not touch, such as a GPU's.
//!
//! [`OffsetAllocator`] divides one span. [`RangeAllocator`] divides chunks that a [`Backend`] creates
//! on demand, and adds tiers, deferred frees and defragmentation.

mod backend;
mod chunked;
#[cfg(test)]
mod cost_tests;
mod error;
mod host;
mod host_ranges;
mod offset;
mod shared;
mod spans;
mod store;

pub use backend::Backend;
pub use chunked::{Move, RangeAllocator, RangeHandle, Tier};
pub use error::RangeError;
pub use host::{HostChunk, HostMemory};
pub use host_ranges::HostRanges;
pub use offset::{OffsetAllocator, OffsetHandle};
pub use shared::SharedRanges;
