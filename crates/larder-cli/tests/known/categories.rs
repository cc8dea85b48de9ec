//! An engine with a category for each of 16,000 assets, frame memory and memory on a GPU.

use std::alloc::Layout;
use std::env;
use std::ptr::NonNull;

use larder::frame::FrameArenas;
use larder::track::{self, Category, Charge, Level, Recording};
use larder::{Arena, Heap};
use larder_capture::{Budget, Capture, Rank, Report};
use larder_testkit::{Rng, this_test};

const ORDER: &str = "LARDER_TEST_ENGINE";
const LEVELS: [Level; 2] = [Level::Categories, Level::Full];
const MIB: u64 = 1 << 20;
const FRAMES: usize = 40;
const PER_LEVEL: usize = 8000;

fn asset_name(number: usize) -> String {
    format!("Assets/Level {}/{number}", number / PER_LEVEL)
}

fn allocate(size: usize) -> NonNull<u8> {
    Heap::new()
        .try_alloc(Layout::array::<u8>(size).unwrap())
        .unwrap()
}

fn free(block: NonNull<u8>) {
    // SAFETY: each block is freed once.
    unsafe { Heap::new().free(block) }
}

/// The second level replaces the first. In each frame two of its assets allocate.
fn play(sizes: &[usize], level: Level, path: &str) {
    track::set_level(level).unwrap();
    let recording = Recording::start(path).unwrap();
    let assets = Vec::from_iter((0..sizes.len()).map(|it| Category::named(&asset_name(it))));
    let load = |it: usize| assets[it].run(|| allocate(sizes[it]));
    Vec::from_iter((0..PER_LEVEL).map(load))
        .into_iter()
        .for_each(free);
    (PER_LEVEL..sizes.len()).for_each(|it| _ = load(it));
    let (mut arenas, mut gpu) = (
        FrameArenas::new("Frame"),
        Charge::new(Category::named("Render/Textures"), None),
    );
    gpu.set(100 * MIB);
    for _ in 0..FRAMES {
        let (frame, layout) = (arenas.begin(), Layout::new::<[u8; 16 << 20]>());
        Category::named("Render").run(|| frame.try_alloc_layout(layout).unwrap());
        for (asset, count) in [(15_000, 300), (9000, 20)] {
            assets[asset].run(|| (0..count).for_each(|_| free(allocate(16))));
        }
        track::frame();
    }
    recording.finish().unwrap();
}

#[test]
#[ignore = "needs several seconds"]
fn every_level_of_an_engines_categories_has_its_true_figures() {
    let mut rng = Rng::for_test(20);
    let sizes = Vec::from_iter((0..2 * PER_LEVEL).map(|_| 16 << rng.below(8)));
    if let Ok(order) = env::var(ORDER) {
        let (level, path) = order.split_once(' ').unwrap();
        return play(&sizes, level.parse().unwrap(), path);
    }
    let [first, second] =
        [0, PER_LEVEL].map(|it| sizes[it..][..PER_LEVEL].iter().sum::<usize>() as u64);
    let (folder, peak) = (tempfile::tempdir().unwrap(), first.max(second + 16));
    for level in LEVELS {
        let (path, mut child) = (folder.path().join("engine.larder"), this_test());
        let order = format!("{level} {}", path.display());
        let output = child.env(ORDER, order).env_remove("LARDER_TRACK").output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
        let capture = Capture::open(path).unwrap();
        let report = Report::new(&capture, Rank::LiveBytes, 2);
        let row = |name: &str| report.categories.iter().find(|it| it.name == name).unwrap();

        let assets = Vec::from_iter(report.categories.iter().filter(|it| it.depth == 2));
        assert_eq!(assets.len(), sizes.len());
        for asset in assets {
            let number: usize = asset.name.rsplit('/').next().unwrap().parse().unwrap();
            assert_eq!(
                asset.usage.live_bytes as usize,
                sizes[number] * (number / PER_LEVEL)
            );
        }
        let all = row("Assets");
        assert_eq!(all.usage.live_bytes, second);
        assert!(
            all.usage.peak_bytes.abs_diff(peak) <= all.peak_bytes_error,
            "{all:?}"
        );
        assert!(all.peak_bytes_error <= if level == Level::Full { 0 } else { MIB / 2 });
        assert_eq!(
            (row("Render").usage.live_bytes, row("Render").own.live_bytes),
            (116 * MIB, 16 * MIB)
        );
        let outermost = report.categories.iter().filter(|it| it.depth == 0);
        let sum: u64 = outermost.map(|it| it.usage.live_bytes).sum();
        assert_eq!(sum, report.live_bytes + 100 * MIB);

        let ranking = &report.per_frame.as_ref().unwrap().categories;
        let ranking = Vec::from_iter(
            ranking
                .iter()
                .map(|it| (it.name.clone(), it.allocations_per_frame)),
        );
        assert_eq!(
            ranking,
            [(asset_name(15_000), 300.0), (asset_name(9000), 20.0)]
        );
        assert_eq!((report.growth_bytes, report.untracked), (0, 0));

        let broken = |assets: u64, render: u64| {
            let text = format!("[categories]\nAssets = {assets}\nRender = {render}");
            let verdict = Budget::parse(text.as_bytes())
                .unwrap()
                .check(&capture, 1)
                .unwrap();
            Vec::from_iter(verdict.breaches.into_iter().flat_map(|it| it.category))
        };
        assert!(broken(peak + MIB, 116 * MIB).is_empty());
        assert_eq!(broken(peak - MIB, 115 * MIB), ["Assets", "Render"]);
    }
}
