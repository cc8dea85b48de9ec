//! A thread's gates and cache, which other threads close and reclaim.

#[path = "../../../larder-heap/src/cache_lock.rs"]
mod cache_lock;
#[path = "../../../larder-heap/src/mode.rs"]
mod mode;
#[path = "../../../larder-heap/src/tally.rs"]
pub mod tally;

use std::model;

use crate::barrier;
use crate::watched::{Watched, race};
use cache_lock::CacheLock;
use mode::{Mode, ModeSwitch};
use tally::{Step, Tally};

/// The portable forms.
mod fused {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    pub unsafe fn load_own(word: &AtomicU64) -> u64 {
        word.load(Relaxed)
    }

    pub fn is_before(value: u64, limit: &AtomicU64) -> bool {
        (value.wrapping_sub(limit.load(Relaxed)) as i64) < 0
    }
}

struct Cache {
    lock: CacheLock,
    gate: Tally,
    bins: Watched,
}

impl Cache {
    fn open() -> Self {
        // SAFETY: both start as zeros.
        let (lock, gate) = unsafe { std::mem::zeroed() };
        let bins = Watched::default();
        let cache = Self { lock, gate, bins };
        cache.gate.allow(100);
        cache
    }

    fn pop(&self) {
        if let Some(admitted) = self.gate.announce(Step::of(16)) {
            self.bins.add_one();
            admitted.count();
        }
    }

    fn refill(&self) {
        let _entered = self.lock.enter();
        self.bins.add_one();
        self.gate.allow(100);
    }

    fn reclaim(&self) {
        if self.lock.request(true) {
            self.gate.close();
            if barrier::heavy() && self.lock.is_granted() && !self.gate.is_in_flight() {
                self.lock.take(|| self.bins.add_one());
            }
        }
    }
}

#[test]
fn a_cache_is_never_reclaimed_during_a_pop() {
    model(|| {
        race(Cache::open(), &[Cache::reclaim], |cache| {
            cache.pop();
            cache.pop();
        });
    });
}

#[test]
fn a_cache_is_never_reclaimed_during_a_slow_path_or_behind_the_gate_that_it_opens() {
    model(|| {
        race(Cache::open(), &[Cache::reclaim], |cache| {
            cache.refill();
            cache.pop();
        });
    });
}

#[test]
fn a_cache_that_lies_still_is_reclaimed_and_its_thread_learns_of_it() {
    model(|| {
        let cache = race(Cache::open(), &[Cache::reclaim], |_| {});
        assert_eq!(cache.bins.get(), 1);
        assert!(cache.lock.enter().was_reclaimed);
        assert!(!cache.lock.enter().was_reclaimed);
    });
}

#[test]
fn no_gate_stays_open_for_a_mode_that_has_ended() {
    model(|| {
        let change = |(switch, gate): &(ModeSwitch, Tally)| {
            switch.change(Mode::Observed, || gate.close());
        };
        // SAFETY: it starts as zeros.
        let shared = (ModeSwitch::new(), unsafe { std::mem::zeroed() });
        let (_, gate) = race(shared, &[change], |(switch, gate)| {
            let epoch = switch.epoch();
            if epoch.mode() == Mode::Untagged {
                gate.allow(100);
                if !switch.confirm(epoch) {
                    gate.close();
                }
            }
        });
        assert!(gate.admit(Step::of(16)).is_none());
    });
}
