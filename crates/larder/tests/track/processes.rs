//! Threads that end, and processes that fork, with tracking on.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use larder::track::{self, BlockState, Category, Level, Pool, Rank};

use crate::support::*;

#[test]
fn a_threads_last_destructors_are_tracked() {
    static KEY: AtomicU32 = AtomicU32::new(0);
    static ROUNDS: AtomicU32 = AtomicU32::new(0);

    fn arm(block: Box<Block>) {
        // SAFETY: the key exists, and its destructor takes such a box.
        unsafe { libc::pthread_setspecific(KEY.load(Relaxed), Box::into_raw(block).cast()) };
    }

    /// Arms itself again, so that it also runs after the heap's own destructor.
    extern "C" fn destructor(block: *mut c_void) {
        // SAFETY: `arm` stored the box.
        let mut block = unsafe { Box::from_raw(block.cast::<Block>()) };
        drop(Block::new(64));
        block.resize(1000);
        if ROUNDS.fetch_add(1, Relaxed) < 2 {
            arm(block);
        }
    }

    at_each(COUNTING_LEVELS, |_| {
        let category = Category::named("Late");
        // SAFETY: no other thread reads the key yet.
        let created = unsafe { libc::pthread_key_create(KEY.as_ptr(), Some(destructor)) };
        assert_eq!(created, 0);
        let threads = HEAP.stats().threads;
        on_a_thread(|| arm(Box::new(Block::of(category, 100))));
        assert_eq!((ROUNDS.load(Relaxed), category.stats().allocations), (3, 4));
        assert_holds_nothing(category);
        assert_eq!((HEAP.stats().threads, track::totals().faults), (threads, 0));
    });
}

/// Takes one or more of the tracker's locks.
fn use_the_tracker(role: usize) {
    match role {
        0 => drop([Block::new(64), Block::new(300_000)]),
        1 => Pool::new("Passing").publish_map([(0..8, BlockState::Used)]),
        _ => {
            Category::named(&"too long to register".repeat(20));
            track::top_sites(Rank::Allocations, 3);
            track::frame();
        }
    }
}

#[test]
fn a_child_goes_on_tracking_whatever_other_threads_were_doing_at_the_fork() {
    extern "C" fn handler() {
        (0..3).for_each(use_the_tracker);
    }
    at(Level::Full, || {
        // SAFETY: the handler lives as long as the process.
        unsafe { libc::pthread_atfork(Some(handler), Some(handler), Some(handler)) };
        let category = Category::named("Inherited");
        beside(3, use_the_tracker, || {
            for round in 0..40 {
                let mut inherited = Some(Block::of(category, 256));
                let status = status_of_fork(|| {
                    assert_eq!(live(category), (1, 256));
                    inherited = None;
                    assert_holds_nothing(category);
                    assert_eq!(status_of_fork(|| (0..3).for_each(use_the_tracker)), 0);
                    assert_eq!(track::totals().faults, 0);
                });
                assert_eq!((status, live(category)), (0, (1, 256)), "round {round}");
            }
        });
    });
}
