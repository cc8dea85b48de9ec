//! Nested categories, thousands of them, and charges.

use std::sync::Mutex;

use larder::frame::FrameArenas;
use larder::track::{self, Category, Charge, Level, Pool, PoolStats};
use larder::{Arena, Heap};
use larder_testkit::Rng;

use crate::support::*;

const EVERY_LEVEL: [Level; 4] = [Level::Categories, Level::Sampled, Level::Full, Level::Guard];

fn assets(count: usize) -> Vec<Category> {
    Vec::from_iter((0..count).map(|it| Category::named(&format!("Assets/{}/{it}", it % 7))))
}

fn bytes(name: &str) -> (u64, u64) {
    let usage = Category::named(name).stats();
    (usage.live_bytes, usage.peak_bytes)
}

static CROSSED: Mutex<Vec<&str>> = Mutex::new(Vec::new());

fn collect_crossings() {
    CROSSED.lock().unwrap().reserve(16);
    track::set_budget_handler(Some(|it| CROSSED.lock().unwrap().push(it.category.name())));
}

#[test]
fn a_name_registers_each_level_that_it_lies_in() {
    at(Level::Off, || {
        let sky = Category::named("Render/Textures/Sky");
        let names =
            Vec::from_iter(std::iter::successors(Some(sky), |it| it.parent()).map(Category::name));
        assert_eq!(names, ["Render/Textures/Sky", "Render/Textures", "Render"]);
        let parent = |name| Category::named(name).parent().map(Category::name);
        assert_eq!(["/", "/usr", "Renderer"].map(parent), [None; 3]);
        assert_eq!(
            ["/usr/a", "a/", "a//b"].map(parent),
            ["/usr", "a", "a/"].map(Some)
        );
    });
}

#[test]
fn a_parents_peak_is_what_was_live_at_once() {
    at_each(EVERY_LEVEL, |_| {
        let [render, textures, meshes] =
            ["Render", "Render/Textures", "Render/Meshes"].map(Category::named);
        let mib = MIB as u64;
        let _own = Block::of(render, MIB);
        drop(Block::of(textures, 8 * MIB));
        let _kept = Block::of(meshes, 2 * MIB);
        on_a_thread(|| drop(Block::of(textures, 7 * MIB)));
        assert_eq!(bytes("Render"), (3 * mib, 10 * mib));
        assert_eq!(bytes("Render/Textures"), (0, 8 * mib));
        assert_eq!(
            (render.stats().allocations, render.own_stats().allocations),
            (4, 1)
        );
        assert_eq!(render.own_stats().live_bytes, mib);
    });
}

#[test]
fn a_budget_covers_nested_categories_and_charges() {
    at_each(COUNTING_LEVELS, |_| {
        collect_crossings();
        let (all, parent) = (assets(2000), Category::named("Assets"));
        parent.set_budget(Some(2000 * 64));
        let mut blocks = Vec::from_iter(all.iter().map(|&it| Block::of(it, 64)));
        track::frame();
        assert!(CROSSED.lock().unwrap().is_empty());
        blocks.push(Block::of(all[1000], 16));
        track::frame();
        assert_eq!(*CROSSED.lock().unwrap(), ["Assets"]);

        all[300].set_budget(Some(63));
        track::frame();
        let mut charge = Charge::new(all[1999], None);
        all[1999].parent().unwrap().set_budget(Some(MIB));
        charge.set(MIB as u64);
        assert_eq!(
            *CROSSED.lock().unwrap(),
            ["Assets", "Assets/6/300", "Assets/4"]
        );
    });
}

#[test]
fn late_categories_count_exactly_on_every_path_and_thread() {
    at_each(EVERY_LEVEL, |level| {
        let (all, mut rng) = (assets(1000), Rng::for_test(20));
        let size = |it: &Block, asked: usize| {
            if level == Level::Guard {
                asked as u64
            } else {
                it.usable()
            }
        };
        let (mut model, mut blocks) = (vec![(0, 0); all.len()], Vec::with_capacity(600));
        let steps = if level < Level::Full { 40_000 } else { 3000 };
        for step in 0..steps {
            // A few are busy enough for bins of their own, and the rest open and close in turn.
            let choices = [3, all.len()][rng.below(2)];
            let index = all.len() - 1 - rng.below(choices);
            let asked = match step % 1000 {
                0 => SIZES[step / 1000 % SIZES.len()].min(if level < Level::Full {
                    usize::MAX
                } else {
                    MIB
                }),
                _ => rng.log_uniform(1..=600),
            };
            let _scope = all[index].enter();
            if rng.below(600) > blocks.len() {
                let block = Block::new(asked);
                model[index] = (model[index].0 + 1, model[index].1 + size(&block, asked));
                blocks.push((size(&block, asked), index, block));
                continue;
            }
            let (was, home, mut block) = blocks.swap_remove(rng.below(blocks.len()));
            model[home].1 -= was;
            match rng.below(3) {
                0 => block.free_by_address(),
                1 => drop(block),
                _ => {
                    block.resize(asked);
                    model[home] = (model[home].0 + 1, model[home].1 + size(&block, asked));
                    blocks.push((size(&block, asked), home, block));
                }
            }
        }
        let seen = |it: &Category| (it.stats().allocations, it.stats().live_bytes);
        assert!(Vec::from_iter(all.iter().map(seen)) == model);
        track::frame();
        let before = track::last_frame().unwrap().live_bytes;
        assert_eq!(before, track::totals().usage.live_bytes);

        // Blocks keep their categories at another level, and on another thread.
        set_level(Level::Off);
        on_a_thread(|| blocks.clear());
        assert_holds_nothing(Category::named("Assets"));
        track::frame();
        assert_eq!(
            track::last_frame().unwrap().live_bytes,
            track::totals().usage.live_bytes
        );
        Heap::new().trim();
        Heap::new().check().unwrap();
        assert_eq!((track::totals().untracked, track::totals().faults), (0, 0));
    });
}

#[test]
fn idle_categories_add_nothing_to_a_peak_and_little_to_the_trackers_memory() {
    at(Level::Categories, || {
        let before = track::totals().tracker_bytes;
        let all = assets(16_000);
        for &asset in &all {
            // The last free is too small to be published by itself.
            drop([Block::of(asset, 64 * KIB), Block::of(asset, 512)]);
        }
        // Each row that is open holds back at most that.
        let (live, peak) = bytes("Assets");
        assert_eq!(live, 0);
        assert!((64 << 10..(65 << 10) + 512 * 512).contains(&peak), "{peak}");
        assert_eq!(Category::named("Assets").stats().allocations, 32_000);
        let growth = track::totals().tracker_bytes - before;
        assert!(growth < 16_000 * 700, "{growth}");
    });
}

#[test]
fn a_charge_moves_bytes_out_of_its_backing_and_leaves_the_totals_alone() {
    at_each(EVERY_LEVEL, |_| {
        let [zone, sounds, gpu] = ["Game/Zone", "Game/Sounds", "Game/GPU"].map(Category::named);
        let (mib, _memory) = (MIB as u64, Block::of(zone, 8 * MIB));
        let (pool, mut stats) = (Pool::new("Zone"), PoolStats::default());
        let before = track::totals().usage;
        pool.charge_to(sounds, Some(zone));
        for used in [5, 3] {
            stats.used = used * mib;
            pool.publish(&stats);
        }
        assert_eq!(
            [bytes("Game/Zone"), bytes("Game/Sounds")],
            [(5 * mib, 8 * mib), (3 * mib, 5 * mib)]
        );
        assert_eq!(bytes("Game"), (8 * mib, 8 * mib));

        let mut charge = Charge::new(gpu, None);
        for bytes in [64 * mib, u64::MAX, 16 * mib] {
            charge.set(bytes);
        }
        assert_eq!(bytes("Game"), (24 * mib, 72 * mib));
        assert_eq!(track::totals().usage, before);
        drop((pool, charge));
        assert_eq!(
            ["Game", "Game/Zone", "Game/Sounds"].map(|it| bytes(it).0),
            [8 * mib, 8 * mib, 0]
        );
    });
}

#[test]
fn frame_memory_counts_under_the_scopes_that_allocate_it() {
    at_each(COUNTING_LEVELS, |_| {
        let (mut arenas, mib) = (FrameArenas::new("Frame"), MIB as u64);
        let [early, late, audio] = ["Render/Early", "Render/Late", "Audio"].map(Category::named);
        for render in [late, early, late] {
            let frame = arenas.begin();
            let take = |size| _ = frame.try_alloc_layout(layout(size)).unwrap();
            for _ in 0..64 {
                render.run(|| take(128 * KIB));
                audio.run(|| take(16));
                take(32);
            }
            on_a_thread(|| render.run(|| take(8 * MIB)));
        }
        arenas.begin();
        assert_eq!(
            [bytes("Render"), bytes("Render/Early")],
            [(16 * mib, 16 * mib), (0, 16 * mib)]
        );
        assert_eq!(bytes("Audio"), (1024, 1024));
        let all = track::categories();
        let outermost = all.iter().filter(|it| it.parent().is_none());
        let sum: u64 = outermost.map(|it| it.stats().live_bytes).sum();
        assert_eq!(sum, track::totals().usage.live_bytes);
        drop(arenas);
        assert_eq!(["Render", "Arenas"].map(|it| bytes(it).0), [0, 0]);
    });
}
