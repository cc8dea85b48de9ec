//! Smart pointers over any allocator.

mod unique;

pub use unique::Unique;
