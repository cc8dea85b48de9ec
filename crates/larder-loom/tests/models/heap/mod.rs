//! The heap's lock-free modules, compiled unchanged over loom and run in every interleaving.

#[path = "../../src/heap/claim.rs"]
mod claim;
#[path = "../../src/heap/inbox.rs"]
#[allow(dangerous_implicit_autorefs, reason = "notes are watched by `Deref`")]
mod inbox;
#[path = "../../src/heap/roster.rs"]
mod roster;

mod chain;
mod models;

mod sync {
    pub(super) use loom::cell::UnsafeCell;
    pub(super) use loom::sync::atomic::{AtomicBool, AtomicPtr};

    macro_rules! constructor {
        ($($function:tt)*) => { $($function)* };
    }
    pub(super) use constructor;
}
