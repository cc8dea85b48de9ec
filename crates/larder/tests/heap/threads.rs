//! Blocks that pass between threads.

use std::collections::BTreeSet;
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use larder::Heap;
use larder_testkit::{Rng, isolated};

use crate::support::*;

const LIVE: usize = 48 * MIB;

fn small_and_medium_blocks() -> Vec<Buffer> {
    let sizes = [512, 4 * KIB, 32 * KIB];
    sizes.iter().flat_map(|&n| fill(LIVE / 3, n)).collect()
}

/// Gives `work` the blocks of a thread that is alive, but asleep until `work` ends.
fn with_sleeping_owner(work: impl FnOnce(Vec<Buffer>)) {
    let (send_blocks, blocks) = mpsc::channel();
    let (alarm, sleep) = mpsc::channel::<()>();
    let owner = thread::spawn(move || {
        send_blocks.send(small_and_medium_blocks()).unwrap();
        sleep.recv().unwrap();
        assert_heap_works();
    });
    work(blocks.recv().unwrap());
    alarm.send(()).unwrap();
    owner.join().unwrap();
}

#[track_caller]
fn assert_freed_blocks_are_reused() {
    let _again = fill(LIVE, 2 * KIB);
    let stats = HEAP.stats();
    assert!(stats.peak_committed < LIVE * 3 / 2, "{stats:?}");
}

#[test]
fn a_thread_is_warm_once_it_is_warmed_or_allocates() {
    on_a_thread(|| {
        assert!(!HEAP.is_thread_warm());
        HEAP.warm_thread().unwrap();
        HEAP.warm_thread().unwrap();
        assert!(HEAP.is_thread_warm());
    });
    on_a_thread(|| {
        assert!(!HEAP.is_thread_warm());
        drop(Buffer::untouched(8));
        assert!(HEAP.is_thread_warm());
    });
}

#[test]
fn blocks_freed_after_their_thread_ended_are_reused() {
    isolated(|| {
        drop(on_a_thread(small_and_medium_blocks));
        assert_freed_blocks_are_reused();
    });
}

#[test]
#[ignore = "needs several seconds"]
fn resident_size_follows_the_live_set_of_a_thread_that_ended() {
    isolated(|| {
        let baseline = Baseline::now();
        let mut buffers = on_a_thread(small_and_medium_blocks);
        buffers.truncate(LIVE / 3 / 512);
        HEAP.trim();
        baseline.assert_growth_below(LIVE / 3 + SLACK);
        assert!(buffers.iter().all(|buffer| buffer.holds(1)));
        drop(buffers);
        baseline.assert_falls_by_itself_below(SLACK);
    });
}

#[test]
fn blocks_freed_by_a_thread_that_never_allocates_are_reused_and_returned() {
    isolated(|| {
        let baseline = Baseline::now();
        let buffers = small_and_medium_blocks();
        let (done, freed) = mpsc::channel();
        let (_keep_alive, sleep) = mpsc::channel::<()>();
        thread::spawn(move || {
            buffers.into_iter().for_each(Buffer::free_by_address);
            done.send(()).unwrap();
            sleep.recv().ok();
        });
        freed.recv().unwrap();
        assert_freed_blocks_are_reused();
        HEAP.trim();
        baseline.assert_growth_below(Heap::THREAD_CACHE_LIMIT + SLACK);
    });
}

#[test]
fn blocks_of_a_sleeping_thread_are_reused() {
    isolated(|| {
        with_sleeping_owner(|buffers| {
            drop(buffers);
            assert_freed_blocks_are_reused();
        });
    });
}

#[test]
fn blocks_of_a_sleeping_thread_are_returned_by_trim() {
    isolated(|| {
        let baseline = Baseline::now();
        with_sleeping_owner(|mut buffers| {
            Rng::for_test(4).shuffle(&mut buffers);
            drop(buffers);
            HEAP.trim();
            baseline.assert_growth_below(Heap::THREAD_CACHE_LIMIT + SLACK);
        });
    });
}

#[test]
#[ignore = "needs several seconds"]
fn blocks_of_a_sleeping_thread_go_back_by_themselves() {
    isolated(|| {
        let baseline = Baseline::now();
        with_sleeping_owner(|buffers| {
            drop(buffers);
            baseline.assert_falls_by_itself_below(Heap::THREAD_CACHE_LIMIT + SLACK);
        });
    });
}

#[test]
fn caches_stay_bounded_between_a_producer_and_a_consumer() {
    isolated(|| {
        let (sender, receiver) = mpsc::sync_channel::<Vec<Buffer>>(2);
        let producer = thread::spawn(move || {
            let mut rng = Rng::for_test(5);
            // About 1 MiB a batch, 1.5 GiB in all.
            for _ in 0..1500 {
                let batch = (0..128).map(|_| Buffer::untouched(rng.log_uniform(16..=65_535)));
                sender.send(batch.collect()).unwrap();
            }
        });
        HEAP.warm_thread().unwrap();
        for batch in receiver {
            drop(batch);
            let stats = HEAP.stats();
            assert!(
                stats.thread_cached <= 2 * Heap::THREAD_CACHE_LIMIT,
                "{stats:?}"
            );
        }
        producer.join().unwrap();
        let stats = HEAP.stats();
        assert!(stats.peak_committed < 48 * MIB, "{stats:?}");
    });
}

#[test]
fn one_threads_cache_stays_bounded_across_all_sizes() {
    isolated(|| {
        let sizes = (1..=64).flat_map(|n| [n * 16, n * KIB]);
        for size in sizes.collect::<Vec<_>>().repeat(3) {
            let count = (2 * MIB / size).min(4000);
            drop(Vec::from_iter((0..count).map(|_| Buffer::untouched(size))));
            let stats = HEAP.stats();
            assert!(stats.thread_cached <= Heap::THREAD_CACHE_LIMIT, "{stats:?}");
        }
    });
}

const SHARING_SIZES: [usize; 4] = [16, 24, 48, 80];

/// Allocates and frees a few blocks for a second. Returns the cache lines of each later frame.
fn settled_cache_lines(others: &Barrier) -> Vec<BTreeSet<usize>> {
    let frame = || {
        let mut lines = BTreeSet::new();
        for size in SHARING_SIZES.repeat(300) {
            for buffer in [(); 4].map(|()| Buffer::untouched(size)) {
                lines.extend([buffer.address() / 64, (buffer.address() + size - 1) / 64]);
            }
        }
        thread::sleep(Duration::from_millis(20));
        // This also keeps a thread from ending, and leaving its blocks to the other.
        others.wait();
        lines
    };
    (0..50).for_each(|_| drop(frame()));
    (0..60).map(|_| frame()).collect()
}

/// Deals neighbouring blocks in turn to two threads, which free them and then work on their own.
fn assert_cache_lines_come_apart(dealer_takes_part: bool) {
    let sizes = SHARING_SIZES.repeat(16).into_iter();
    let pairs = sizes.map(|size| (Buffer::untouched(size), Buffer::untouched(size)));
    let (even, odd): (Vec<_>, Vec<_>) = pairs.unzip();
    let others = Barrier::new(2);
    let work = |dealt: Vec<Buffer>| {
        HEAP.warm_thread().unwrap();
        drop(dealt);
        settled_cache_lines(&others)
    };
    let (first, second) = thread::scope(|scope| {
        let second = scope.spawn(|| work(odd));
        let first = match dealer_takes_part {
            true => work(even),
            false => on_a_thread(|| work(even)),
        };
        (first, second.join().unwrap())
    });
    // When a page changes hands both threads may use it for a moment, but that must not last.
    let frames = 0..first.len();
    let shared: Vec<_> = frames
        .filter(|&n| !first[n].is_disjoint(&second[n]))
        .collect();
    println!("lines are shared in frames {shared:?}");
    assert!(shared.len() < first.len() / 2);
}

#[test]
fn two_receivers_of_neighbouring_blocks_stop_sharing_cache_lines() {
    isolated(|| assert_cache_lines_come_apart(false));
}

#[test]
fn a_giver_and_a_receiver_stop_sharing_cache_lines() {
    isolated(|| assert_cache_lines_come_apart(true));
}
