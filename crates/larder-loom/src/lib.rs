//! The standard library, with atomics, thread-locals and `OnceLock` that loom can see.
//!
//! A test that says `extern crate larder_loom as std` compiles real source over it, unchanged.
//! Loom's own types would not do: they cannot be made in a constant, so they cannot be static.
//! These can, and each execution of a [`model`] finds them as they were made.

mod atomic;
mod execution;
mod local;
mod once;

/// For what loom need not see.
pub use std as real;
pub use std::*;

pub use execution::{model, model_within, note_writing};
pub use local::LocalKey;
#[doc(hidden)]
pub use loom;

/// As in the standard library.
pub mod hint {
    pub use std::hint::*;

    pub use loom::hint::spin_loop;
}

/// As in the standard library.
pub mod sync {
    pub use std::sync::*;

    pub use crate::once::OnceLock;

    /// As in the standard library.
    pub mod atomic {
        pub use loom::sync::atomic::{Ordering, fence};

        pub use crate::atomic::*;
    }
}
