//! The heap's remote, lock and registry, which take loom's own types through `sync`.

#[path = "../../../../larder-heap/src/registry.rs"]
mod registry;
#[path = "../../../../larder-heap/src/remote.rs"]
#[allow(dangerous_implicit_autorefs, reason = "notes are watched by `Deref`")]
mod remote;
#[path = "../../../../larder-heap/src/try_lock.rs"]
mod try_lock;

mod list;
mod models;

mod sync {
    pub(crate) use loom::cell::UnsafeCell;
    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicPtr};

    macro_rules! constructor {
        ($($function:tt)*) => { $($function)* };
    }
    pub(crate) use constructor;
}
