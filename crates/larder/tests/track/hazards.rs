//! The ways in which trackers are known to go wrong. Two stacks with one hash cannot be made from
//! outside, so that case is tested beside the table of sites.

use std::panic;
use std::sync::Mutex;

use larder::track::{self, BlockState, Category, Level, Pool, Rank};
use larder_testkit::{Library, Rng};

use crate::sites::deep;
use crate::support::*;

#[test]
fn the_trackers_own_allocations_do_not_recurse_and_are_in_no_figure() {
    at_each([Level::Full], |_| {
        let mut blocks = Vec::with_capacity(50_000);
        let before = track::totals();
        blocks.extend((0..50_000).map(|_| Block::new(16)));
        (0..12).for_each(|calls| deep(calls, 16));
        let committed = HEAP.stats().committed;
        let pool = Pool::new("Pool");
        pool.publish_map([(0..8, BlockState::Used)]);
        Category::named("New");
        let sites = track::top_sites(Rank::Allocations, 100);
        std::fmt::write(&mut Discard, format_args!("{}", sites[0].stack)).unwrap();
        drop((sites, pool));
        let after = track::totals();
        assert_eq!(after.usage.allocations - before.usage.allocations, 50_012);
        assert_eq!(after.usage.frees - before.usage.frees, 12);
        assert_eq!(HEAP.stats().committed, committed);
        assert!(after.tracker_bytes > before.tracker_bytes + 50_000 * 16);
    });
}

struct Discard;

impl std::fmt::Write for Discard {
    fn write_str(&mut self, _: &str) -> std::fmt::Result {
        Ok(())
    }
}

#[test]
fn capturing_stacks_while_other_threads_load_libraries_or_panic_does_not_deadlock() {
    at(Level::Full, || {
        panic::set_hook(Box::new(|_| {
            drop(std::backtrace::Backtrace::force_capture())
        }));
        let disturb = |number| match number {
            0 => assert!(panic::catch_unwind(|| panic!("{number}")).is_err()),
            _ if cfg!(windows) => Library::load("version.dll").close(),
            _ => Library::load("libresolv.so.2").close(),
        };
        let category = Category::named("Busy");
        let allocate = || (0..50_000).for_each(|round| deep(round % 8, 64));
        beside(2, disturb, || category.run(allocate));
        drop(panic::take_hook());
        assert_eq!(site_sum(category, |site| site.allocations), 50_000);
    });
}

#[test]
fn an_address_is_not_reused_before_its_free_is_recorded_even_in_realloc() {
    at(Level::Full, || {
        let category = Category::named("Moving");
        // Large blocks skip the threads' caches, so an address goes straight to another thread.
        let wander = |_| {
            let mut block = Block::of(category, 300_000);
            for size in [64, 600_000, 1_000_000, 100, 300_000] {
                block.resize(size);
            }
        };
        beside(4, wander, || (0..3000).for_each(wander));
        assert_eq!(track::totals().faults, 0);
        assert_holds_nothing(category);
        let recorded = site_sum(category, |site| site.allocations);
        assert_eq!(recorded, category.stats().allocations);
    });
}

#[test]
fn switching_with_live_blocks_leaves_no_negative_figures_or_phantom_bytes() {
    at_each(LEVELS, |first| {
        let category = Category::named("Switched");
        let mut made_at = first;
        for level in LEVELS
            .into_iter()
            .flat_map(|from| LEVELS.map(|to| [from, to]))
            .flatten()
        {
            let blocks = SIZES.map(|size| Block::of(category, size));
            let mut resized = SIZES.map(|size| Block::of(category, size));
            let counted = |level| {
                if level == Level::Off {
                    0
                } else {
                    SIZES.len() as u64
                }
            };
            set_level(level);
            assert_eq!(live(category).0, 2 * counted(made_at));
            drop(blocks);
            category.run(|| resized.iter_mut().for_each(|block| block.resize(500)));
            assert_eq!(live(category), (counted(level), counted(level) * 512));
            drop(resized);
            assert_holds_nothing(category);
            made_at = level;
        }
        assert_eq!(track::totals().faults, 0);
    });
}

#[test]
fn switching_while_other_threads_allocate_leaves_no_negative_figures_or_phantom_bytes() {
    at_each([Level::Off; 8], |_| {
        let category = Category::named("Racing");
        let shared = Mutex::new((Rng::for_test(31), [const { None }; 64]));
        let exchange = |_| {
            let size = shared.lock().unwrap().0.log_uniform(1..=MIB);
            let new = Block::of(category, size);
            let old: Option<Block> = shared.lock().unwrap().1[size % 64].replace(new);
            if let Some(mut old) = old.filter(|_| size % 3 == 0) {
                category.run(|| old.resize(size));
            }
        };
        beside(3, exchange, || {
            for round in 0..300 {
                (0..10).for_each(exchange);
                set_level(LEVELS[(round + round / 4) % 4]);
                let usage = category.stats();
                assert!(usage.frees <= usage.allocations);
                assert!(usage.freed_bytes <= usage.allocated_bytes);
            }
        });
        drop(shared);
        assert_holds_nothing(category);
        assert_eq!(track::totals().faults, 0);
        HEAP.check().unwrap();
    });
}

#[test]
fn a_block_resized_or_freed_under_another_category_or_thread_stays_with_its_own() {
    at_each(COUNTING_LEVELS, |_| {
        let [owner, other] = ["Owner", "Other"].map(Category::named);
        for size in SIZES {
            let mut block = Block::of(owner, size);
            other.run(|| block.resize(size + 1000));
            on_a_thread(|| other.run(|| block.resize(size / 2)));
            assert_eq!(live(owner), (1, block.usable()));
            on_a_thread(|| other.run(|| drop(block)));
            assert_holds_nothing(owner);
        }
        assert_eq!(other.stats(), track::Usage::default());
    });
}

#[test]
fn hours_of_play_leave_the_trackers_memory_bounded() {
    at(Level::Full, || {
        const FRAMES_PER_HOUR: usize = 60 * 60 * 60;
        let (pool, mut kept) = (Pool::new("Level"), [const { None }; 500]);
        let [first, second] = [(); 2].map(|()| {
            for frame in 0..FRAMES_PER_HOUR {
                kept[frame % 500].replace(Block::new(16 + frame % 2000));
                if frame % 100 == 0 {
                    pool.publish_map([(0..frame as u64, BlockState::Used)]);
                    track::mark("checkpoint");
                }
                track::frame();
            }
            track::totals().tracker_bytes
        });
        assert!(second < first + MIB as u64, "{first}, then {second}");
        assert!(second < 16 * MIB as u64, "{second}");
    });
}
