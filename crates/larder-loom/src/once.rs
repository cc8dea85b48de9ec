//! A `OnceLock` that each execution finds empty.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::atomic::AtomicBool;

/// As in the standard library, but threads must not race to set it, and values are leaked.
pub struct OnceLock<T> {
    is_set: AtomicBool,
    value: Cell<*const T>,
}

// SAFETY: only models use it, and they take turns.
unsafe impl<T: Sync> Sync for OnceLock<T> {}

#[allow(missing_docs, reason = "all is as in the standard library")]
impl<T> OnceLock<T> {
    #[expect(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self {
            is_set: AtomicBool::new(false),
            value: Cell::new(std::ptr::null()),
        }
    }

    pub fn get(&self) -> Option<&T> {
        // SAFETY: the flag is set after the pointer, whose value is never freed.
        (self.is_set.load(Acquire)).then(|| unsafe { &*self.value.get() })
    }

    pub fn set(&self, value: T) -> Result<(), T> {
        if self.get().is_some() {
            return Err(value);
        }
        self.value.set(Box::leak(Box::new(value)));
        assert!(!self.is_set.swap(true, Release), "two threads set it");
        Ok(())
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        if self.get().is_none() {
            _ = self.set(make());
        }
        self.get().expect("it has been set")
    }
}
