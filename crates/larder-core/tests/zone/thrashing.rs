//! Loads that do not fit: what is reloaded, and what the zone says of it.

use std::ops::Range;
use std::sync::mpsc::Receiver;

use larder_core::zone::{AssetCache, Event, Request, Zone, ZoneError};

use crate::listen;

const CAPACITY: usize = 100_000;

fn cache_of(capacity: usize) -> (AssetCache<'static, usize>, Receiver<Event>) {
    let zone = Zone::with_capacity(capacity).unwrap();
    let events = listen(&zone);
    (AssetCache::new(zone), events)
}

/// Uses the same assets, of about 1000 bytes each, in each frame.
fn play(cache: &AssetCache<'_, usize>, assets: Range<usize>, frames: usize) {
    for _ in 0..frames {
        for key in assets.clone() {
            let request = Request::bytes(500 + key * 389 % 1000).align(8);
            let asset = cache.get_or_load(&key, |loader| {
                loader.allocate(request)?.fill(key as u8);
                Ok::<(), ZoneError>(())
            });
            assert_eq!(asset.unwrap().last(), Some(&(key as u8)));
        }
        cache.zone().end_frame();
    }
}

fn verdicts(events: &Receiver<Event>) -> Vec<Event> {
    let is_verdict =
        |it: &Event| matches!(it, Event::ThrashingBegan { .. } | Event::ThrashingEnded);
    events.try_iter().filter(is_verdict).collect()
}

#[test]
fn thrashing_begins_with_a_cycle_that_is_too_large_and_ends_with_it() {
    let (cache, events) = cache_of(CAPACITY);
    play(&cache, 0..70, 40);
    assert_eq!(
        (verdicts(&events), cache.zone().usage().reloads),
        (vec![], 0)
    );

    play(&cache, 0..130, 40);
    let began = verdicts(&events);
    assert!(matches!(began[..], [Event::ThrashingBegan { enough, .. }] if enough > CAPACITY));
    assert!(cache.zone().usage().is_thrashing);

    play(&cache, 0..50, 100);
    assert_eq!(verdicts(&events), [Event::ThrashingEnded]);
    let usage = cache.zone().usage();
    assert!(!usage.is_thrashing);
    assert_eq!(usage.reloads, cache.stats().loads - 130);
}

#[test]
fn passing_through_assets_that_are_never_needed_again_is_not_thrashing() {
    let (cache, events) = cache_of(CAPACITY);
    (0..40).for_each(|room| play(&cache, room * 30..room * 30 + 30, 3));
    assert!(cache.zone().usage().purges > 1000);
    assert_eq!(verdicts(&events), []);
}

#[test]
fn a_cycle_a_little_too_large_mostly_hits_where_lru_would_never() {
    let (cache, _) = cache_of(CAPACITY);
    play(&cache, 0..120, 50);
    assert!(cache.stats().hits > cache.stats().loads);
}

#[test]
fn the_estimate_is_enough_when_it_is_tried_and_not_lavish() {
    for assets in [110, 150, 400] {
        let usage_with = |capacity| {
            let (cache, _) = cache_of(capacity);
            cache.zone().try_alloc(Request::bytes(20_000)).unwrap();
            play(&cache, 0..assets, 12);
            cache.zone().usage()
        };
        let short = usage_with(CAPACITY);
        assert!(short.is_thrashing);
        assert_eq!(usage_with(short.enough).reloads, 0);
        assert!(usage_with(short.enough * 3 / 4).reloads > 0);
    }
}
