//! What is reloaded on loads of several shapes, beside an exact LRU cache of the same size.

use larder_core::zone::{AssetCache, Request, Zone, ZoneError};
use larder_testkit::Rng;

const HELD: usize = 100;

/// The cache's loads over LRU's. No frame is ever ended.
fn loads_over_lru(uses: impl Iterator<Item = usize>) -> f64 {
    let cache = AssetCache::<usize>::new(Zone::with_capacity(HELD * 8).unwrap());
    let (mut lru, mut lru_loads) = (Vec::new(), 0);
    for key in uses {
        let asset = cache.get_or_load(&key, |loader| {
            let bytes = loader.allocate(Request::bytes(8))?;
            bytes.copy_from_slice(&(key as u64).to_le_bytes());
            Ok::<(), ZoneError>(())
        });
        assert_eq!(*asset.unwrap(), (key as u64).to_le_bytes());
        lru.retain(|&it| it != key);
        lru.push(key);
        if lru.len() > HELD {
            lru.remove(0);
            lru_loads += 1;
        }
    }
    cache.stats().loads as f64 / (lru_loads + HELD) as f64
}

#[test]
fn a_player_who_moves_on_loads_no_more_than_with_lru() {
    let mut rng = Rng::new(1);
    let ratio = loads_over_lru((0..20_000).map(|turn| turn / 20 + rng.below(70)));
    assert!(ratio < 1.03, "{ratio}");
}

#[test]
fn assets_that_are_used_once_do_not_push_out_those_that_come_back() {
    let mut rng = Rng::new(2);
    let uses = (0..8000).map(|turn| match turn % 400 {
        0..280 => rng.below(70),
        _ => 1000 + turn,
    });
    let ratio = loads_over_lru(uses);
    assert!(ratio < 0.85, "{ratio}");
}

#[test]
fn a_loop_is_learnt_and_then_unlearnt() {
    let mut rng = Rng::new(3);
    let looping = || (0..4000).map(|turn| turn % 120);
    assert!(loads_over_lru(looping()) < 0.4);
    let moving_on = (0..30_000).map(|turn| 200 + turn / 20 + rng.below(70));
    // LRU loads each use of the loop, and each later asset once.
    let ratio = loads_over_lru(looping().chain(moving_on));
    assert!(ratio < (0.4 * 4000.0 + 1.2 * 1570.0) / 5570.0, "{ratio}");
}
