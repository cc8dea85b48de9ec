//! The figures of categories: live, running totals and peaks.

use larder::track::{self, Category, Level, PEAK_PRECISION};

use crate::support::*;

#[test]
fn figures_are_exact_for_blocks_of_every_size() {
    at_each(COUNTING_LEVELS, |level| {
        let category = Category::named("Meshes");
        let blocks = SIZES.map(|size| Block::of(category, size));
        let (count, bytes) = (SIZES.len() as u64, blocks.iter().map(Block::usable).sum());
        assert_eq!(live(category), (count, bytes));
        let requested = SIZES.iter().sum::<usize>() as u64;
        let expected = if level == Level::Full { requested } else { 0 };
        assert_eq!(category.stats().requested_bytes, expected);

        drop(blocks);
        assert_holds_nothing(category);
        let usage = category.stats();
        assert_eq!((usage.allocations, usage.frees), (count, count));
        assert_eq!((usage.allocated_bytes, usage.freed_bytes), (bytes, bytes));
        assert_eq!(usage.peak_bytes, bytes);
    });
}

#[test]
fn nothing_is_counted_while_tracking_is_off() {
    at(Level::Off, || {
        let _blocks = SIZES.map(|size| Block::of(Category::named("Meshes"), size));
        assert_eq!(track::totals().usage, track::Usage::default());
        assert!(track::top_sites(track::Rank::Allocations, 5).is_empty());
    });
}

#[test]
fn a_category_can_claim_the_blocks_that_are_resized_under_it() {
    at_each(COUNTING_LEVELS, |_| {
        let [setup, other, nested] = ["Setup", "Other", "System/Commands"].map(Category::named);
        Category::named("System").claim_resized_blocks();
        let mut log = setup.run(|| Vec::<u8>::with_capacity(64));
        other.run(|| log.reserve_exact(128));
        assert_eq!([setup, other].map(live), [(1, 128), (0, 0)]);
        nested.run(|| log.reserve_exact(256));
        assert_eq!([setup, nested].map(live), [(0, 0), (1, 256)]);
        drop(log);
        assert_holds_nothing(nested);
    });
}

#[test]
fn a_reallocation_is_one_free_and_one_allocation() {
    at_each(COUNTING_LEVELS, |_| {
        let category = Category::named("Text");
        for (from, to) in SIZES.iter().flat_map(|&from| SIZES.map(|to| (from, to))) {
            let mut block = Block::of(category, from);
            let (before, usable) = (category.stats(), block.usable());
            block.resize(to);
            let after = category.stats();
            assert_eq!(live(category), (1, block.usable()), "{from} to {to}");
            assert_eq!(after.allocations, before.allocations + 1);
            assert_eq!(after.freed_bytes, before.freed_bytes + usable);
        }
        assert_holds_nothing(category);
    });
}

#[test]
fn the_totals_are_the_sum_of_the_categories() {
    at_each(COUNTING_LEVELS, |_| {
        let _blocks = ["A", "B", "C"].map(|name| Block::of(Category::named(name), 1000));
        let (categories, totals) = (track::categories(), track::totals());
        let sum = |figure: fn(track::Usage) -> u64| -> u64 {
            categories.iter().map(|each| figure(each.stats())).sum()
        };
        assert!(totals.usage.live_bytes >= 3000);
        assert_eq!(totals.usage.live_bytes, sum(|usage| usage.live_bytes));
        assert_eq!(totals.usage.allocations, sum(|usage| usage.allocations));
        let requested = sum(|usage| usage.requested_bytes);
        assert_eq!(totals.usage.requested_bytes, requested);
        assert_eq!((totals.untracked, totals.faults), (0, 0));
    });
}

#[test]
fn a_peak_that_nobody_saw_is_known_to_the_stated_precision() {
    at_each(COUNTING_LEVELS, |level| {
        let (category, mut blocks) = (Category::named("Burst"), Vec::with_capacity(5001));
        let before = track::totals().usage.live_bytes;
        blocks.extend((0..5001).map(|_| Block::of(category, 256)));
        blocks.clear();
        let is_exact = level == Level::Full;
        let error = if is_exact { 0 } else { PEAK_PRECISION as u64 };
        assert!(category.stats().peak_bytes.abs_diff(5001 * 256) <= error);
        let overall = track::totals().usage.peak_bytes;
        assert!(overall.abs_diff(before + 5001 * 256) <= 2 * error);
    });
}

#[test]
fn reading_the_figures_while_others_churn_does_not_raise_a_peak() {
    at(Level::Categories, || {
        let category = Category::named("Churn");
        let churn = |_| drop(Block::of(category, 16 * KIB));
        beside(3, churn, || {
            while category.stats().frees < 3_000_000 {
                track::frame();
                track::totals();
            }
        });
        let most = 3 * (16 * KIB + PEAK_PRECISION) as u64;
        let (peak, overall) = (category.stats().peak_bytes, track::totals().usage);
        assert!(peak <= most, "{peak}");
        let others = Category::NONE.stats().allocated_bytes;
        assert!(overall.peak_bytes <= most + others, "{overall:?}");
    });
}

#[test]
fn threads_that_register_a_name_at_once_get_one_category() {
    at(Level::Categories, || {
        let register = || (0..100).map(|n| Category::named(&format!("Name {n}")));
        let threads = [(); 4].map(|()| std::thread::spawn(move || Vec::from_iter(register())));
        for thread in threads {
            assert_eq!(thread.join().unwrap(), track::categories()[2..]);
        }
        assert_eq!(track::categories()[2 + 42].name(), "Name 42");
    });
}

#[test]
fn too_many_categories_land_in_a_visible_overflow() {
    at(Level::Categories, || {
        let named = |number| Category::named(&format!("Name {number}"));
        let all = Vec::from_iter((0..Category::LIMIT + 7).map(named));
        let last = all[Category::LIMIT - 1..].iter();
        let blocks = Vec::from_iter(last.map(|&it| Block::of(it, 64)));
        assert_eq!(live(named(Category::LIMIT - 1)), (1, 64));
        assert_eq!(named(Category::LIMIT), Category::OVERFLOW);
        assert_eq!(live(Category::OVERFLOW), (7, 7 * 64));
        assert!(track::categories().contains(&Category::OVERFLOW));
        drop(blocks);
        assert_holds_nothing(named(Category::LIMIT - 1));
        assert_holds_nothing(Category::OVERFLOW);
    });
}

#[test]
fn a_name_is_kept_whole_or_overflows() {
    at(Level::Off, || {
        let longest = "n".repeat(Category::MAX_NAME_LEN);
        for name in ["", "Größe\n<b>", &longest] {
            assert_eq!(Category::named(name).name(), name);
        }
        assert_eq!(Category::named(&(longest + "n")), Category::OVERFLOW);
    });
}

#[test]
fn a_block_that_has_shrunk_adds_only_its_new_size_to_a_later_peak() {
    at_each(COUNTING_LEVELS, |_| {
        let category = Category::named("Shrunk");
        let mut shrunk = Block::of(category, 40 * MIB);
        shrunk.resize(16);
        on_a_thread(|| drop(Block::of(category, 30 * MIB)));
        assert_eq!(category.stats().peak_bytes, 40 * MIB as u64);
    });
}
