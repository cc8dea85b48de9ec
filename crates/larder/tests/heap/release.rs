//! Freed memory serves other sizes and goes back to the OS.

use std::sync::Barrier;
use std::thread;

#[cfg(target_os = "linux")]
use larder::HugePages;
#[cfg(target_os = "linux")]
use larder_testkit::process::{huge_page_bytes, mapping_count};
use larder_testkit::process::{page_size, thread_count};
use larder_testkit::{Rng, isolated};

use crate::support::*;

/// 64 MiB in all of small, medium and large blocks, in a random order.
fn mixed_blocks() -> Vec<Buffer> {
    let sizes = [400, 20_000, 300_000, 4 * MIB];
    let mut buffers: Vec<_> = sizes.iter().flat_map(|&n| fill(16 * MIB, n)).collect();
    Rng::for_test(1).shuffle(&mut buffers);
    buffers
}

#[test]
fn memory_freed_in_one_size_serves_every_other() {
    isolated(|| {
        const LIVE: usize = 60 * MIB;
        let mut rng = Rng::for_test(2);
        for size in [256, 4 * MIB, 4 * KIB, 256 * KIB, 32 * KIB, LIVE, KIB] {
            let mut buffers = fill(LIVE, size);
            let stats = HEAP.stats();
            assert!(stats.committed < LIVE * 3 / 2, "at {size}: {stats:?}");
            rng.shuffle(&mut buffers);
        }
    });
}

#[test]
fn holes_between_live_blocks_are_filled_before_the_heap_grows() {
    isolated(|| {
        for size in [256, 8 * KIB, 256 * KIB] {
            let mut buffers = fill(32 * MIB, size);
            let full = HEAP.stats().committed;
            Rng::for_test(3).shuffle(&mut buffers);
            buffers.truncate(buffers.len() / 2);
            let _refill = fill(16 * MIB, size);
            let stats = HEAP.stats();
            assert!(stats.committed < full + 4 * MIB, "at {size}: {stats:?}");
        }
    });
}

#[test]
#[ignore = "needs several seconds"]
fn unused_memory_goes_back_by_itself_with_no_background_thread() {
    isolated(|| {
        let (baseline, threads) = (Baseline::now(), thread_count());
        // From here on the tiny loop never needs a slow path of its own.
        tiny_frame();
        drop((mixed_blocks(), Buffer::filled(60 * MIB, 1)));
        baseline.assert_falls_by_itself_below(SLACK);
        assert_eq!(thread_count(), threads);
        assert_heap_works();
    });
}

#[test]
fn a_threads_own_cache_goes_back_by_itself() {
    isolated(|| {
        tiny_frame();
        for size in (1..=64).map(|n| n * KIB) {
            drop(fill(256 * KIB, size));
        }
        let cached = || HEAP.stats().thread_cached;
        assert!(cached() > 256 * KIB, "nothing was cached: {}", cached());
        let frames = (0..200).take_while(|_| cached() > 64 * KIB);
        frames.for_each(|_| tiny_frame());
        assert!(cached() <= 64 * KIB, "{:?}", HEAP.stats());
    });
}

#[test]
fn trim_returns_memory_at_once_and_says_how_much() {
    isolated(|| {
        let baseline = Baseline::now();
        let mut buffers = mixed_blocks();
        assert!(baseline.growth() > 60 * MIB);
        buffers.clear();
        buffers.shrink_to_fit();
        let before = HEAP.stats();
        let released = HEAP.trim();
        let after = HEAP.stats();
        baseline.assert_growth_below(SLACK);
        assert_eq!(released, before.committed - after.committed);
        // A large page may be shared with the heap's own records.
        assert!(after.cached < page_size(), "{after:?}");
        assert_eq!(after.thread_cached, 0);
        assert_eq!(HEAP.trim(), 0);
        assert_heap_works();
    });
}

#[test]
fn when_two_threads_trim_at_once_memory_is_gone_when_either_returns() {
    isolated(|| {
        let baseline = Baseline::now();
        for _ in 0..5 {
            // Survivors cut the free memory into many spans, so a trim takes many calls.
            let pairs = (0..48).map(|_| (Buffer::filled(MIB, 1), Buffer::untouched(70 * KIB)));
            let (freed, _survivors): (Vec<_>, Vec<_>) = pairs.unzip();
            drop(freed);
            let start = Barrier::new(2);
            let trim = || {
                start.wait();
                HEAP.trim();
                baseline.assert_growth_below(SLACK + 48 * 80 * KIB);
            };
            thread::scope(|scope| [(); 2].map(|()| drop(scope.spawn(trim))));
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn releasing_scattered_spans_keeps_mappings_few_and_neighbours_whole() {
    isolated(|| {
        let size = (80 * KIB).max(5 * page_size());
        let (baseline, mappings) = (Baseline::now(), mapping_count());
        let pairs = (0..600).map(|_| (Buffer::filled(size, 1), Buffer::filled(size, 2)));
        let (freed, kept): (Vec<_>, Vec<_>) = pairs.unzip();
        drop(freed);
        HEAP.trim();
        baseline.assert_growth_below(600 * size * 5 / 4 + SLACK);
        let added = mapping_count() - mappings;
        assert!(added <= 20, "{added} new mappings");
        assert!(kept.iter().all(|buffer| buffer.holds(2)));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn no_huge_page_is_used_when_the_policy_says_never() {
    isolated(|| {
        HEAP.set_huge_pages(HugePages::Never);
        let before = huge_page_bytes();
        let held = (fill(24 * MIB, 4 * KIB), Buffer::filled(60 * MIB, 1));
        assert!(huge_page_bytes() <= before + 2 * MIB);
        drop(held);
    });
}
