//! Lets another thread reclaim a thread's cache, and costs that thread no atomic instruction.
//!
//! It is an asymmetric lock. The owner writes that it is in a slow path and then reads the state,
//! with only the light barrier between. A reclaimer writes the state and then reads what the owner
//! wrote, with the heavy barrier between. So at least one of them sees the other.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};

use larder_sys::{barrier, thread};

const OWNED: u8 = 0;
const REQUESTED: u8 = 1;
const TAKING: u8 = 2;
const TAKEN: u8 = 3;

/// All zeros is a cache that its owner has.
pub(crate) struct CacheLock {
    state: AtomicU8,
    /// Counts the owner's entries and exits, and so is odd while it is in.
    turns: AtomicUsize,
    /// What `turns` was at the request, or an odd number. Only the reclaimer uses it.
    requested_at: AtomicUsize,
}

/// The owner's hold on its cache.
pub(crate) struct Entered<'a> {
    lock: &'a CacheLock,
    /// Whether blocks have been reclaimed since the owner was last in.
    pub(crate) was_reclaimed: bool,
}

impl Drop for Entered<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let turns = &self.lock.turns;
        turns.store(turns.load(Relaxed).wrapping_add(1), Release);
    }
}

impl CacheLock {
    /// The owner is not in already.
    #[inline(always)]
    pub(crate) fn enter(&self) -> Entered<'_> {
        (self.turns).store(self.turns.load(Relaxed).wrapping_add(1), Relaxed);
        barrier::light();
        Entered {
            lock: self,
            was_reclaimed: self.state.load(Acquire) != OWNED && self.take_back(),
        }
    }

    /// For the owner to ask.
    #[inline(always)]
    pub(crate) fn is_entered(&self) -> bool {
        !self.turns.load(Relaxed).is_multiple_of(2)
    }

    #[cold]
    fn take_back(&self) -> bool {
        loop {
            let state = self.state.load(Acquire);
            if state == TAKING {
                thread::nap();
            } else if (self.state.compare_exchange(state, OWNED, Acquire, Relaxed)).is_ok() {
                return state == TAKEN;
            }
        }
    }

    /// The first step of reclaiming, for one thread at a time. If this succeeds, it closes the
    /// cache's gates, runs the heavy barrier, and asks [`Self::is_granted`].
    pub(crate) fn request(&self, is_wanted: bool) -> bool {
        let turns = self.turns.load(Acquire);
        let ask = |state| (state != TAKEN).then_some(REQUESTED);
        let is_requested = is_wanted
            && turns.is_multiple_of(2)
            && self.state.try_update(Relaxed, Relaxed, ask).is_ok();
        (self.requested_at).store(if is_requested { turns } else { 1 }, Relaxed);
        is_requested
    }

    /// Whether the owner has stayed out since the request, and so has opened no gate.
    pub(crate) fn is_granted(&self) -> bool {
        let requested_at = self.requested_at.load(Relaxed);
        requested_at.is_multiple_of(2) && self.turns.load(Acquire) == requested_at
    }

    /// Runs `take`, which is short, unless the owner has come back since the grant.
    pub(crate) fn take<R>(&self, take: impl FnOnce() -> R) -> Option<R> {
        let start = |state| (state != OWNED).then_some(TAKING);
        self.state.try_update(Acquire, Relaxed, start).ok()?;
        let taken = take();
        self.state.store(TAKEN, Release);
        Some(taken)
    }

    /// For a thread that vanished in a `fork`, perhaps while it was in.
    pub(crate) fn reset(&self) {
        self.turns.store(0, Relaxed);
        self.state.store(OWNED, Relaxed);
    }
}
