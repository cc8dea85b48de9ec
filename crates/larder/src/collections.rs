//! Collections that take an allocator. They are `allocator_api2`'s and `hashbrown`'s own.
//!
//! ```
//! use larder::collections::{AnyAllocator, Vec};
//!
//! fn squares(allocator: AnyAllocator<'_>) -> Vec<u32, AnyAllocator<'_>> {
//!     let mut squares = Vec::new_in(allocator);
//!     squares.extend((0..10).map(|x| x * x));
//!     squares
//! }
//!
//! assert_eq!(squares(&larder::Heap::new()), squares(&larder::Scratch::open()));
//! ```

pub use larder_core::collections::*;

use crate::Scratch;
use crate::frame::Frame;

/// A vector in a scratch scope.
pub type ScratchVec<'s, T> = Vec<T, &'s Scratch>;

/// A vector in a frame. It can go to another thread, and grow there.
pub type FrameVec<'f, T> = Vec<T, Frame<'f>>;

/// A hash map in a scratch scope.
pub type ScratchMap<'s, K, V> = HashMap<K, V, &'s Scratch>;

/// A hash map in a frame.
pub type FrameMap<'f, K, V> = HashMap<K, V, Frame<'f>>;
