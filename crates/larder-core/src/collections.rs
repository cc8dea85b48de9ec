//! Collections that take an allocator. They are `allocator_api2`'s and `hashbrown`'s own.
//!
//! `A` may be any of Larder's allocators, a reference to one, or [`AnyAllocator`].

pub use allocator_api2::alloc::Global;
pub use allocator_api2::boxed::Box;
pub use allocator_api2::vec::Vec;

use crate::Allocator;

/// An allocator that is chosen at run time, for code that should not be generic.
pub type AnyAllocator<'a> = &'a dyn Allocator;

/// A hash map in allocator `A`. Make one with `HashMap::new_in`.
pub type HashMap<K, V, A> = hashbrown::HashMap<K, V, hashbrown::DefaultHashBuilder, A>;

/// A hash set in allocator `A`. Make one with `HashSet::new_in`.
pub type HashSet<T, A> = hashbrown::HashSet<T, hashbrown::DefaultHashBuilder, A>;
