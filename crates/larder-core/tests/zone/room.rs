//! How room is made: exact fits, and the choice between holes, purges and moves.

use larder_core::zone::{Event, Keep, Request, Zone, ZoneError};
use larder_testkit::Rng;

use crate::{assert_holds, filled, listen, picture};

fn cached(size: usize, keep: Keep) -> Request {
    Request::bytes(size).keep(keep)
}

fn purges_and_moves(zone: &Zone<'_>) -> (u64, u64) {
    (zone.usage().purges, zone.usage().moves)
}

#[test]
fn a_request_fits_a_hole_exactly() {
    for (capacity, sizes) in [(513, &[513][..]), (324, &[255, 67, 2])] {
        let zone = Zone::with_capacity(capacity).unwrap();
        let fill = |&size: &usize| filled(&zone, Request::bytes(size), size as u8);
        let handles = Vec::from_iter(sizes.iter().map(fill));
        for (handle, &size) in handles.into_iter().zip(sizes) {
            assert_holds(&zone, handle, size, size as u8);
        }
        assert!(zone.try_alloc(Request::bytes(1)).is_err());
        assert_eq!((zone.usage().free, zone.stats().overflows), (0, 0));
    }
}

#[test]
fn the_only_hole_that_fits_is_found_among_many_that_nearly_do() {
    for exact in [0, 50, 99] {
        let zone = Zone::with_capacity(100 * 513 + 1).unwrap();
        let holes = Vec::from_iter((0..100).map(|index| {
            let hole = zone.try_alloc(Request::bytes(512 + usize::from(index == exact)));
            zone.lock(filled(&zone, Request::bytes(1), 0)).unwrap();
            hole.unwrap()
        }));
        holes.into_iter().for_each(|hole| zone.free(hole).unwrap());
        zone.try_alloc(Request::bytes(513)).unwrap();
        zone.check().unwrap();
    }
}

#[test]
fn a_hole_is_used_before_anything_is_purged_or_moved() {
    let zone = Zone::with_capacity(4 * 513).unwrap();
    let blocks = [(); 4].map(|()| filled(&zone, cached(513, Keep::Low), 1));
    zone.free(blocks[2]).unwrap();
    zone.try_alloc(Request::bytes(513)).unwrap();
    assert_eq!(purges_and_moves(&zone), (0, 0));
}

#[test]
fn a_small_purge_is_preferred_to_a_long_slide() {
    let zone = Zone::with_capacity(1_000_200).unwrap();
    let [first, _, last] = [50, 1_000_000, 50].map(|size| filled(&zone, Request::bytes(size), 1));
    let small = filled(&zone, cached(100, Keep::Normal), 2);
    for hole in [first, last] {
        zone.free(hole).unwrap();
    }
    zone.try_alloc(Request::bytes(100)).unwrap();
    assert_eq!(zone.size(small), Err(ZoneError::Purged));
    assert_eq!(purges_and_moves(&zone), (1, 0));
}

#[test]
fn a_short_slide_is_preferred_to_a_large_purge() {
    let zone = Zone::with_capacity(1_000_110).unwrap();
    let [first, small, last] = [50, 10, 50].map(|size| filled(&zone, Request::bytes(size), 1));
    filled(&zone, cached(1_000_000, Keep::Normal), 2);
    for hole in [first, last] {
        zone.free(hole).unwrap();
    }
    zone.try_alloc(Request::bytes(100)).unwrap();
    assert_eq!(purges_and_moves(&zone), (0, 1));
    assert_holds(&zone, small, 10, 1);
}

/// Which of the blocks each further one displaces, in a zone that they fill.
fn order_of_purging(keeps: &[Keep], uses: &[usize]) -> Vec<usize> {
    let zone = Zone::with_capacity(100 * keeps.len()).unwrap();
    let events = listen(&zone);
    let blocks = Vec::from_iter(keeps.iter().map(|&it| filled(&zone, cached(100, it), 0)));
    for &index in uses {
        zone.pin(blocks[index]).unwrap();
    }
    while zone.try_alloc(Request::bytes(100)).is_ok() {}
    Vec::from_iter(events.try_iter().map(|event| match event {
        Event::Purged { handle, .. } => blocks.iter().position(|&it| it == handle).unwrap(),
        other => panic!("{other:?}"),
    }))
}

#[test]
fn levels_are_purged_in_order_and_permanent_blocks_never() {
    let mut rng = Rng::for_test(1);
    let levels = [
        Keep::Low,
        Keep::Normal,
        Keep::High,
        Keep::Highest,
        Keep::Permanent,
    ];
    for _ in 0..20 {
        let mut keeps = levels.repeat(4);
        rng.shuffle(&mut keeps);
        let purged = order_of_purging(&keeps, &[]);
        let purged = Vec::from_iter(purged.into_iter().map(|index| keeps[index]));
        keeps.sort();
        assert_eq!(purged, keeps[..16]);
    }
}

#[test]
fn without_frames_the_least_recently_used_block_goes_first() {
    let (mut rng, mut uses) = (Rng::for_test(2), Vec::from_iter(0..12));
    for _ in 0..20 {
        rng.shuffle(&mut uses);
        assert_eq!(order_of_purging(&[Keep::Normal; 12], &uses), uses);
    }
}

#[test]
fn a_refusal_purges_nothing_and_says_what_the_zone_holds() {
    let zone = Zone::with_capacity(1000).unwrap();
    filled(&zone, cached(400, Keep::Low), 1);
    let wall = zone.try_alloc_pinned(cached(100, Keep::Low)).unwrap();
    filled(&zone, Request::bytes(200), 1);
    let before = picture(&zone);
    assert_eq!(
        zone.try_alloc(Request::bytes(401)).unwrap_err().to_string(),
        "cannot make room for 401 bytes aligned to 1: 100 bytes are pinned, 200 permanent, 400 purgeable and 300 free"
    );
    assert_eq!((picture(&zone), zone.stats().failures), (before, 1));
    drop(wall);
    zone.try_alloc(Request::bytes(800)).unwrap();
}

#[test]
fn a_block_grows_to_fill_the_whole_zone() {
    let zone = Zone::with_capacity(300).unwrap();
    let blocks = [1, 2, 3].map(|byte| filled(&zone, cached(100, Keep::Normal), byte));
    assert!(matches!(
        zone.resize(blocks[1], 301),
        Err(ZoneError::NoRoom(_))
    ));
    assert_eq!(purges_and_moves(&zone), (0, 0));
    zone.resize(blocks[1], 300).unwrap();
    assert_eq!(zone.pin(blocks[1]).unwrap()[..100], [2; 100]);
    zone.resize(blocks[1], 7).unwrap();
    assert_holds(&zone, blocks[1], 7, 2);
    assert_eq!(zone.stats().largest_free, 293);
}

#[test]
fn a_growing_block_slides_a_dear_neighbour_and_purges_a_cheap_block_beyond() {
    let zone = Zone::with_capacity(300).unwrap();
    let [growing, dear, cheap] =
        [Keep::Permanent, Keep::Highest, Keep::Low].map(|keep| filled(&zone, cached(100, keep), 1));
    zone.resize(growing, 200).unwrap();
    assert_eq!(zone.size(cheap), Err(ZoneError::Purged));
    assert_holds(&zone, dear, 100, 1);
}

#[test]
fn there_is_no_table_of_blocks_to_fill() {
    const COUNT: usize = 100_000;
    let zone = Zone::with_capacity(COUNT * 4).unwrap();
    let blocks = Vec::from_iter((0..COUNT).map(|it| filled(&zone, Request::bytes(4), it as u8)));
    for &handle in blocks.iter().step_by(2) {
        zone.free(handle).unwrap();
    }
    zone.try_alloc(Request::bytes(COUNT * 2)).unwrap();
    for index in (1..COUNT).step_by(2) {
        assert_holds(&zone, blocks[index], 4, index as u8);
    }
    zone.check().unwrap();
}
