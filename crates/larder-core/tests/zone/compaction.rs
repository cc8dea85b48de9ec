//! Compaction, at once and in steps, and what the hook hears of it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use larder_core::zone::{Compaction, Event, Keep, Request, Tag, Zone, ZoneError};
use larder_testkit::Rng;

use crate::{assert_holds, filled, listen, map};

const LARGEST: usize = 200;

/// Has more blocks than one step looks at, with holes and a few locked blocks among them.
fn fragmented(mut rng: Rng) -> Zone<'static> {
    let zone = Zone::with_capacity(200_000).unwrap();
    let mut blocks = Vec::new();
    loop {
        let request = Request::bytes(rng.log_uniform(0..=LARGEST)).align(1 << rng.below(4));
        if zone.stats().largest_free < 2 * LARGEST as u64 {
            break;
        }
        blocks.push(zone.try_alloc(request).unwrap());
    }
    for handle in blocks {
        match rng.below(300) {
            0 => _ = zone.lock(handle).unwrap(),
            1..100 => zone.free(handle).unwrap(),
            _ => {}
        }
    }
    zone
}

/// Takes steps until one is done, and expects what a whole compaction gives.
fn assert_steps_match_the_whole(step: impl Fn(&Zone<'_>) -> Compaction) -> usize {
    let rng = Rng::for_test(1);
    let [whole, stepped] = [rng.clone(), rng].map(fragmented);
    let expected = whole.compact();
    let (mut steps, mut moved, mut is_done) = (0, 0, false);
    while !is_done {
        let done = step(&stepped);
        (steps, moved, is_done) = (steps + 1, moved + done.moved_bytes, done.is_done);
        assert!(done.skipped_blocks == 0 && steps < 100_000);
    }
    assert_eq!((moved, map(&stepped)), (expected.moved_bytes, map(&whole)));
    assert!(moved > 50_000);
    stepped.check().unwrap();
    steps
}

#[test]
fn steps_keep_their_budget_and_reach_the_same_layout() {
    for budget in [LARGEST, 1000, 30_000] {
        let steps = assert_steps_match_the_whole(|zone| {
            let before = zone.usage().moved_bytes;
            let done = zone.compact_step(budget);
            assert_eq!(zone.usage().moved_bytes - before, done.moved_bytes as u64);
            assert!(done.moved_bytes <= budget);
            done
        });
        assert!(steps > 1);
    }
}

#[test]
fn timed_steps_reach_the_same_layout_however_slow_the_machine() {
    for time in [Duration::from_micros(5), Duration::MAX] {
        assert_steps_match_the_whole(|zone| zone.compact_for(time));
    }
    let done = fragmented(Rng::for_test(2)).compact_for(Duration::ZERO);
    assert!(done.moved_bytes == 0 && done.skipped_blocks > 0);
}

#[test]
fn a_block_larger_than_the_budget_is_skipped_and_reported() {
    let zone = Zone::with_capacity(1000).unwrap();
    let events = listen(&zone);
    let [hole, large, gap, small] =
        [10, 101, 10, 100].map(|size| filled(&zone, Request::bytes(size), size as u8));
    for it in [hole, gap] {
        zone.free(it).unwrap();
    }
    let done = zone.compact_step(100);
    assert_eq!((done.skipped_blocks, done.largest_skipped), (1, 101));
    assert_eq!(
        (done.moved_blocks, done.moved_bytes, done.is_done),
        (1, 100, true)
    );
    assert!(matches!(
        Vec::from_iter(events.try_iter())[..],
        [
            Event::BeforeCompaction,
            Event::Skipped { handle: skipped, size: 101, .. },
            Event::Moved { handle: moved, size: 100, .. },
            Event::AfterCompaction,
        ] if (skipped, moved) == (large, small)
    ));
    assert_eq!(zone.compact_step(101).moved_bytes, 101);
    assert_holds(&zone, large, 101, 101);
    assert_holds(&zone, small, 100, 100);
}

const SOUND: Request = Request::bytes(100).keep(Keep::Low).tag(Tag::SOUND);

#[test]
fn the_hook_hears_of_a_purge_and_a_move_in_order() {
    let zone = Zone::with_capacity(300).unwrap();
    let events = listen(&zone);
    let (sound, kept) = (
        filled(&zone, SOUND, 1),
        filled(&zone, Request::bytes(100), 2),
    );
    let old = zone.pin(kept).unwrap().as_ptr();
    zone.try_alloc(Request::bytes(200)).unwrap();
    let new = zone.pin(kept).unwrap().as_ptr();
    assert!(matches!(
        Vec::from_iter(events.try_iter())[..],
        [
            Event::BeforeCompaction,
            Event::Purged { handle: purged, size: 100, tag: Tag::SOUND, .. },
            Event::Moved { handle: moved, from, to, size: 100, .. },
            Event::AfterCompaction,
        ] if (purged, moved, from, to.cast_const()) == (sound, kept, old, new)
    ));
}

#[test]
fn a_hook_that_panics_at_any_event_leaves_the_zone_whole() {
    for (fatal, is_resize) in (0..4).flat_map(|fatal| [(fatal, false), (fatal, true)]) {
        let zone = Zone::with_capacity(300).unwrap();
        let mut turns = 0..;
        zone.set_hook(move |_| assert_ne!(turns.next(), Some(fatal)));
        let (sound, kept) = (
            filled(&zone, SOUND, 1),
            filled(&zone, Request::bytes(100), 2),
        );
        let call = || match is_resize {
            true => zone.resize(kept, 300),
            false => zone.try_alloc(Request::bytes(200)).map(drop),
        };
        assert!(catch_unwind(AssertUnwindSafe(call)).is_err());
        zone.check().unwrap();
        assert_holds(&zone, kept, 100, 2);
        assert_eq!((zone.usage().permanent, zone.usage().pinned), (100, 0));
        call().unwrap();
        assert_eq!(zone.size(sound), Err(ZoneError::Purged));
    }
}
