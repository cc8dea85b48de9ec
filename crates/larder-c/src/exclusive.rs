//! The lock of an object that calls back into C.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use larder_core::checker;
use larder_sys::lock::Lock;

use crate::arguments::invalid;
use crate::status::{LARDER_BUSY, Outcome, fail};

/// Makes other threads wait, and refuses the thread that is already inside.
pub(crate) struct Exclusive<T> {
    holder: AtomicUsize,
    value: Lock<Option<T>>,
}

struct Held<'a, T>(&'a Exclusive<T>);

impl<T> Drop for Held<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.holder.store(0, Relaxed);
        checker::release(self.0);
    }
}

impl<T> Exclusive<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            holder: AtomicUsize::new(0),
            value: Lock::new(Some(value)),
        }
    }

    /// Whether this thread holds the lock, and so is in a callback.
    pub(crate) fn is_entered(&self) -> bool {
        self.holder.load(Relaxed) == larder_sys::thread::id()
    }

    #[inline]
    fn enter<R>(&self, work: impl FnOnce(&mut Option<T>) -> Outcome<R>) -> Outcome<R> {
        let thread = larder_sys::thread::id();
        if self.holder.load(Relaxed) == thread {
            return Err(fail(
                LARDER_BUSY,
                "an allocator cannot be used from its own callback",
            ));
        }
        let mut value = self.value.lock();
        checker::acquire(self);
        self.holder.store(thread, Relaxed);
        let _held = Held(self);
        work(&mut value)
    }

    #[inline]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> Outcome<R>) -> Outcome<R> {
        let destroyed = || invalid("the allocator is being destroyed");
        self.enter(|value| work(value.as_mut().ok_or_else(destroyed)?))
    }

    /// Drops the value while the object can still refuse its callbacks.
    pub(crate) fn close(&self, last_look: impl FnOnce(&T)) -> Outcome {
        self.enter(|value| {
            drop(value.take().inspect(last_look));
            Ok(())
        })
    }
}
