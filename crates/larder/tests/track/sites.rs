//! Call sites: their stacks, figures, estimates and ranking.

use std::hint::black_box;

use larder::track::{self, Category, Level, Rank};

use crate::support::*;

/// Allocates and frees a block, `calls` calls down.
#[inline(never)]
pub fn deep(calls: usize, size: usize) {
    match calls {
        0 => drop(Block::new(size)),
        _ => deep(calls - 1, size),
    }
    black_box(calls);
}

#[inline(always)]
fn inlined_helper() -> (Block, u32) {
    (Block::new(100), line!())
}

#[inline(never)]
fn load_level() -> ((Block, u32), u32) {
    (inlined_helper(), line!())
}

#[test]
fn a_stack_names_functions_files_lines_and_inlined_calls() {
    at(Level::Full, || {
        let category = Category::named("Named");
        let ((_block, inner), outer) = category.run(load_level);
        let text = sites_of(category)[0].stack.to_string();
        let position = |function: &str, line: u32| {
            // A build without debug information has only the names of real calls.
            let place = format!("sites.rs:{line}");
            let is_there = |call: &str| call.contains(&place) || !cfg!(debug_assertions);
            text.lines()
                .position(|call| call.contains(function) && is_there(call))
        };
        let caller = position("track::sites::load_level", outer).expect(&text);
        if cfg!(debug_assertions) {
            let helper = position("track::sites::inlined_helper", inner);
            assert_eq!(helper, Some(caller - 1), "{text}");
        }
        assert!(!text.contains("hooks"), "{text}");
    });
}

#[test]
fn a_stack_is_as_deep_as_was_asked() {
    at(Level::Full, || {
        for depth in [12, 30, 64] {
            track::set_stack_depth(depth).unwrap();
            let category = Category::named(&format!("Depth {depth}"));
            category.run(|| deep(100, 16));
            let text = sites_of(category)[0].stack.to_string();
            let calls = text.lines().filter(|call| call.contains("track::s"));
            assert!((depth..100).contains(&calls.count()), "{text}");
        }
    });
}

#[test]
fn sites_are_ranked_by_what_they_hold_or_ever_allocated() {
    at(Level::Full, || {
        let [big, many, bulky, busy] = ["Big", "Many", "Bulky", "Busy"].map(Category::named);
        let _big = Block::of(big, 5_000_000);
        let _many = Vec::from_iter((0..1000).map(|_| Block::of(many, 10)));
        (0..10).for_each(|_| drop(Block::of(bulky, 1_000_000)));
        (0..3000).for_each(|_| drop(Block::of(busy, 10)));
        let top = |rank| track::top_sites(rank, 1).pop().unwrap();
        let site = top(Rank::LiveBytes);
        assert_eq!((site.category, site.live_bytes), (big, 5_000_000));
        let site = top(Rank::LiveBlocks);
        assert_eq!((site.category, site.live_blocks), (many, 1000));
        let site = top(Rank::AllocatedBytes);
        assert_eq!((site.category, site.allocated_bytes), (bulky, 10_000_000));
        let site = top(Rank::Allocations);
        assert_eq!((site.category, site.allocations), (busy, 3000));

        let holding = track::top_sites(Rank::LiveBytes, usize::MAX);
        assert!(holding.is_sorted_by(|a, b| a.live_bytes >= b.live_bytes));
        assert!(holding.iter().all(|site| site.category != busy));
        assert!(track::top_sites(Rank::LiveBytes, 0).is_empty());
    });
}

#[test]
fn a_site_knows_its_peak_and_where_and_when_its_blocks_were_freed() {
    at(Level::Full, || {
        let category = Category::named("Particles");
        let mut blocks = Vec::from_iter((0..10).map(|_| Block::of(category, 40)));
        blocks.truncate(7);
        on_a_thread(|| blocks.truncate(5));
        track::frame();
        blocks.truncate(1);
        let [site] = sites_of(category).try_into().unwrap();
        assert_eq!((site.peak_blocks, site.live_blocks), (10, 1));
        assert_eq!((site.freed_in_frame, site.freed_on_thread), (5, 7));

        (1..=6).for_each(|step| blocks[0].resize(40 << step));
        assert_eq!(site_sum(category, |site| site.reallocs), 6);
        assert_eq!(site_sum(category, |site| site.live_bytes), 40 << 6);
    });
}

#[test]
fn sampled_estimates_are_close_for_interleaved_sizes_and_return_to_zero() {
    at(Level::Sampled, || {
        track::set_sample_interval(2 * KIB).unwrap();
        // Each gets 3,000 samples or more, so a tenth is over five standard deviations.
        let kinds = [(32, 80), (500, 5), (4000, 2), (30_000, 1)]
            .map(|(size, each)| (Category::named(&format!("{size} bytes")), size, each));
        let mut kept = Vec::new();
        on_a_thread(|| {
            for _ in 0..2500 {
                for (category, size, each) in kinds {
                    kept.extend((0..each).map(|_| Block::of(category, size)));
                }
            }
        });
        for (category, size, each) in kinds {
            let estimate = site_sum(category, |site| site.live_bytes) as f64;
            let ratio = estimate / (2500 * each * size) as f64;
            assert!((0.9..1.1).contains(&ratio), "{category:?}: {ratio}");
            assert_eq!(live(category).0, 2500 * each as u64);
        }
        drop(kept);
        kinds
            .map(|(category, ..)| category)
            .into_iter()
            .for_each(assert_holds_nothing);
    });
}

#[test]
fn many_short_threads_do_not_bias_the_estimate() {
    at(Level::Sampled, || {
        let category = Category::named("Jobs");
        for _ in 0..1500 {
            on_a_thread(|| (0..16).for_each(|_| drop(Block::of(category, KIB))));
        }
        // 750 samples: a fifth is over five standard deviations.
        let ratio = site_sum(category, |site| site.allocations) as f64 / (1500.0 * 16.0);
        assert!((0.8..1.2).contains(&ratio), "{ratio}");
    });
}
