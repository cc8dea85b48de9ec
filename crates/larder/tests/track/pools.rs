//! Pools that other allocators publish.

use larder::lock::SystemLock;
use larder::range::{HostMemory, RangeAllocator, SharedRanges};
use larder::track::BlockState::{Free, Pinned, Purgeable, Used};
use larder::track::{self, Category, Level, Pool, PoolStats};

use crate::support::*;

fn stats(used: u64) -> PoolStats {
    let mut stats = PoolStats::default();
    (stats.capacity, stats.used) = (2 * used, used);
    stats
}

#[test]
fn a_pool_shows_what_was_last_published_until_it_is_dropped() {
    at_each(LEVELS, |_| {
        let (first, second) = (Pool::new("Zone"), Pool::new("Zone"));
        second.publish(&stats(1));
        second.publish(&stats(2));
        second.publish_map([(0..9, Pinned)]);
        second.publish_map([(0..4, Used), (4..4, Free), (4..6, Used), (6..9, Purgeable)]);
        drop(first);
        let _third = Pool::new("Later");
        let [zone, later] = track::pools().try_into().unwrap();
        drop(second);
        assert_eq!((zone.name(), zone.stats()), ("Zone", stats(2)));
        assert_eq!(zone.map(), [(0..6, Used), (6..9, Purgeable)]);
        assert_eq!((later.name(), later.map()), ("Later", &[][..]));
        assert_eq!(track::pools(), [later]);
    });
}

#[test]
fn a_pool_outlasts_the_start_of_tracking() {
    at(Level::Off, || {
        let pool = Pool::new("Early");
        pool.publish_map([(0..8, Used)]);
        set_level(Level::Full);
        pool.publish_map([(0..8, Free)]);
        drop(pool);
        assert_eq!((track::pools().len(), track::totals().faults), (0, 0));
    });
}

#[test]
fn a_long_map_is_coarsened_and_still_covers_the_pool() {
    at(Level::Categories, || {
        let pool = Pool::new("Stripes");
        for runs in [Pool::MAX_RUNS as u64, Pool::MAX_RUNS as u64 + 1, 100_001] {
            pool.publish_map((0..runs).map(|n| (n..n + 1, [Used, Free][n as usize % 2])));
            let pools = track::pools();
            let map = pools[0].map();
            assert!((Pool::MAX_RUNS / 2..=Pool::MAX_RUNS).contains(&map.len()));
            assert_eq!((map[0].0.start, map[map.len() - 1].0.end), (0, runs));
            assert!(map.is_sorted_by(|a, b| a.0.end == b.0.start));
        }
        // A gap, a short block and a longer hole, over and over.
        let stripe = |n: u64| {
            [
                (10 * n + 1..10 * n + 4, Used),
                (10 * n + 4..10 * n + 10, Free),
            ]
        };
        pool.publish_map((0..50_000).flat_map(stripe));
        let pools = track::pools();
        let bytes = |state| -> u64 {
            let runs = pools[0].map().iter().filter(|run| run.1 == state);
            runs.map(|run| run.0.end - run.0.start).sum()
        };
        assert_eq!([Used, Free].map(bytes), [150_000, 300_000]);
    });
}

#[test]
fn a_pool_past_the_limit_is_counted_as_untracked_and_a_long_name_is_cut() {
    at(Level::Categories, || {
        let pools = Vec::from_iter((0..=Pool::LIMIT).map(|_| Pool::new(&"€".repeat(100))));
        pools[Pool::LIMIT].publish(&stats(1));
        let shown = track::pools();
        assert_eq!((shown.len(), track::totals().untracked), (Pool::LIMIT, 1));
        assert!(shown.iter().all(|pool| pool.stats().used == 0));
        assert_eq!(shown[0].name(), "€".repeat(Category::MAX_NAME_LEN / 3));
    });
}

#[test]
fn a_reader_never_sees_half_a_publication() {
    at(Level::Full, || {
        let pool = Pool::new("Shared");
        let publish = |number: usize| pool.publish(&stats(number as u64 + 1));
        beside(2, publish, || {
            for _ in 0..100 {
                let seen = track::pools()[0].stats();
                assert_eq!(seen, stats(seen.used));
            }
        });
    });
}

#[test]
fn shared_ranges_appear_with_their_chunks_end_to_end() {
    at(Level::Full, || {
        let ranges = RangeAllocator::new(HostMemory::new(1024)).unwrap();
        let ranges = SharedRanges::<_, SystemLock>::new(ranges);
        ranges.try_alloc(1000, 1).unwrap();
        let (fixed, _) = ranges.try_alloc(256, 1).unwrap();
        ranges.lock().set_movable(fixed, false).unwrap();
        let pool = Pool::new("Meshes");
        pool.watch(&ranges);
        let [shown] = track::pools().try_into().unwrap();
        assert_eq!((shown.stats().capacity, shown.stats().used), (2048, 1264));
        let map = [
            (0..1008, Used),
            (1008..1024, Free),
            (1024..1280, Pinned),
            (1280..2048, Free),
        ];
        assert_eq!((shown.name(), shown.map()), ("Meshes", &map[..]));
    });
}
