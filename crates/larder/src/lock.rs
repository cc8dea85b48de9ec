//! Locks for the allocators that can be shared. Any [`RawMutex`] will do.

use std::num::NonZero;
use std::{fmt, mem};

pub use larder_core::lock::{GuardNoSend, GuardSend, NoLock, RawMutex, SpinLock, ThreadAware};

use larder_core::checker;
use larder_sys::lock::Lock;

/// Spins briefly, and then sleeps in the operating system. It never allocates, so it can guard a
/// global allocator.
pub struct SystemLock(Lock<()>);

// SAFETY: it is a mutex, whose guard stays forgotten until `unlock`.
unsafe impl RawMutex for SystemLock {
    const INIT: Self = Self(Lock::new(()));
    type GuardMarker = lock_api::GuardNoSend;

    #[inline]
    fn lock(&self) {
        mem::forget(self.0.lock());
        checker::acquire(self);
    }

    #[inline]
    fn try_lock(&self) -> bool {
        let taken = self.0.try_lock().map(mem::forget);
        taken.inspect(|()| checker::acquire(self)).is_some()
    }

    #[inline]
    unsafe fn unlock(&self) {
        checker::release(self);
        // SAFETY: the caller holds the lock.
        unsafe { self.0.force_unlock() }
    }
}

/// For a region that stands in for `malloc`, and so is held across `fork`.
#[doc(hidden)]
impl AsRef<Lock<()>> for SystemLock {
    fn as_ref(&self) -> &Lock<()> {
        &self.0
    }
}

impl ThreadAware for SystemLock {
    fn current_thread() -> usize {
        larder_sys::thread::id()
    }
}

/// For an arena, which a handler may use while its thread is asking the heap for that arena's block.
pub(crate) type ReentrantLock<T> = lock_api::ReentrantMutex<SystemLock, ThreadId, T>;

pub(crate) struct ThreadId;

// SAFETY: no two running threads have the same number, and none has the highest.
unsafe impl lock_api::GetThreadId for ThreadId {
    const INIT: Self = Self;

    /// A call of its own, so that a fiber cannot keep the number.
    #[inline(never)]
    fn nonzero_thread_id(&self) -> NonZero<usize> {
        NonZero::new(larder_sys::thread::id()).unwrap_or(NonZero::<usize>::MAX)
    }
}

impl fmt::Debug for SystemLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SystemLock").finish_non_exhaustive()
    }
}
