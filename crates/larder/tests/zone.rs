//! A zone and its asset cache, shared between threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, mpsc};
use std::thread;

use larder::lock::SystemLock;
use larder::zone::{AssetCache, Loader, Request, Zone, ZoneError};
use larder_testkit::Rng;

type Cache = AssetCache<'static, usize, SystemLock>;

fn cache_of(capacity: usize) -> Cache {
    AssetCache::new(Zone::with_capacity(capacity).unwrap().with_lock())
}

fn contents(key: usize) -> Vec<u8> {
    Vec::from_iter((0..1 + key * 97 % 700).map(|index| (index * 3 + key) as u8))
}

fn load(loader: &mut Loader<'_, '_, SystemLock>, key: usize) -> Result<(), ZoneError> {
    let bytes = contents(key);
    let block = loader.allocate(Request::bytes(bytes.len()).align(1 << (key % 5)))?;
    thread::yield_now();
    block.copy_from_slice(&bytes);
    Ok(())
}

#[test]
fn threads_load_and_hold_assets_while_the_main_thread_compacts() {
    // At most 16 blocks are pinned at once, so some stretch always has room for another.
    let (cache, mut rng) = (&cache_of(30_000), Rng::for_test(1));
    thread::scope(|threads| {
        let (sender, pins) = mpsc::sync_channel(4);
        let loaders = [(); 3].map(|()| {
            let (sender, mut rng) = (sender.clone(), rng.split());
            threads.spawn(move || {
                for _ in 0..1000 {
                    let key = rng.log_uniform(0..=500);
                    let pin = cache.get_or_load(&key, |it| load(it, key)).unwrap();
                    sender.send((key, pin)).unwrap();
                }
            })
        });
        drop(sender);
        threads.spawn(move || {
            let mut held = [const { None }; 8];
            for (turn, pin) in pins.into_iter().enumerate() {
                if let Some((key, pin)) = held[turn % 8].replace(pin) {
                    assert_eq!(*pin, contents(key));
                    assert!(pin.as_ptr().addr().is_multiple_of(1 << (key % 5)));
                }
            }
        });
        while !loaders.iter().all(|loader| loader.is_finished()) {
            assert!(cache.zone().compact_step(2000).moved_bytes <= 2000);
            cache.zone().end_frame();
            cache.zone().check().unwrap();
            thread::yield_now();
        }
    });
    let (usage, stats) = (cache.zone().usage(), cache.stats());
    assert!(usage.moves > 0 && usage.reloads > 0);
    assert_eq!((usage.pinned, stats.hits + stats.loads), (0, 3000));
}

#[test]
fn a_load_does_not_hold_the_lock() {
    let cache = cache_of(10_000);
    let asset = cache.get_or_load(&1, |loader| {
        let block = loader.allocate(Request::bytes(100))?;
        block.fill(1);
        let meanwhile = || {
            assert!(cache.get(&1).is_none());
            cache.zone().compact();
            cache.get_or_load(&2, |it| load(it, 2)).map(drop)
        };
        thread::scope(|threads| threads.spawn(meanwhile).join().unwrap())
    });
    assert_eq!(*asset.unwrap(), [1; 100]);
    assert_eq!(*cache.get(&2).unwrap(), contents(2));
}

/// Four threads ask for each of many assets at once. Returns how often a loader ran for each.
fn race(first_load: fn() -> Result<(), ZoneError>, failures: usize) -> Vec<usize> {
    let (cache, start) = (cache_of(100_000), Barrier::new(4));
    let counts = [const { [const { AtomicUsize::new(0) }; 3] }; 50];
    let ask_for_all = || {
        for (key, [askers, runs, failed]) in counts.iter().enumerate() {
            start.wait();
            askers.fetch_add(1, SeqCst);
            let slowly = |loader: &mut Loader<'_, '_, SystemLock>| {
                load(loader, key)?;
                while askers.load(SeqCst) < 4 {
                    thread::yield_now();
                }
                match runs.fetch_add(1, SeqCst) {
                    0 => first_load(),
                    _ => Ok(()),
                }
            };
            let ask = || cache.get_or_load(&key, slowly).map(|pin| pin.to_vec());
            if !matches!(catch_unwind(AssertUnwindSafe(ask)), Ok(Ok(it)) if it == contents(key)) {
                failed.fetch_add(1, SeqCst);
            }
        }
    };
    thread::scope(|threads| (0..4).for_each(|_| _ = threads.spawn(ask_for_all)));
    assert!(
        counts
            .iter()
            .all(|[.., failed]| failed.load(SeqCst) == failures)
    );
    assert_eq!(cache.stats().loads, 50);
    Vec::from_iter(counts.iter().map(|[_, runs, _]| runs.load(SeqCst)))
}

#[test]
fn threads_that_ask_for_one_asset_load_it_once() {
    assert_eq!(race(|| Ok(()), 0), [1; 50]);
}

#[test]
fn one_waiting_thread_takes_over_a_load_that_fails_or_panics() {
    assert_eq!(race(|| Err(ZoneError::BadCast), 1), [2; 50]);
    assert_eq!(race(|| panic!("the decoder is broken"), 1), [2; 50]);
}

/// Each asset needs the next. No thread asks for that until each has begun its first load.
fn load_circle(cache: &Cache, key: usize, begun: &[AtomicBool]) -> Result<(), ZoneError> {
    let asset = cache.get_or_load(&key, |loader| {
        load(loader, key)?;
        begun[key].store(true, SeqCst);
        while !begun.iter().all(|it| it.load(SeqCst)) {
            thread::yield_now();
        }
        load_circle(cache, (key + 1) % begun.len(), begun)
    });
    asset.map(drop)
}

#[test]
fn a_cycle_across_threads_is_an_error_and_no_hang() {
    for len in [2, 3, 5].repeat(10) {
        let cache = &cache_of(10_000);
        let begun = &Vec::from_iter((0..len).map(|_| AtomicBool::new(false)));
        thread::scope(|threads| {
            for key in 0..len {
                threads.spawn(move || {
                    assert_eq!(load_circle(cache, key, begun), Err(ZoneError::Cycle));
                });
            }
        });
        assert_eq!(cache.zone().usage().free, 10_000);
    }
}

#[cfg(feature = "tracking")]
#[test]
fn the_tracker_shows_the_zone_and_its_map() {
    use larder::BlockState::{Free, Pinned, Purgeable, Used};
    use larder::track;
    use larder::zone::Keep;

    let zone = Zone::with_capacity(1000).unwrap().with_lock::<SystemLock>();
    zone.try_alloc(Request::bytes(100)).unwrap();
    zone.try_alloc(Request::bytes(200).keep(Keep::Low)).unwrap();
    let _pin = zone.try_alloc_pinned(Request::bytes(300)).unwrap();
    let shown = track::Pool::new("Assets");
    shown.watch(&zone);

    let pools = track::pools();
    let pool = pools.iter().find(|pool| pool.name() == "Assets").unwrap();
    let stats = pool.stats();
    assert_eq!(
        (stats.capacity, stats.used, stats.largest_free),
        (1000, 600, 400)
    );
    assert_eq!(
        pool.map(),
        [
            (0..100, Used),
            (100..300, Purgeable),
            (300..600, Pinned),
            (600..1000, Free)
        ]
    );
}

#[cfg(feature = "tracking")]
#[test]
fn a_reserved_cache_loads_purges_and_slides_without_the_heap() {
    use larder::track::{self, Category, Level};
    use larder::zone::{Keep, Tag};

    #[global_allocator]
    static HEAP: larder::Heap = larder::Heap::new();
    const ASSETS: usize = 200;

    track::set_level(Level::Categories).unwrap();
    let (category, mut rng) = (Category::named("Streaming"), Rng::for_test(2));
    let mut heap_calls = |cache: &Cache| {
        let before = category.stats().allocations;
        let _scope = category.enter();
        for turn in 1..=5000 {
            let key = rng.log_uniform(0..=ASSETS - 1);
            let keep = [Keep::Low, Keep::Normal, Keep::High, Keep::Highest][key % 4];
            let request = Request::bytes(1 + key * 97 % 700).align(1 << (key % 5));
            let request = request.keep(keep).tag(Tag::LEVEL);
            let asset = cache.get_or_load(&key, |it| it.allocate(request).map(drop));
            drop(asset.unwrap());
            cache.zone().end_frame();
            if turn % 2000 == 0 {
                cache.zone().free_tag(Tag::LEVEL);
            }
        }
        category.stats().allocations - before
    };
    assert!(heap_calls(&cache_of(20_000)) > 0);

    let cache = cache_of(20_000);
    assert_eq!(cache.reserve(usize::MAX), Err(ZoneError::OutOfMemory));
    cache.reserve(ASSETS).unwrap();
    assert_eq!(heap_calls(&cache), 0);
    let usage = cache.zone().usage();
    assert!(usage.moves > 0 && usage.reloads > 0);
    cache.zone().check().unwrap();
}
