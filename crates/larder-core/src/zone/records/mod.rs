//! Containers for records, in which no call's work grows with their number. The C API uses them too.

mod paged;
mod treap;

pub use paged::Paged;
pub use treap::Treap;

/// The number of no record.
pub const NONE: u32 = u32::MAX;
