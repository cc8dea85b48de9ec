//! Charges in growth and at moments, in programs whose truth is known.

use std::alloc::Layout;
use std::env;

use larder::Heap;
use larder::track::{self, Category, Charge, Level, Recording};
use larder_capture::{Analysis, Budget, Capture, Moment, Rank, Report};
use larder_testkit::this_test;

const ORDER: &str = "LARDER_TEST_CHARGES";
const MIB: u64 = 1 << 20;
const STEP: u64 = 64 << 10;
const FRAMES: u64 = 100;

/// Gives a function that frees the block.
fn allocate(category: Category, bytes: u64) -> impl FnOnce() {
    let layout = Layout::array::<u8>(bytes as usize).unwrap();
    let block = category.run(|| Heap::new().try_alloc(layout).unwrap());
    // SAFETY: it is freed once.
    move || unsafe { Heap::new().free(block) }
}

fn charge(name: &str, backing: Option<Category>, bytes: u64) -> Charge {
    let mut charge = Charge::new(Category::named(name), backing);
    charge.set(bytes);
    charge
}

/// Runs `play` in a child that records it.
fn record<const N: usize>(names: [&str; N], play: fn(&str)) -> Option<[Capture; N]> {
    if let Ok(order) = env::var(ORDER) {
        let (name, path) = order.split_once(' ').unwrap();
        track::set_level(Level::Full).unwrap();
        let _early = charge("Early", None, STEP);
        let recording = Recording::start(path).unwrap();
        play(name);
        recording.finish().unwrap();
        return None;
    }
    let folder = tempfile::tempdir().unwrap();
    Some(names.map(|name| {
        let (path, mut child) = (folder.path().join(name), this_test());
        let order = format!("{name} {}", path.display());
        let output = child.env(ORDER, order).env_remove("LARDER_TRACK").output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
        Capture::open(path).unwrap()
    }))
}

#[test]
fn a_charge_that_leaks_is_growth_and_its_backing_counts_once() {
    let names = ["steady", "gpu", "pool", "arena", "spread", "beside"];
    let Some(captures) = record(names, |name| {
        let (spare, mut kept) = (Category::named("Spare"), Vec::new());
        _ = allocate(spare, 8 * MIB);
        for frame in 0..FRAMES {
            let _churn = charge("Particles", Some(spare), frame % 7 * STEP);
            if matches!(name, "arena" | "beside") {
                _ = allocate(spare, STEP);
            }
            kept.push(match name {
                "steady" => charge("Assets", None, STEP * u64::from(frame == 40)),
                "gpu" | "beside" => charge("Assets", None, STEP),
                "spread" => charge(&format!("Assets/{frame}"), None, STEP),
                _ => charge("Assets", Some(spare), STEP),
            });
            track::frame();
        }
    }) else {
        return;
    };
    for ((name, capture), leaks) in names.iter().zip(&captures).zip([0, 1, 1, 1, 1, 2]) {
        let (report, truth) = (
            Report::new(capture, Rank::LiveBytes, 9),
            leaks * FRAMES * STEP,
        );
        assert!(
            report.growth_bytes.abs_diff(truth) <= truth / 4,
            "{name}: {:#?}",
            report.growth
        );
        let rows = Vec::from_iter(report.growth.iter().map(|it| &*it.origin.category));
        assert_eq!(rows.contains(&"Assets"), leaks > 0, "{name}: {rows:?}");
        assert!(!rows.contains(&"Particles"), "{name}");
        let verdict = Budget::parse(b"growth_bytes = 0")
            .unwrap()
            .check(capture, 1);
        assert_eq!(verdict.unwrap().passed, leaks == 0, "{name}");
    }
}

/// In MiB: the heap, what is charged outside it, and the categories Region, Level and Gpu.
fn figures(moment: &Moment) -> [u64; 5] {
    let rows = || moment.categories.iter();
    let of = |name| {
        rows()
            .find(|it| it.name == name)
            .map_or(0, |it| it.holding.live_bytes as u64)
    };
    let sum: i64 = rows().map(|it| it.holding.live_bytes).sum();
    let (heap, outside) = (moment.live_bytes, moment.charged_outside_bytes);
    assert_eq!((sum as u64, of("Early")), (heap + outside, STEP));
    [heap, outside, of("Region"), of("Level"), of("Gpu")].map(|it| it / MIB)
}

#[test]
fn a_moment_shows_charges_and_counts_their_backing_once() {
    let Some([brief, lasting]) = record(["brief", "lasting"], |name| {
        let region = Category::named("Region");
        let free_region = allocate(region, 16 * MIB);
        let mut level = charge("Level", Some(region), 4 * MIB);
        let mut gpu = charge("Gpu", None, 100 * MIB);
        if name == "brief" {
            allocate(Category::named("Spike"), 8 * MIB)();
        }
        level.set(10 * MIB);
        gpu.set(200 * MIB);
        gpu.set(50 * MIB);
        track::mark("loaded");
        drop(level);
        free_region();
        track::frame();
        std::mem::forget(gpu);
    }) else {
        return;
    };
    let at = |capture, moment| figures(&Analysis::new(capture).at(moment, 9).unwrap());
    assert_eq!(at(&brief, "peak"), [24, 100, 12, 4, 100]);
    assert_eq!(at(&lasting, "peak"), [16, 200, 6, 10, 200]);
    assert_eq!(at(&brief, "loaded"), [16, 50, 6, 10, 50]);
    assert_eq!(at(&brief, "0"), [0, 50, 0, 0, 50]);
    assert_eq!(at(&brief, "end"), [0, 50, 0, 0, 50]);
}
