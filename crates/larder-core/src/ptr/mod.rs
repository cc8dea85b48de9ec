//! Smart pointers over any allocator.
//!
//! [`Unique`] has one owner. [`Shared`] has many, and [`Weak`] observers. [`Counted`] has many, and
//! its last release can wait in a [`ReleaseQueue`]. [`unsize!`] turns any of them into a pointer to
//! a trait object or a slice.
//!
//! A constructor panics with the [`PointerError`] that its `try_` form would return. There is no
//! `Pin` constructor, as an arena reuses a forgotten value's memory without dropping it.

mod counted;
mod counts;
mod error;
mod fill;
mod forward;
mod header;
#[cfg(doctest)]
mod promises;
mod queue;
mod shared;
mod unique;
mod unsize;
mod weak;

/// What the counts and the queue are built on. The tests put loom here.
mod sync {
    pub(super) use core::hint::spin_loop;
    pub(super) use core::sync::atomic::{AtomicPtr, AtomicU32};
}

pub use counted::Counted;
pub use error::PointerError;
pub use queue::{ReleaseQueue, Released};
pub use shared::Shared;
pub use unique::Unique;
#[doc(hidden)]
pub use unsize::Unsize as __Unsize;
pub use weak::Weak;

#[doc(inline)]
pub use crate::__unsize as unsize;
