//! The games. Their times are in frames, of which a second has 60.

use super::parts::{KIB, MIB, OBJECTS, Routine, Set, Worker, extend, list_of};
use super::{FRAMES, play};
use bench_kit::worker::{Case, Figures};
use bench_kit::{clock::time, requests::Sizes};

/// Every game, in the table's order.
#[rustfmt::skip]
pub const GAMES: &[Case] = &[
    Case { name: "levels", run: levels },
    Case { name: "bursts", run: bursts },
    Case { name: "streaming", run: streaming },
    Case { name: "jobs", run: jobs },
    Case { name: "growing", run: growing },
];

/// Objects, meshes and textures, with a like share of the bytes each.
const LEVEL: Sizes = Sizes(&[
    (99.0, 16, 2 << 10),
    (0.97, 2 << 10, 256 << 10),
    (0.03, 256 << 10, 8 << 20),
]);

/// One thread. Every three seconds the level is unloaded, a menu may show, and the next is loaded.
fn levels(scale: usize) -> Figures {
    const STEP: usize = 6 * MIB;
    const PLAY: usize = 45;
    const UNLOAD: usize = 4;
    /// Each level's size, and how long the menu before it shows.
    const LEVELS: [(usize, usize); 4] = [(80, 0), (120, 20), (64, 100), (112, 70)];
    play(scale, || {
        let (mut routine, mut level) = (Routine::new(), Set::new(LEVEL, 120 * MIB, 3));
        level.grow_to(112 * MIB);
        move |frame| {
            let (mib, menu) = LEVELS[frame / 180 % LEVELS.len()];
            time(|| {
                routine.frame();
                match (frame % 180).checked_sub(PLAY) {
                    Some(at @ ..UNLOAD) => {
                        level.shrink_to(level.bytes() - level.bytes() / (UNLOAD - at));
                    }
                    Some(at) if at >= UNLOAD + menu => {
                        level.grow_to((level.bytes() + STEP).min(mib * MIB));
                    }
                    _ => {}
                }
            })
        }
    })
}

/// One thread. An explosion comes every 1.2 s, and a save every 3.5 s.
fn bursts(scale: usize) -> Figures {
    play(scale, || {
        let (mut routine, mut level) = (Routine::new(), Set::new(LEVEL, 48 * MIB, 3));
        let mut debris = Set::new(OBJECTS, 12 * MIB, 4);
        let mut snapshot = Set::new(OBJECTS, 4 * MIB, 5);
        level.grow_to(48 * MIB);
        move |frame| {
            time(|| {
                routine.frame();
                match frame % 72 {
                    at @ 10..13 => debris.grow_to((at - 9) * 4 * MIB),
                    at @ 20..32 => debris.thin_to((31 - at) * MIB),
                    _ => {}
                }
                if frame % 210 == 50 {
                    snapshot.grow_to(4 * MIB);
                    drop(list_of(8 * MIB));
                    snapshot.shrink_to(0);
                }
            })
        }
    })
}

/// A loader thread brings in assets at 30 to 120 MiB a second, and the main thread evicts others.
fn streaming(scale: usize) -> Figures {
    const ASSETS: Sizes = Sizes(&[(90.0, 64, 16 << 10), (10.0, 16 << 10, 2 << 20)]);
    const BUDGET: usize = 160 * MIB;
    play(scale, || {
        let mut routine = Routine::new();
        let loader = Worker::spawn(|assets: &mut Set| {
            // What was read from the disk, until it is unpacked.
            let _packed = list_of(256 * KIB);
            assets.grow_to(BUDGET);
        });
        loader.start(Set::new(ASSETS, BUDGET, 3));
        let mut resident = Some(loader.finish().0);
        move |frame| {
            let mut assets = resident.take().expect("the loader is idle");
            let rate = [512, 1024, 2048, 1024][frame / 90 % 4] * KIB;
            let evicting = time(|| assets.thin_to(BUDGET - rate));
            loader.start(assets);
            let playing = time(|| routine.frame());
            let (assets, loading) = loader.finish();
            resident = Some(assets);
            evicting + playing + loading
        }
    })
}

/// Two of eight workers have a job in every frame. The rest sleep, but for a battle of a third of
/// a second in every two. The main thread frees what the jobs return.
fn jobs(scale: usize) -> Figures {
    const SCRATCH: usize = 768 * KIB;
    const RESULTS: usize = 128 * KIB;
    const WORKING: Sizes = Sizes(&[(95.0, 16, 2 << 10), (5.0, 2 << 10, 256 << 10)]);
    play(scale, || {
        let (mut routine, mut level) = (Routine::new(), Set::new(LEVEL, 48 * MIB, 3));
        level.grow_to(48 * MIB);
        let mut workers: [_; 8] = std::array::from_fn(|index| {
            let mut scratch = Set::new(WORKING, SCRATCH, 10 + index as u64);
            let worker = Worker::spawn(move |results: &mut Set| {
                scratch.grow_to(SCRATCH);
                results.grow_to(RESULTS);
                scratch.shrink_to(0);
            });
            (worker, Some(Set::new(OBJECTS, RESULTS, 20 + index as u64)))
        });
        move |frame| {
            let awake = if frame % 120 >= 100 { 8 } else { 2 };
            let mut ns = time(|| routine.frame());
            // Two at a time, so that a job's time does not include waiting for a core.
            for pair in workers[..awake].chunks_mut(2) {
                for (worker, results) in &mut *pair {
                    worker.start(results.take().expect("the worker is idle"));
                }
                for (worker, results) in pair {
                    let (made, working) = worker.finish();
                    *results = Some(made);
                    ns += working;
                }
            }
            let results = workers.iter_mut().flat_map(|(_, results)| results);
            ns + time(|| results.for_each(|results| results.shrink_to(0)))
        }
    })
}

/// One thread. The world grows by 9 MiB a second, and three indexes of it double when they must.
fn growing(scale: usize) -> Figures {
    const WORLD: Sizes = Sizes(&[(99.5, 16, 2 << 10), (0.5, 2 << 10, 256 << 10)]);
    let size_at = |frame| 8 * MIB + frame * 150 * KIB;
    play(scale, || {
        let mut routine = Routine::new();
        let mut world = Set::new(WORLD, size_at(FRAMES * scale), 3);
        world.grow_to(size_at(0));
        let mut indexes = [40, 56, 96].map(|share| (share, list_of(size_at(0) / share)));
        move |frame| {
            time(|| {
                routine.frame();
                world.thin_to(world.bytes() - 32 * KIB);
                world.grow_to(size_at(frame));
                for (share, index) in &mut indexes {
                    extend(index, size_at(frame) / *share);
                }
            })
        }
    })
}
