//! Threads that use the heap while they end, and what they leave behind.

use std::cell::RefCell;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use larder_testkit::isolated;

use crate::support::*;

const THREADS: usize = 300;

pub static FINISHED: AtomicUsize = AtomicUsize::new(0);

pub fn use_the_heap() {
    let buffers = [24, 200, 3000, 50_000, 100_000].map(|size| Buffer::filled(size, 6));
    assert!(buffers.iter().all(|buffer| buffer.holds(6)));
}

/// Runs many threads one after another, each of which must count itself in `FINISHED`.
pub fn assert_churn_leaves_nothing(thread_body: fn()) {
    use_the_heap();
    on_a_thread(use_the_heap);
    HEAP.trim();
    let before = HEAP.stats();
    for _ in 0..THREADS {
        on_a_thread(thread_body);
    }
    assert_eq!(FINISHED.load(Relaxed), THREADS);
    let churned = HEAP.stats();
    assert!(churned.peak_committed < 2 * SLACK, "{churned:?}");
    HEAP.trim();
    let after = HEAP.stats();
    assert_eq!(after.threads, before.threads, "{after:?}");
    assert!(after.committed <= before.committed + 256 * KIB, "{after:?}");
    assert_heap_works();
}

#[test]
fn thread_churn_leaves_no_state_behind() {
    isolated(|| {
        assert_churn_leaves_nothing(|| {
            use_the_heap();
            FINISHED.fetch_add(1, Relaxed);
        });
    });
}

#[test]
fn a_thread_allocates_and_frees_in_its_thread_local_destructors() {
    struct Farewell(Vec<Buffer>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            use_the_heap();
            FINISHED.fetch_add(1, Relaxed);
        }
    }
    thread_local!(static FAREWELL: RefCell<Farewell> = const { RefCell::new(Farewell(Vec::new())) });
    isolated(|| {
        assert_churn_leaves_nothing(|| {
            FAREWELL.with_borrow_mut(|farewell| farewell.0 = fill(8 * KIB, 100));
        });
    });
}
