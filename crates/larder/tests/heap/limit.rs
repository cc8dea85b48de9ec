//! The hard limit and the low-memory handler.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use larder::{HeapError, HeapErrorKind};
use larder_testkit::isolated;

use crate::support::*;

const LIMIT: usize = 32 * MIB;

static CALLS: AtomicUsize = AtomicUsize::new(0);
/// What a handler may free.
static SPARE: Mutex<Vec<Buffer>> = Mutex::new(Vec::new());

fn allocate_until_refused(size: usize) -> (Vec<Buffer>, HeapError) {
    let mut held = Vec::new();
    loop {
        match Buffer::try_new(layout(size, 8)) {
            Ok(buffer) => held.push(buffer),
            Err(error) => return (held, error),
        }
        assert!(held.len() * size <= LIMIT, "the limit was passed");
    }
}

fn request_too_much() -> HeapError {
    let error = Buffer::try_new(layout(LIMIT + MIB, 8)).unwrap_err();
    assert_eq!(error.kind(), HeapErrorKind::LimitReached);
    error
}

fn limit_with_handler(handler: fn(&HeapError) -> bool) {
    HEAP.set_limit(Some(LIMIT));
    HEAP.set_low_memory_handler(Some(handler));
}

#[test]
fn the_limit_holds_and_nearly_all_of_it_can_be_used_in_every_size() {
    isolated(|| {
        HEAP.set_limit(Some(LIMIT));
        for size in [256, MIB, 4 * KIB, 128 * KIB, 32 * KIB, 30 * MIB] {
            let (held, error) = allocate_until_refused(size);
            assert!(
                held.len() * size >= LIMIT * 7 / 8,
                "{} of {size}",
                held.len()
            );
            assert_eq!(error.kind(), HeapErrorKind::LimitReached);
            assert_eq!((error.size(), error.align()), (size, 8));
            assert!(error.available().unwrap() < size.max(MIB), "{error}");
            assert!(error.to_string().contains("limit"), "{error}");
            HEAP.check().unwrap();
        }
        assert!(HEAP.stats().peak_committed <= LIMIT, "{:?}", HEAP.stats());
        HEAP.set_limit(None);
        drop(Buffer::untouched(2 * LIMIT));
    });
}

#[test]
fn the_limit_holds_when_threads_race_for_it() {
    isolated(|| {
        HEAP.set_limit(Some(LIMIT));
        thread::scope(|scope| {
            for size in [4 * KIB, 50_000, 300_000, 3 * MIB] {
                scope.spawn(move || (0..20).for_each(|_| drop(allocate_until_refused(size))));
            }
        });
        assert!(HEAP.stats().peak_committed <= LIMIT, "{:?}", HEAP.stats());
        assert_heap_works();
    });
}

#[test]
fn the_limit_covers_huge_blocks_growth_and_the_reserve() {
    isolated(|| {
        let limit = 96 * MIB;
        HEAP.set_limit(Some(limit));
        let mut huge = Buffer::untouched(60 * MIB);
        let mut large = Buffer::filled(MIB, 8);
        let errors = [
            Buffer::try_zeroed(layout(60 * MIB, 8)).unwrap_err(),
            huge.try_realloc(layout(100 * MIB, 8)).unwrap_err(),
            large.try_realloc(layout(40 * MIB, 8)).unwrap_err(),
            HEAP.reserve(2 * limit).unwrap_err(),
        ];
        assert_eq!(errors.map(|e| e.kind()), [HeapErrorKind::LimitReached; 4]);
        let stats = HEAP.stats();
        assert!(
            stats.peak_committed <= limit && stats.reserved == 0,
            "{stats:?}"
        );
        assert!(large.holds(8));
        assert_heap_works();
    });
}

#[test]
fn a_limit_below_what_is_in_use_refuses_growth_and_harms_nothing() {
    isolated(|| {
        let mut held = fill(8 * MIB, MIB);
        HEAP.set_limit(Some(0));
        let error = Buffer::try_new(layout(4 * MIB, 8)).unwrap_err();
        assert_eq!(error.available(), Some(0));
        assert!(held[0].resize(MIB / 2), "shrinking needs no memory");
        assert!(held.iter().all(|buffer| buffer.holds(1)));
        // Nor does freeing, even on a thread that has no cache.
        HEAP.set_limit(None);
        held.extend(fill(MIB, 100));
        HEAP.set_limit(Some(0));
        on_a_thread(|| drop(held));
        HEAP.set_limit(None);
        assert_heap_works();
    });
}

#[test]
fn the_handler_frees_something_and_the_request_is_retried() {
    isolated(|| {
        limit_with_handler(|error| {
            assert_eq!(error.kind(), HeapErrorKind::LimitReached);
            CALLS.fetch_add(1, Relaxed);
            SPARE.lock().unwrap().pop().is_some()
        });
        for size in [256, 32 * KIB, 16 * MIB] {
            CALLS.store(0, Relaxed);
            let spare = fill(24 * MIB, MIB);
            *SPARE.lock().unwrap() = spare;
            assert_eq!(CALLS.load(Relaxed), 0, "called with room to spare");
            let _held = fill(16 * MIB, size);
            let calls = CALLS.load(Relaxed);
            assert!((8..=12).contains(&calls), "{calls} calls for size {size}");
            SPARE.lock().unwrap().clear();
        }
        assert_eq!(HEAP.stats().failures, 0);
    });
}

#[test]
fn the_handler_may_raise_the_limit_for_a_reallocation() {
    isolated(|| {
        limit_with_handler(|_| {
            HEAP.trim();
            HEAP.set_limit(Some(HEAP.stats().committed + 2 * LIMIT));
            CALLS.fetch_add(1, Relaxed) == 0
        });
        let mut buffer = Buffer::filled(MIB, 2);
        assert!(buffer.resize(LIMIT + MIB) && buffer.starts_with(MIB, 2));
        assert_eq!(CALLS.load(Relaxed), 1);
    });
}

#[test]
fn a_handler_that_declines_is_asked_once_and_a_removed_one_never() {
    isolated(|| {
        limit_with_handler(|error| {
            CALLS.fetch_add(error.size(), Relaxed);
            false
        });
        let error = request_too_much();
        HEAP.set_low_memory_handler(None);
        request_too_much();
        assert_eq!(CALLS.load(Relaxed), error.size());
    });
}

#[test]
fn a_handler_that_frees_nothing_cannot_retry_for_ever() {
    isolated(|| {
        limit_with_handler(|_| CALLS.fetch_add(1, Relaxed) < 10_000);
        request_too_much();
        assert_eq!(CALLS.load(Relaxed), 256);
    });
}

#[test]
fn the_handler_may_allocate_and_is_not_re_entered() {
    static FINISHED: AtomicUsize = AtomicUsize::new(0);
    isolated(|| {
        limit_with_handler(|_| {
            CALLS.fetch_add(1, Relaxed);
            request_too_much();
            assert_heap_works();
            FINISHED.fetch_add(1, Relaxed);
            false
        });
        request_too_much();
        assert_eq!((CALLS.load(Relaxed), FINISHED.load(Relaxed)), (1, 1));
    });
}

#[test]
fn one_threads_handler_does_not_shut_out_anothers() {
    isolated(|| {
        limit_with_handler(|_| {
            if CALLS.fetch_add(1, Relaxed) == 0 {
                on_a_thread(request_too_much);
            }
            false
        });
        request_too_much();
        assert_eq!(CALLS.load(Relaxed), 2);
    });
}

#[test]
fn a_panic_in_the_handler_is_a_refusal_and_it_is_asked_again_next_time() {
    isolated(|| {
        limit_with_handler(|_| panic!("call {}", CALLS.fetch_add(1, Relaxed)));
        request_too_much();
        request_too_much();
        assert_eq!(CALLS.load(Relaxed), 2);
        assert_heap_works();
    });
}

#[test]
fn the_handler_is_not_asked_about_an_impossible_request() {
    isolated(|| {
        limit_with_handler(|_| CALLS.fetch_add(1, Relaxed) == 0);
        assert!(Buffer::try_new(layout(isize::MAX as usize, 1)).is_err());
        assert!(Buffer::try_new(layout(1, 2 * larder::Heap::MAX_ALIGN)).is_err());
        assert_eq!(CALLS.load(Relaxed), 0);
    });
}
