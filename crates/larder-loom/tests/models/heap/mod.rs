//! The heap's inbox, claim and roster, which take loom's own types through `sync`.

#[path = "../../../../larder/src/heap/claim.rs"]
mod claim;
#[path = "../../../../larder/src/heap/inbox.rs"]
#[allow(dangerous_implicit_autorefs, reason = "notes are watched by `Deref`")]
mod inbox;
#[path = "../../../../larder/src/heap/roster.rs"]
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
