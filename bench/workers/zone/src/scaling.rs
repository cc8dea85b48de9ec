//! Whether a zone's operations slow down as it holds more blocks.

use crate::hits::read;
use bench_kit::clock::{quantile, time};
use bench_kit::requests::{Rng, Sizes};
use bench_kit::worker::Figures;
use larder_core::zone::{AssetCache, Keep, Request, Zone, ZoneError, ZoneHandle};

const SIZES: Sizes = Sizes(&[(1.0, 16, 256)]);
/// How many operations of one kind are timed together. The pages of many more records would overflow
/// the processor's cache of addresses.
const BATCH: usize = 50;
const ROUNDS: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Picks {
    /// Other blocks in each round.
    Random,
    /// The same blocks in each round, so that their records stay in the processor's cache.
    Fixed,
}

fn request(size: u32) -> Request {
    Request::bytes(size as usize).keep(Keep::Normal)
}

/// One block from each of `BATCH` equal parts of the zone, in no order.
fn batch(rng: &mut Rng, blocks: usize) -> Vec<usize> {
    let part = blocks / BATCH;
    let mut batch = Vec::from_iter((0..BATCH).map(|index| index * part + rng.usize(..part)));
    rng.shuffle(&mut batch);
    batch
}

fn each(mut batch_times: Vec<f64>) -> f64 {
    quantile(&mut batch_times, 0.5) / BATCH as f64
}

pub fn operations(blocks: usize, picks: Picks, scale: usize) -> Figures {
    let rng = &mut Rng::with_seed(1);
    let sizes = SIZES.list(rng, blocks);
    let total: usize = sizes.iter().map(|&size| size as usize).sum();
    let cache = AssetCache::<usize>::new(Zone::with_capacity(total + total / 8).expect("a zone"));
    let load = |key: usize| {
        let pinned = cache.get_or_load(&key, |loader| {
            loader.allocate(request(sizes[key]))?;
            Ok::<(), ZoneError>(())
        });
        pinned.expect("room for a block").handle()
    };
    let mut handles: Vec<ZoneHandle> = (0..blocks).map(load).collect();
    let mut batches = Vec::from_iter((0..ROUNDS * scale).map(|_| batch(rng, blocks)));
    if picks == Picks::Fixed {
        batches = vec![batch(rng, blocks); batches.len()];
    }

    let zone = cache.zone();
    let (mut hits, mut frees, mut allocations) = (Vec::new(), Vec::new(), Vec::new());
    for batch in &batches {
        let hit = |key| read(&cache.get(key).expect("a hit"));
        hits.push(time(|| batch.iter().for_each(hit)));
        zone.end_frame();
    }
    for batch in &batches {
        let free = |&key: &usize| zone.free(handles[key]).expect("a live block");
        frees.push(time(|| batch.iter().for_each(free)));
        let allocate =
            |&key: &usize| handles[key] = zone.try_alloc(request(sizes[key])).expect("a hole");
        allocations.push(time(|| batch.iter().for_each(allocate)));
    }
    assert_eq!(zone.stats().overflows, 0, "every block went into a hole");

    let mut figures = vec![
        ("hit_ns", each(hits)),
        ("free_ns", each(frees)),
        ("allocate_ns", each(allocations)),
    ];
    if picks == Picks::Random {
        figures.push(("make_room_ns", making_room(zone, rng)));
    }
    figures
}

/// Fills the zone, and then times the allocations that find no hole.
fn making_room(zone: &Zone<'_>, rng: &mut Rng) -> f64 {
    let mut times = Vec::new();
    while times.len() < 1000 {
        let (request, purges) = (request(SIZES.draw(rng)), zone.usage().purges);
        let ns = time(|| _ = zone.try_alloc(request).expect("room for a block"));
        if zone.usage().purges > purges {
            times.push(ns);
        }
    }
    quantile(&mut times, 0.5)
}
