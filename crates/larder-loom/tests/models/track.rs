//! The tracker's names and counters, which are read without a lock.

#[path = "../../../larder-track/src/category.rs"]
mod category;
#[path = "../../../larder-track/src/counters.rs"]
mod counters;

use std::model;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::watched::race;
use category::Category;
use counters::{Counts, OVERALL};

pub struct Pool;

impl Pool {
    pub fn new(_name: &str) -> Self {
        Self
    }

    pub fn publish(&self, _: &larder_core::PoolStats) {}

    pub fn close(&self) {}
}

mod budget {
    use super::Category;

    pub fn slack(_: Category) -> usize {
        usize::MAX
    }

    pub fn review(_: Category, _live: u64) {}

    impl Category {
        pub fn budget(self) -> Option<usize> {
            None
        }
    }
}

mod internal {
    pub fn keep(text: &str) -> Option<&'static str> {
        Some(String::leak(text.into()))
    }
}

mod tenant {
    use super::category::CATEGORIES;
    use super::counters::Row;

    // SAFETY: a thread's rows start as zeros.
    static ROWS: [[Row; CATEGORIES]; 2] = unsafe { std::mem::zeroed() };

    pub(super) fn all_rows() -> impl Iterator<Item = &'static [Row; CATEGORIES]> {
        ROWS.iter()
    }

    pub(super) fn row(thread: usize) -> &'static Row {
        &ROWS[thread][0]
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
            _ = tenant::row(0).count_allocation(100);
            is_sent.store(true, Release);
        };
        let free = |is_sent: &AtomicBool| {
            if is_sent.load(Acquire) {
                _ = tenant::row(1).count_free(100);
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
                _ = tenant::row(0).count_allocation(100);
                _ = tenant::row(0).count_free(100);
            }
        };
        race((), &[churn], |()| {
            let counts = Counts::of(Category::NONE);
            assert!(OVERALL.peak_after(&counts, [Category::NONE]) <= 100);
        });
    });
}
