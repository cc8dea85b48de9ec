//! The tracker's names and counters, which are read without a lock.

#[path = "../../../larder/src/track/category.rs"]
mod category;
#[path = "../../../larder/src/track/counters.rs"]
mod counters;

use std::model;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::callback::Callback;
use crate::watched::race;
use category::{Category, LazyCategory};
use counters::{Counts, OVERALL};

pub static BEFORE_FRAME: Callback<(), ()> = Callback::new();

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

mod remote {
    use super::Category;

    pub trait Host {
        fn category_named(&self, name: &str) -> Category;
        fn category_name(&self, category: Category) -> &'static str;
        fn category_count(&self) -> u8;
    }

    pub fn host() -> Option<&'static dyn Host> {
        None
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
    static LAZY: LazyCategory = LazyCategory::new("Audio");
    model(|| {
        let name = |(): &()| assert_eq!(LAZY.get().name(), "Audio");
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
