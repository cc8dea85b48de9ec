//! Threads that use the heap in the destructors of their pthread keys.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use larder_testkit::isolated;

use crate::support::*;
use crate::thread_exit::{FINISHED, assert_churn_leaves_nothing, use_the_heap};

/// `PTHREAD_DESTRUCTOR_ITERATIONS`: a key that is set in this round is never destroyed.
const LAST_ROUND: usize = 4;

static KEY: AtomicU32 = AtomicU32::new(0);
static FIRST_ALLOCATING_ROUND: AtomicUsize = AtomicUsize::new(0);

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
