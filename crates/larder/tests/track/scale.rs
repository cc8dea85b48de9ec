//! The recorder with several threads at one site, and with many blocks and sites.

use std::hint::black_box;
use std::sync::{Barrier, Mutex};
use std::thread;

use larder::track::{self, Category, Level};
use larder_testkit::Rng;

use crate::support::*;

/// Allocates at the same site for every caller: the frames that differ lie past the stack's depth.
#[inline(never)]
fn at_one_site(calls: usize, category: Category, size: usize) -> Block {
    let block = match calls {
        0 => Block::of(category, size),
        _ => at_one_site(calls - 1, category, size),
    };
    black_box(block)
}

#[test]
fn a_site_of_several_threads_has_exact_counts_and_an_exact_peak() {
    at_each([Level::Full, Level::Guard], |_| {
        let (category, barrier) = (Category::named("Shared"), Barrier::new(3));
        let handed_over = Mutex::new(Vec::with_capacity(300));
        let work = |number: usize| {
            let make = |size| at_one_site(40, category, size);
            (0..20_000).for_each(|round| drop(make(16 + round % 100)));
            let held = Vec::from_iter((0..100 * number).map(|_| make(50)));
            barrier.wait();
            drop(held);
            barrier.wait();
            (handed_over.lock().unwrap()).extend((0..100).map(|_| make(7)));
        };
        thread::scope(|scope| {
            for number in 1..=3 {
                scope.spawn(move || work(number));
            }
        });
        handed_over.lock().unwrap().truncate(10);
        let [site] = sites_of(category).try_into().unwrap();
        assert_eq!((site.allocations, site.peak_blocks), (60_900, 600));
        assert_eq!((site.live_blocks, site.live_bytes), (10, 70));
        assert_eq!(site.freed_on_thread, 60_600);
        assert_eq!(category.stats().requested_bytes, 70);
    });
}

#[test]
fn records_survive_while_their_neighbours_are_reclaimed_and_pages_change_size() {
    at(Level::Full, || {
        let (category, seeds) = (Category::named("Waves"), Mutex::new(Rng::for_test(17)));
        let wave = |_| {
            let size = seeds.lock().unwrap().log_uniform(16..=2000);
            let count = (2 * MIB / size).min(80_000);
            drop(Vec::from_iter(
                (0..count).map(|_| Block::of(category, size)),
            ));
        };
        beside(2, wave, || {
            for round in 0..12 {
                wave(round);
                HEAP.trim();
            }
        });
        assert_eq!((track::totals().faults, track::totals().untracked), (0, 0));
        assert_holds_nothing(category);
        let recorded = site_sum(category, |site| site.allocations);
        assert_eq!(recorded, category.stats().allocations);
    });
}

#[test]
#[ignore = "needs several seconds"]
fn the_tables_grow_by_small_steps_and_shrink_without_a_trim() {
    at_each([Level::Full, Level::Guard], |level| {
        let mut blocks = Vec::with_capacity(600_000);
        let mut before = track::totals().tracker_bytes;
        for _ in 0..600 {
            blocks.extend((0..1000).map(|_| Block::new(16)));
            let now = track::totals().tracker_bytes;
            assert!(now < before + 6 * MIB as u64, "{before}, then {now}");
            before = now;
        }
        if level == Level::Full {
            // The records of other blocks fit into the memory of these.
            blocks.clear();
            (0..600_000).for_each(|_| drop(Block::new(16)));
            blocks.extend((0..400_000).map(|_| Block::new(128)));
            let now = track::totals().tracker_bytes;
            assert!(now < before + 6 * MIB as u64, "{before}, then {now}");
        }
    });
}

/// Allocates under a stack that spells `path` in base four.
#[inline(never)]
fn along(path: usize, digits: u32) {
    #[inline(never)]
    fn step<const DIGIT: u8>(path: usize, digits: u32) {
        match digits {
            0 => drop(black_box(Block::new(16))),
            _ => STEPS[path % 4](path / 4, digits - 1),
        }
        black_box(DIGIT);
    }
    static STEPS: [fn(usize, u32); 4] = [step::<0>, step::<1>, step::<2>, step::<3>];
    step::<4>(path, digits);
}

#[test]
#[ignore = "needs several seconds"]
fn a_site_takes_under_200_bytes_beside_the_index() {
    at(Level::Full, || {
        let category = Category::named("Many");
        category.run(|| along(0, 8));
        let before = track::totals().tracker_bytes;
        category.run(|| (0..1 << 16).for_each(|path| along(path, 8)));
        let growth = track::totals().tracker_bytes - before;
        assert!(growth < (200 << 16) + 9 * MIB as u64, "{growth}");
        assert!(sites_of(category).len() >= 1 << 16);
    });
}
