//! Finding an asset that is in memory, and letting go of it.

use crate::loads::USES_PER_FRAME;
use bench_kit::clock::time_rounds;
use bench_kit::requests::Rng;
use bench_kit::worker::Figures;
use larder_core::lock::ThreadAware;
use larder_core::zone::{AssetCache, Request, Zone, ZoneError};
use std::hint::black_box;
use std::sync::Arc;

/// About as many as the loads keep in memory.
const ASSETS: u32 = 2000;
const SIZE: usize = 64;
const FRAMES: usize = 100;

fn time_hits(scale: usize, mut hit: impl FnMut(u32), mut end_frame: impl FnMut()) -> Figures {
    let mut rng = Rng::with_seed(1);
    let uses = Vec::from_iter((0..FRAMES * USES_PER_FRAME).map(|_| rng.u32(..ASSETS)));
    let ns = time_rounds(50 * scale, || {
        for frame in uses.chunks(USES_PER_FRAME) {
            frame.iter().for_each(|&asset| hit(asset));
            end_frame();
        }
    });
    vec![("ns", ns / uses.len() as f64)]
}

/// The caller has the bytes, and the compiler must take it that anything may have changed.
#[inline(always)]
pub fn read(bytes: &[u8]) {
    black_box(&bytes[0]);
}

pub fn larder<L: ThreadAware>(scale: usize) -> Figures {
    let zone = Zone::with_capacity(2 * ASSETS as usize * SIZE).expect("a zone");
    let cache = AssetCache::<u32, L>::new(zone.with_lock());
    for asset in 0..ASSETS {
        let loaded = cache.get_or_load(&asset, |loader| {
            loader.allocate(Request::bytes(SIZE))?.fill(1);
            Ok::<(), ZoneError>(())
        });
        loaded.expect("room for an asset");
    }
    let cache = black_box(&cache);
    let hit = |asset| read(&cache.get(&asset).expect("a hit"));
    time_hits(scale, hit, || cache.zone().end_frame())
}

pub fn quick_cache(scale: usize) -> Figures {
    let mut cache = quick_cache::unsync::Cache::<u32, Box<[u8]>>::new(2 * ASSETS as usize);
    (0..ASSETS).for_each(|asset| cache.insert(asset, [1; SIZE].into()));
    let cache = black_box(&cache);
    time_hits(
        scale,
        |asset| read(cache.get(&asset).expect("a hit")),
        || (),
    )
}

pub fn quick_cache_sync(scale: usize) -> Figures {
    let cache = quick_cache::sync::Cache::<u32, Arc<[u8]>>::new(2 * ASSETS as usize);
    (0..ASSETS).for_each(|asset| cache.insert(asset, [1; SIZE].into()));
    let cache = black_box(&cache);
    time_hits(
        scale,
        |asset| read(&cache.get(&asset).expect("a hit")),
        || (),
    )
}
