//! What the lock-free modules are built from. The loom tests compile them over loom's instead.

pub(super) use std::sync::atomic::{AtomicBool, AtomicPtr};

/// [`std::cell::UnsafeCell`] with loom's interface.
pub(super) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(super) const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline(always)]
    pub(super) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}

/// Makes a constructor `const`, which loom's types do not allow.
macro_rules! constructor {
    ($visibility:vis fn $($rest:tt)*) => { $visibility const fn $($rest)* };
}
pub(super) use constructor;
