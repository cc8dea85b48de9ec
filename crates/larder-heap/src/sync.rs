//! What the lock-free modules are built from. The loom tests compile them over loom's instead.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicPtr};

/// [`std::cell::UnsafeCell`] with loom's interface.
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline(always)]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}

/// Makes a constructor `const`, which loom's types do not allow.
macro_rules! constructor {
    ($visibility:vis fn $($rest:tt)*) => { $visibility const fn $($rest)* };
}
pub(crate) use constructor;
