//! Threads come and go and the sizes keep changing, while the live bytes stay the same.
//!
//! It runs for a few seconds, or as many as `LARDER_SOAK_SECONDS` says. Nothing calls `trim`.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, thread};

use larder::frame::{Frame, FrameArenas};
use larder::track::{self, Category};
use larder::{Arena, Scratch};
use larder_testkit::process::{mapping_count, resident_bytes};
use larder_testkit::{Rng, isolated};

use crate::support::*;

const SHELVES: usize = 4;
const SHELF_BYTES: usize = 4 * MIB;
/// What all the threads of a round allocate together.
const ROUND_BYTES: usize = 4 * MIB;
/// Small blocks that outlive many mixes, and so hold on to scattered pages.
const SURVIVORS: usize = 256;
const MIXES: [RangeInclusive<usize>; 5] = [
    64..=512,
    64 * KIB..=MIB,
    512..=8 * KIB,
    16..=256 * KIB,
    8 * KIB..=64 * KIB,
];
const ROUNDS_PER_MIX: usize = 4;
/// Idle memory goes back by the clock, so a long run keeps one pace whatever the machine's load.
const ROUND_TIME: Duration = Duration::from_millis(100);
const LEAST_CYCLES: usize = 8;

/// Blocks that are filled with their length's low byte, roughly oldest first.
#[derive(Default)]
struct Shelf {
    blocks: VecDeque<Vec<u8>>,
    bytes: usize,
}

struct World {
    shelves: [Mutex<Shelf>; SHELVES],
    survivors: Mutex<Vec<Vec<u8>>>,
    category: Category,
    rng: Mutex<Rng>,
}

impl World {
    fn work(&self, frame: Frame<'_>, mix: RangeInclusive<usize>, mut bytes: usize) {
        let (_scope, mut rng) = (self.category.enter(), self.rng.lock().unwrap().split());
        let favourite = rng.log_uniform(mix.clone());
        Scratch::open().alloc_slice_with(rng.below(64 * KIB) / 8, |index| index);
        frame.alloc_slice_with(rng.below(64 * KIB) / 8, |index| index);
        while bytes > 0 {
            let size = [favourite, rng.log_uniform(mix.clone())][rng.below(2)];
            bytes = bytes.saturating_sub(size);
            let mut shelf = self.shelves[rng.below(SHELVES)].lock().unwrap();
            while shelf.bytes + size > SHELF_BYTES {
                let index = rng.below(shelf.blocks.len().div_ceil(4));
                let old = shelf.blocks.swap_remove_front(index).unwrap();
                assert_eq!([old[0], old[old.len() - 1]], [old.len() as u8; 2]);
                shelf.bytes -= old.len();
            }
            shelf.blocks.push_back(vec![size as u8; size]);
            shelf.bytes += size;
        }
        let survivor = vec![1; favourite.min(4 * KIB)];
        self.survivors.lock().unwrap()[rng.below(SURVIVORS)] = survivor;
    }

    /// Goes through every mix. Returns the highest resident size, and how many threads it took.
    fn cycle(&self, arenas: &mut FrameArenas, is_paced: bool) -> (usize, usize) {
        let (mut highest, mut started) = (0, 0);
        for round in 0..MIXES.len() * ROUNDS_PER_MIX {
            let (begun, frame) = (Instant::now(), arenas.begin());
            let threads = self.rng.lock().unwrap().within(1..=8);
            set_level(LEVELS[round % LEVELS.len()]);
            let mix = &MIXES[round / ROUNDS_PER_MIX];
            thread::scope(|scope| {
                let work = || self.work(frame, mix.clone(), ROUND_BYTES / threads);
                let workers = Vec::from_iter((0..threads).map(|_| scope.spawn(work)));
                workers.into_iter().for_each(|it| it.join().unwrap());
            });
            track::frame();
            (highest, started) = (highest.max(resident_bytes()), started + threads);
            if is_paced {
                thread::sleep(ROUND_TIME.saturating_sub(begun.elapsed()));
            }
        }
        (highest, started)
    }
}

#[test]
fn resident_memory_stays_flat_while_threads_and_sizes_change() {
    isolated(|| {
        let seconds = env::var("LARDER_SOAK_SECONDS").map_or(0, |it| it.parse().unwrap());
        let end = Instant::now() + Duration::from_secs(seconds);
        let world = World {
            shelves: Default::default(),
            survivors: Mutex::new(vec![Vec::new(); SURVIVORS]),
            category: Category::named("Soak"),
            rng: Mutex::new(Rng::for_test(40)),
        };
        let mut arenas = FrameArenas::new("Soak");
        let (mut samples, mut threads) = (Vec::new(), 0);
        while samples.len() < LEAST_CYCLES || Instant::now() < end {
            let (resident, started) = world.cycle(&mut arenas, seconds > 0);
            let (stats, tracker) = (HEAP.stats(), track::totals().tracker_bytes as usize);
            let in_use = stats.committed - stats.cached;
            samples.push([resident, in_use, tracker, mapping_count()]);
            threads += started;
        }

        let [resident, in_use, tracker, mappings] = [0, 1, 2, 3].map(|figure| {
            [0, 1, 2, 3].map(|n| {
                let quarter = &samples[n * samples.len() / 4..(n + 1) * samples.len() / 4];
                quarter.iter().map(|it| it[figure]).sum::<usize>() / quarter.len()
            })
        });
        let highest = samples.iter().map(|it| it[0]).max().unwrap();
        let mebibytes = |bytes: usize| bytes as f64 / MIB as f64;
        println!(
            "{threads} threads, at most {:.1} MiB resident",
            mebibytes(highest)
        );
        for (name, means) in [
            ("resident", resident),
            ("in use", in_use),
            ("tracker", tracker),
        ] {
            println!("{name}, by quarter: {:.1?} MiB", means.map(mebibytes));
        }
        println!("mappings, by quarter: {mappings:?}");
        // The first quarter warms up. A short run is hardly warm by the second.
        let slack = if seconds >= 60 { 3 * MIB } else { 8 * MIB };
        assert!(resident[3] <= resident[1] + slack);
        assert!(highest <= 4 * SHELVES * SHELF_BYTES);
        assert!(mappings[3] <= mappings[1] + 16);
        HEAP.check().unwrap();
        let category = world.category;
        // Its frame memory is charged to it too.
        drop((world, arenas));
        assert_holds_nothing(category);
    });
}
