//! Reference counts.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::{AtomicU32, spin_loop};

/// The most references of one kind to one value. The other half of the range is slack, for threads
/// that add theirs between the first excess and the abort.
pub(super) const MAX_REFERENCES: u32 = 1 << 31;

/// In the weak count, while `is_unique` looks at the strong one.
const LOCKED: u32 = u32::MAX;

/// A panic cannot leave an `extern "C"` function, so this aborts, even without `std`. Unwinding
/// would let a program catch it and push the count on until it wrapped.
#[cold]
#[inline(never)]
extern "C" fn overflow() -> ! {
    panic!("a value has more than {MAX_REFERENCES} references")
}

#[inline(always)]
fn check_room(count: u32) {
    if count >= MAX_REFERENCES {
        overflow()
    }
}

pub(super) struct Count(AtomicU32);

impl Count {
    #[inline(always)]
    pub(super) fn new(count: u32) -> Self {
        Self(AtomicU32::new(count))
    }

    #[inline]
    pub(super) fn get(&self) -> usize {
        self.0.load(Relaxed) as usize
    }

    /// Adds a reference, for a caller that has one.
    #[inline(always)]
    pub(super) fn retain(&self) {
        check_room(self.0.fetch_add(1, Relaxed));
    }

    /// Takes a reference away. True if it was the last, and then all use of the others is visible.
    #[inline(always)]
    pub(super) fn release(&self) -> bool {
        if self.0.fetch_sub(1, Release) != 1 {
            return false;
        }
        // A fence would do, but ThreadSanitizer does not understand those.
        self.0.load(Acquire);
        true
    }
}

/// The counts of a `Shared` value. The strong references hold one weak reference between them.
pub(super) struct Counts {
    pub(super) strong: Count,
    pub(super) weak: Count,
}

impl Counts {
    #[inline(always)]
    pub(super) fn new(strong: u32) -> Self {
        Self {
            strong: Count::new(strong),
            weak: Count::new(1),
        }
    }

    /// Adds the first strong reference, once the value is written.
    #[inline]
    pub(super) fn publish(&self) {
        self.strong.0.store(1, Release);
    }

    /// Adds a strong reference, unless there is none.
    #[inline]
    pub(super) fn upgrade(&self) -> bool {
        let add = |count| {
            check_room(count);
            (count != 0).then(|| count + 1)
        };
        self.strong.0.fetch_update(Acquire, Relaxed, add).is_ok()
    }

    /// Adds a weak reference, for a caller that has a strong one.
    #[inline]
    pub(super) fn downgrade(&self) {
        let add = |count| {
            (count != LOCKED).then(|| {
                check_room(count);
                count + 1
            })
        };
        while self.weak.0.fetch_update(Acquire, Relaxed, add).is_err() {
            spin_loop();
        }
    }

    /// Takes the caller's strong reference away if there is no other.
    #[inline]
    pub(super) fn release_if_only(&self) -> bool {
        let strong = &self.strong.0;
        strong.compare_exchange(1, 0, Acquire, Relaxed).is_ok()
    }

    /// Whether the caller's strong reference is the only one of either kind.
    #[inline]
    pub(super) fn is_unique(&self) -> bool {
        // Without the lock, another owner could trade its strong reference for a weak one between
        // our two looks, and be seen by neither.
        let weak = &self.weak.0;
        if weak.compare_exchange(1, LOCKED, Acquire, Relaxed).is_err() {
            return false;
        }
        let unique = self.strong.0.load(Acquire) == 1;
        weak.store(1, Release);
        unique
    }

    /// The number of `Weak` pointers, for a caller that has a strong reference.
    #[inline]
    pub(super) fn observers(&self) -> usize {
        match self.weak.0.load(Relaxed) {
            LOCKED => 0,
            count => count as usize - 1,
        }
    }
}
