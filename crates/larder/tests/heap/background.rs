//! The heap's own thread: when it exists, and what it does.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use larder_testkit::isolated;

use crate::support::*;

/// The `status` of each thread that is the heap's.
fn heap_threads() -> Vec<String> {
    let tasks = std::fs::read_dir("/proc/self/task").unwrap();
    let status = |task: std::io::Result<std::fs::DirEntry>| {
        std::fs::read_to_string(task.ok()?.path().join("status")).ok()
    };
    (tasks
        .filter_map(status)
        .filter(|status| status.contains("larder-heap")))
    .collect()
}

fn with_sleeping_workers(meanwhile: impl FnOnce()) {
    after_workers_free_blocks_of(20 * MIB, meanwhile);
}

/// Has three workers free 20 MiB each, and runs `meanwhile` while they sleep.
fn after_workers_free_blocks_of(size: usize, meanwhile: impl FnOnce()) {
    let step = &Barrier::new(4);
    let shares = [(); 3].map(|()| fill(20 * MIB, size));
    thread::scope(|scope| {
        let workers = shares.map(|share| {
            scope.spawn(move || {
                drop(share);
                step.wait();
                step.wait();
            })
        });
        step.wait();
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile));
        step.wait();
        workers
            .into_iter()
            .for_each(|worker| worker.join().unwrap());
        result.unwrap();
    });
}

/// The kernel lists a thread for a moment after it has been joined.
fn wait_until(is_done: impl Fn() -> bool) {
    let waits = (0..2400).take_while(|_| !is_done());
    waits.for_each(|_| thread::sleep(Duration::from_millis(50)));
    assert!(is_done());
}

#[test]
fn memory_goes_back_while_every_thread_sleeps_and_the_thread_ends_with_the_workers() {
    isolated(|| {
        let baseline = Baseline::now();
        with_sleeping_workers(|| {
            wait_until(|| baseline.growth() < SLACK);
            let [status] = heap_threads().try_into().unwrap();
            let blocked = status
                .lines()
                .find_map(|line| line.strip_prefix("SigBlk:\t"));
            let blocked = u64::from_str_radix(blocked.unwrap(), 16).unwrap();
            assert_ne!(blocked & (1 << (libc::SIGINT - 1)), 0);
        });
        wait_until(|| heap_threads().is_empty());
        assert_heap_works();
    });
}

fn memory_goes_back_after_workers_free_blocks_of(size: usize) {
    let baseline = Baseline::now();
    after_workers_free_blocks_of(size, || wait_until(|| baseline.growth() < SLACK));
    wait_until(|| heap_threads().is_empty());
}

#[test]
#[ignore = "needs several seconds"]
fn workers_that_only_free_small_blocks_start_the_thread() {
    isolated(|| memory_goes_back_after_workers_free_blocks_of(4000));
}

#[test]
#[ignore = "needs several seconds"]
fn workers_that_only_free_a_few_large_blocks_start_the_thread() {
    isolated(|| memory_goes_back_after_workers_free_blocks_of(2 * MIB));
}

#[test]
fn one_thread_is_never_given_a_second_even_in_a_child_of_many() {
    isolated(|| {
        let stays_alone = || {
            (0..10).for_each(|_| drop(fill(16 * MIB, MIB)));
            heap_threads().is_empty()
        };
        assert!(stays_alone());
        with_sleeping_workers(|| {
            let mut status = -1;
            // SAFETY: the child uses only allocators that survive a fork, and leaves at once.
            unsafe {
                match libc::fork() {
                    0 => libc::_exit((!stays_alone() || HEAP.check().is_err()).into()),
                    child => libc::waitpid(child, &mut status, 0),
                };
            }
            assert_eq!(status, 0);
        });
    });
}

#[test]
fn forbidding_the_thread_stops_it_for_good() {
    isolated(|| {
        with_sleeping_workers(|| {
            wait_until(|| heap_threads().len() == 1);
            HEAP.allow_background_thread(false);
            drop(fill(32 * MIB, MIB));
            wait_until(|| heap_threads().is_empty());
        });
    });
}

#[test]
fn idle_time_alone_empties_the_callers_cache() {
    isolated(|| {
        drop(fill(4 * MIB, 4096));
        let cached = HEAP.stats().thread_cached;
        assert!(cached > 0);
        wait_until(|| {
            HEAP.use_idle_time(Duration::from_millis(2));
            HEAP.stats().thread_cached == 0
        });
    });
}

#[test]
#[ignore = "needs several seconds"]
fn idle_time_alone_hands_memory_back() {
    isolated(|| {
        let baseline = Baseline::now();
        drop(fill(32 * MIB, MIB));
        wait_until(|| !HEAP.use_idle_time(Duration::from_millis(2)) && baseline.growth() < SLACK);
    });
}
