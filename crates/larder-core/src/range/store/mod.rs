//! Containers for the allocators' records. Unlike the standard ones, none copies itself to grow, and
//! each can say that it has no room.

mod heap;
mod segmented;
mod slab;
pub(super) mod steps;
mod tree;

pub(super) use heap::MinHeap;
pub(super) use segmented::Segmented;
pub(super) use slab::Slab;
pub(super) use tree::Tree;

/// The records' own memory has run out.
#[derive(Clone, Copy, Debug)]
pub(super) struct NoMemory;

impl From<alloc::collections::TryReserveError> for NoMemory {
    fn from(_: alloc::collections::TryReserveError) -> Self {
        Self
    }
}
