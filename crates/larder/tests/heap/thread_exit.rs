//! Threads that use the heap while they end, and what they leave behind.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use larder_testkit::isolated;

use crate::support::*;

const THREADS: usize = 300;
/// `PTHREAD_DESTRUCTOR_ITERATIONS`: a key that is set in this round is never destroyed.
const LAST_ROUND: usize = 4;

static KEY: AtomicU32 = AtomicU32::new(0);
static FIRST_ALLOCATING_ROUND: AtomicUsize = AtomicUsize::new(0);
static FINISHED: AtomicUsize = AtomicUsize::new(0);

fn use_the_heap() {
    let buffers = [24, 200, 3000, 50_000, 100_000].map(|size| Buffer::filled(size, 6));
    assert!(buffers.iter().all(|buffer| buffer.holds(6)));
}

/// The key's value is the number of the round.
extern "C" fn key_destructor(value: *mut c_void) {
    let round = value.addr();
    if round >= FIRST_ALLOCATING_ROUND.load(Relaxed) {
        use_the_heap();
    }
    if round < LAST_ROUND {
        arm_key(round + 1);
    } else {
        FINISHED.fetch_add(1, Relaxed);
    }
}

fn create_key(first_allocating_round: usize) {
    let mut key = 0;
    // SAFETY: `key` is writable.
    let result = unsafe { libc::pthread_key_create(&mut key, Some(key_destructor)) };
    assert_eq!(result, 0);
    KEY.store(key, Relaxed);
    FIRST_ALLOCATING_ROUND.store(first_allocating_round, Relaxed);
}

fn arm_key(round: usize) {
    let value = ptr::without_provenance(round);
    // SAFETY: the key exists, and its value is never dereferenced.
    let result = unsafe { libc::pthread_setspecific(KEY.load(Relaxed), value) };
    assert_eq!(result, 0);
}

/// Runs many threads one after another, each of which must count itself in `FINISHED`.
fn assert_churn_leaves_nothing(thread_body: fn()) {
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

#[test]
fn a_thread_allocates_after_the_heaps_own_destructor() {
    isolated(|| {
        use_the_heap();
        create_key(1);
        assert_churn_leaves_nothing(|| {
            use_the_heap();
            arm_key(1);
        });
    });
}

/// Keys are destroyed in the order they were made, so the heap's destructor still gets one turn.
#[test]
fn a_first_allocation_in_the_last_destructor_round_before_the_heaps_turn() {
    isolated(|| {
        create_key(LAST_ROUND);
        assert_churn_leaves_nothing(|| arm_key(1));
    });
}

/// Here the heap's destructor never runs for the thread.
#[test]
fn a_first_allocation_in_the_last_destructor_round_after_the_heaps_turn() {
    isolated(|| {
        use_the_heap();
        create_key(LAST_ROUND);
        assert_churn_leaves_nothing(|| arm_key(1));
    });
}

#[test]
fn the_heap_works_when_no_thread_key_is_left() {
    isolated(|| {
        // Rust's threads need a key of their own.
        on_a_thread(|| ());
        let mut key = 0;
        // SAFETY: `key` is writable.
        while unsafe { libc::pthread_key_create(&mut key, None) } == 0 {}
        assert_churn_leaves_nothing(|| {
            use_the_heap();
            FINISHED.fetch_add(1, Relaxed);
        });
    });
}
