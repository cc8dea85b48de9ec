//! The tracker's names and counters, which are read without a lock.

#[path = "../../../larder-track/src/at_peak.rs"]
pub mod at_peak;
#[path = "../../../larder-track/src/category.rs"]
mod category;
#[path = "../../../larder-track/src/counts.rs"]
mod counts;
#[path = "../../../larder-track/src/gauge.rs"]
mod gauge;

use std::model;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::watched::race;
use category::Category;
use counts::Counts;
use gauge::{Gauge, Part};

#[derive(Default)]
pub struct Meter;

impl Meter {
    pub fn follow_scope(&mut self, _used: impl FnOnce() -> u64) {}
}

pub struct Pool;

impl Pool {
    pub fn new(_name: &str) -> Self {
        Self
    }

    pub fn publish(&self, _: &larder_core::PoolStats) {}

    pub fn close(&self) {}
}

mod internal {
    pub fn keep(text: &str) -> Option<&'static str> {
        Some(String::leak(text.into()))
    }

    pub fn keep_array<T>(len: usize, make: impl FnMut() -> T) -> Option<&'static [T]> {
        Some(Vec::from_iter(std::iter::repeat_with(make).take(len)).leak())
    }
}

/// What a category's entry holds for the other modules.
mod state {
    pub struct State;

    impl State {
        pub const fn new() -> Self {
            Self
        }
    }
}
use {state as budget, state as census, state as charge};

mod changes {
    pub struct Everything;

    pub static USED: Everything = Everything;

    impl Everything {
        pub fn contains(&self, _: super::Category) -> bool {
            true
        }
    }
}

/// Two threads' rows, which count as the fast paths do.
mod counters {
    use crate::caches::tally::{Step, Tally, Total};

    pub const PEAK_PRECISION: usize = 32 << 10;

    #[derive(Clone, Copy)]
    pub struct Row(pub usize);

    // SAFETY: tallies start as zeros.
    static TALLIES: [[Tally; 2]; 2] = unsafe { std::mem::zeroed() };

    pub fn measure() -> u64 {
        0
    }

    pub fn held_at_peak(_: Option<super::Category>, _serial: u64) -> [u64; 2] {
        [0; 2]
    }

    pub fn rows(_tag: u16) -> impl Iterator<Item = Row> {
        (0..2).map(Row)
    }

    impl Row {
        fn count(self, side: usize) {
            let tally = &TALLIES[self.0][side];
            if tally.admit(Step::of(100)).is_none() {
                tally.allow(1000);
            }
            tally.admit(Step::of(100)).unwrap().count();
        }

        pub fn has_counted(&self) -> bool {
            true
        }

        pub fn allocate(self) {
            self.count(0);
        }

        pub fn free(self) {
            self.count(1);
        }

        pub fn allocated(self) -> Total {
            TALLIES[self.0][0].total()
        }

        pub fn freed(self) -> Total {
            TALLIES[self.0][1].total()
        }
    }
}

#[test]
fn two_threads_that_name_a_category_get_the_same_and_all_see_its_name() {
    model(|| {
        let name = |(): &()| assert_eq!(Category::named("Audio").name(), "Audio");
        let list = |(): &()| assert!(Category::all().all(|it| !it.name().is_empty()));
        race((), &[name, list], name);
        assert_eq!(Category::all().len(), 3);
    });
}

#[test]
fn a_block_that_another_thread_frees_never_makes_a_figure_negative() {
    model(|| {
        let allocate = |is_sent: &AtomicBool| {
            counters::Row(0).allocate();
            is_sent.store(true, Release);
        };
        let free = |is_sent: &AtomicBool| {
            if is_sent.load(Acquire) {
                counters::Row(1).free();
            }
        };
        race(AtomicBool::new(false), &[allocate, free], |_| {
            let counts = Counts::of(Category::NONE);
            assert!(counts.live_blocks() <= 1 && counts.live_bytes() <= 100);
        });
    });
}

#[test]
fn a_reading_during_churn_does_not_inflate_the_peak() {
    model(|| {
        let churn = |(): &()| {
            for _ in 0..2 {
                counters::Row(0).allocate();
                counters::Row(0).free();
            }
        };
        race((), &[churn], |()| {
            let counts = Counts::of(Category::NONE);
            let certain =
                || (counts.live_bytes()).saturating_sub(counts.freed_since([Category::NONE]));
            assert!(Gauge::new().peak_after(counts.live_bytes(), certain) <= 100);
        });
    });
}

#[test]
fn an_exact_peak_counts_a_block_that_changes_threads_once() {
    struct Shared(Gauge, [[AtomicU64; 3]; 2], AtomicBool);

    impl Shared {
        fn part(&self, thread: usize) -> Part<'_> {
            let [allocated, freed, ceiling] = &self.1[thread];
            Part {
                allocated,
                freed,
                ceiling,
            }
        }

        fn allocate(&self, thread: usize) {
            self.part(thread).allocated.fetch_add(100, Release);
            (self.0).follow(self.part(thread), || (0..2).map(|other| self.part(other)));
        }
    }

    model(|| {
        let take_over = |shared: &Shared| {
            if shared.2.load(Acquire) {
                shared.part(1).freed.fetch_add(100, Release);
                shared.allocate(1);
            }
        };
        let zeros = [const { [const { AtomicU64::new(0) }; 3] }; 2];
        let shared = Shared(Gauge::new(), zeros, AtomicBool::new(false));
        let shared = race(shared, &[take_over], |shared| {
            shared.allocate(0);
            shared.2.store(true, Release);
            shared.allocate(0);
        });
        // A block that is allocated at the same instant may be missed, but none counts twice.
        let least = if shared.part(1).allocated.load(Acquire) == 0 {
            200
        } else {
            100
        };
        assert!((least..=200).contains(&shared.0.peak_after(0, || 0)));
    });
}
