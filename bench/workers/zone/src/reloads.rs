//! How many bytes each cache loads more than once.

use crate::loads::Load;
use bench_kit::worker::Figures;
use larder_core::zone::{AssetCache, Request, Zone, ZoneError};
use std::collections::{BTreeSet, HashSet};

/// What is left of `loaded` bytes without each asset's first load.
fn reloaded(load: &Load, loaded: usize) -> Figures {
    let assets: HashSet<u32> = load.uses().into_iter().collect();
    let first_loads: usize = assets.iter().map(|&asset| load.size(asset)).sum();
    let mib = (loaded - first_loads) as f64 / f64::from(1 << 20);
    vec![("reloaded_mib", mib)]
}

pub fn larder(load: &Load, budget: usize) -> Figures {
    let cache = AssetCache::<u32>::new(Zone::with_capacity(budget).expect("a zone"));
    let mut loaded = 0;
    for frame in &load.frames {
        for asset in frame {
            let mark = asset.to_le_bytes();
            let bytes = cache.get_or_load(asset, |loader| {
                let block = loader.allocate(Request::bytes(load.size(*asset)).align(16))?;
                block[..mark.len()].copy_from_slice(&mark);
                loaded += block.len();
                Ok::<(), ZoneError>(())
            });
            assert!(bytes.expect("room for an asset").starts_with(&mark));
        }
        cache.zone().end_frame();
    }
    let moved = cache.zone().usage().moved_bytes as f64;
    let mut figures = reloaded(load, loaded);
    figures.push(("moved_per_loaded", moved / loaded as f64));
    figures
}

pub fn quick_cache(load: &Load, budget: usize) -> Figures {
    #[derive(Clone)]
    struct Bytes;
    impl quick_cache::Weighter<u32, usize> for Bytes {
        fn weight(&self, _asset: &u32, size: &usize) -> u64 {
            *size as u64
        }
    }

    let mut cache = quick_cache::unsync::Cache::with_weighter(budget as u64, Bytes);
    let mut loaded = 0;
    for asset in load.uses() {
        if cache.get(&asset).is_none() {
            cache.insert(asset, load.size(asset));
            loaded += load.size(asset);
        }
    }
    reloaded(load, loaded)
}

pub fn lru(load: &Load, budget: usize) -> Figures {
    evicting_lowest(load, budget, 0..)
}

/// Evicts the asset whose next use is furthest off.
pub fn belady(load: &Load, budget: usize) -> Figures {
    let mut next_uses = vec![0; load.sizes.len()];
    let from_the_end = load.uses().into_iter().rev().zip(1..);
    let ranks: Vec<usize> = from_the_end
        .map(|(asset, time)| std::mem::replace(&mut next_uses[asset as usize], time))
        .collect();
    evicting_lowest(load, budget, ranks.into_iter().rev())
}

/// A cache without placement, in which each use gives its asset the next of `ranks`.
fn evicting_lowest(load: &Load, budget: usize, ranks: impl Iterator<Item = usize>) -> Figures {
    let (mut queue, mut rank_of) = (BTreeSet::<(usize, u32)>::new(), vec![0; load.sizes.len()]);
    let (mut held, mut loaded) = (0, 0);
    for (asset, rank) in load.uses().into_iter().zip(ranks) {
        let earlier = std::mem::replace(&mut rank_of[asset as usize], rank);
        if !queue.remove(&(earlier, asset)) {
            held += load.size(asset);
            loaded += load.size(asset);
        }
        while held > budget {
            held -= load.size(queue.pop_first().expect("an asset fits the budget").1);
        }
        queue.insert((rank, asset));
    }
    reloaded(load, loaded)
}
