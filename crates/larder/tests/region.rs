//! A region as this program's global allocator.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;

use larder::lock::SystemLock;
use larder::region::{Region, SharedRegion, StaticBlock};
use larder_testkit::Rng;

const SIZE: usize = 64 << 20;

static MEMORY: StaticBlock<SIZE> = StaticBlock::new();

#[global_allocator]
static REGION: SharedRegion<'_, SystemLock> = SharedRegion::over(&MEMORY);

/// Does some work while other threads allocate.
fn beside_threads(work: impl FnOnce() + Send) {
    let (is_done, mut rng) = (&AtomicBool::new(false), Rng::for_test(1));
    thread::scope(|threads| {
        for mut rng in [(); 2].map(|()| rng.split()) {
            threads.spawn(move || {
                while !is_done.load(Relaxed) {
                    black_box(vec![1u8; rng.log_uniform(1..=9000)]);
                    thread::yield_now();
                }
            });
        }
        let result = threads.spawn(work).join();
        is_done.store(true, Relaxed);
        result.unwrap();
    });
}

#[test]
fn threads_free_each_others_collections() {
    let (sender, receiver) = mpsc::sync_channel(8);
    for _ in 0..6 {
        let sender = sender.clone();
        let names = || BTreeMap::from_iter((0..50).map(|len| (len, "x".repeat(len * 7 + 1))));
        thread::spawn(move || (0..100).for_each(|_| sender.send(names()).unwrap()));
    }
    drop(sender);
    let mut count = 0;
    for (len, name) in receiver.into_iter().flatten() {
        assert_eq!(name, "x".repeat(len * 7 + 1));
        assert!(REGION.inspect(|region| region.contains(name.as_ptr())));
        count += 1;
    }
    assert_eq!(count, 6 * 100 * 50);
    REGION.inspect(Region::check).unwrap();
}

#[test]
fn a_refusal_is_an_error_and_the_program_goes_on() {
    let mut level = vec![7u8; 1000];
    assert!(level.try_reserve(SIZE).is_err());
    level.resize(100_000, 7);
    assert!(black_box(level).iter().all(|&byte| byte == 7));
    assert_eq!(REGION.stats().failures, 1);
}

#[cfg(feature = "tracking")]
#[test]
fn the_tracker_shows_the_region_that_it_allocates_from() {
    use larder::{BlockState, track};

    let _level = black_box(vec![0u8; SIZE / 4]);
    let shown = track::Pool::new("Console");
    beside_threads(|| (0..100).for_each(|_| shown.watch(&REGION)));
    let pools = track::pools();
    let pool = pools.iter().find(|pool| pool.name() == "Console").unwrap();
    let used = pool.map().iter().filter(|run| run.1 == BlockState::Used);
    let used: u64 = used.map(|run| run.0.end - run.0.start).sum();
    assert!((SIZE as u64 / 4..SIZE as u64 * 3 / 4).contains(&used));
    let end = pool.map().last().unwrap().0.end;
    assert!((SIZE as u64 * 3 / 4..=SIZE as u64).contains(&end));
}

#[cfg(feature = "capture")]
#[test]
fn a_capture_holds_the_region_and_its_map() {
    use larder::track::{self, Level, Recording};

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.larder");
    track::set_level(Level::Full).unwrap();
    let recording = Recording::start(&path).unwrap();
    let shown = track::Pool::new("Recorded");
    beside_threads(|| {
        for _ in 0..20 {
            shown.watch(&REGION);
            track::frame();
        }
    });
    recording.finish().unwrap();
    let capture = larder_capture::Capture::open(&path).unwrap();
    let mut pools = capture.pools().iter();
    let pool = pools.find(|pool| &*pool.name == "Recorded").unwrap();
    assert!(pool.capacity > SIZE as u64 * 99 / 100 && pool.map.len() >= 2);
}
