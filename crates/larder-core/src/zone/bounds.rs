//! Each call's work, counted in records touched, in a zone and in one ten times its size.

use alloc::vec::Vec;
use core::cell::Cell;

use larder_testkit::Rng;

use super::{AssetCache, Keep, Request, Tag, Zone, ZoneError, ZoneHandle};
use crate::zone::steps::count;

const FEW: usize = 3500;

/// `worst` gives the steps of the dearest call among so many blocks. A tree may get a little deeper.
#[track_caller]
fn assert_flat(worst: impl Fn(usize) -> u64) {
    let [few, many] = [FEW, 10 * FEW].map(worst);
    assert!(many <= 2 * few + 200, "{few} steps, and then {many}");
}

/// A zone that begins at a multiple of 4,096, and is filled from its start with `blocks` blocks.
fn with_zone<R>(
    capacity: usize,
    blocks: impl Iterator<Item = Request>,
    work: impl FnOnce(&Zone<'_>, Vec<ZoneHandle>) -> R,
) -> R {
    let mut memory = alloc::vec![0; capacity + 4096];
    let start = memory.as_ptr().align_offset(4096);
    let zone = Zone::new(&mut memory[start..][..capacity]).unwrap();
    let handles = blocks.map(|it| zone.try_alloc(it).unwrap()).collect();
    let result = work(&zone, handles);
    zone.check().unwrap();
    result
}

fn same(blocks: usize, request: Request) -> impl Iterator<Item = Request> {
    core::iter::repeat_n(request, blocks)
}

fn cached(size: usize) -> Request {
    Request::bytes(size).keep(Keep::Normal)
}

#[track_caller]
fn refusal<T>(call: impl FnOnce() -> Result<T, ZoneError>) -> u64 {
    count(|| assert!(matches!(call(), Err(ZoneError::NoRoom(_)))))
}

#[test]
fn loads_in_a_full_cache_with_pins_and_some_large_assets() {
    assert_flat(|blocks| {
        let cache = AssetCache::<usize>::new(Zone::with_capacity(blocks * 24).unwrap());
        let (mut rng, mut pins, mut worst) = (Rng::for_test(1), Vec::new(), 0);
        for turn in 0..blocks + 3000 {
            let key = if turn < blocks {
                turn
            } else {
                rng.below(4 * blocks)
            };
            let size = match key % 100 {
                0 if turn >= blocks => 2500,
                1 if turn >= blocks => 25_000,
                _ => 8 + key % 33,
            };
            let request = Request::bytes(size).align(1 << (key % 3));
            worst = worst.max(count(|| {
                let pin = cache.get_or_load(&key, |it| it.allocate(request).map(drop));
                pins.extend(pin.ok().filter(|_| turn < blocks && rng.one_in(30)));
                cache.zone().end_frame();
            }));
        }
        let stats = cache.zone().stats();
        assert!(stats.overflows > 500 && stats.failures > 0);
        worst
    });
}

#[test]
fn keys_are_rehashed_and_forgotten_a_few_at_a_time() {
    let cache = AssetCache::<usize>::new(Zone::with_capacity(2).unwrap());
    let load = |key| count(|| drop(cache.get_or_load(&key, |_| Ok::<_, ZoneError>(())).unwrap()));
    let early = (0..10_000).map(load).max().unwrap();
    let late = (10_000..100_000).map(load).max().unwrap();
    assert!(late <= early * 3 / 2, "{early} steps, and then {late}");
    assert!(cache.zone().free_tag(Tag::STATIC).blocks < 70_000);
}

#[test]
fn refusing_what_no_stretch_is_long_enough_for() {
    assert_flat(|blocks| {
        with_zone(blocks * 8, same(blocks, cached(8)), |zone, handles| {
            let lock = |&handle| count(|| zone.lock(handle).unwrap());
            let locks = handles.iter().step_by(4).map(lock).max().unwrap();
            let refusals = refusal(|| zone.try_alloc(cached(25)));
            locks + refusals + refusal(|| zone.resize(handles[blocks / 2 + 1], 25))
        })
    });
}

#[test]
fn an_aligned_request_among_stretches_that_only_lack_the_padding() {
    assert_flat(|blocks| {
        with_zone(blocks * 32, same(blocks, cached(32)), |zone, handles| {
            for &handle in handles.iter().step_by(2) {
                zone.lock(handle).unwrap();
            }
            let request = cached(16).align(64);
            let first = refusal(|| zone.try_alloc(request));
            let again = refusal(|| zone.try_alloc(request));
            assert!(again < FEW as u64, "{again}");
            zone.unlock(handles[blocks - 100]).unwrap();
            first + count(|| zone.try_alloc(request).unwrap())
        })
    });
}

#[test]
fn refusing_when_all_that_is_free_is_padding_between_permanent_blocks() {
    assert_flat(|blocks| {
        let request = Request::bytes(9).align(16);
        with_zone(blocks * 16, same(blocks, request), |zone, handles| {
            refusal(|| zone.try_alloc(Request::bytes(8))) + refusal(|| zone.resize(handles[7], 17))
        })
    });
}

#[test]
fn finding_the_only_room_among_permanent_blocks_and_larger_holes() {
    assert_flat(|blocks| {
        let padded = same(blocks, Request::bytes(9).align(16));
        with_zone(blocks * 16, padded, |zone, handles| {
            // Holes of 23 bytes, which no sliding joins.
            for pair in handles[..60].chunks(3) {
                zone.lock(pair[0]).unwrap();
                zone.free(pair[1]).unwrap();
                zone.lock(pair[2]).unwrap();
            }
            for &handle in handles[blocks / 2..].iter().step_by(5).take(4) {
                zone.free(handle).unwrap();
            }
            let steps = count(|| zone.try_alloc(Request::bytes(64)).unwrap());
            assert!(zone.usage().moves < 20);
            steps
        })
    });
}

#[test]
fn growing_into_room_nearby_when_there_is_none_elsewhere() {
    assert_flat(|blocks| {
        with_zone(
            blocks * 8,
            same(blocks, Request::bytes(8)),
            |zone, handles| {
                zone.free(handles[100]).unwrap();
                count(|| zone.resize(handles[300], 16).unwrap())
            },
        )
    });
}

#[test]
fn a_small_request_when_nearly_all_is_pinned() {
    assert_flat(|blocks| {
        with_zone(blocks * 8, same(blocks, cached(8)), |zone, handles| {
            let mut pins = Vec::from_iter(handles.iter().map(|&it| zone.pin(it).unwrap()));
            let unpin = count(|| drop(pins.swap_remove(blocks / 3)));
            unpin + count(|| zone.try_alloc(cached(8)).unwrap())
        })
    });
}

#[test]
fn a_tags_calls_visit_only_its_blocks() {
    assert_flat(|blocks| {
        with_zone(blocks * 8, same(blocks, cached(8)), |zone, handles| {
            count(|| {
                for &handle in handles.iter().step_by(blocks / 10) {
                    zone.set_tag(handle, Tag::LEVEL).unwrap();
                }
                assert_eq!(zone.retag(Tag::LEVEL, Tag::SOUND), 10);
                assert_eq!(zone.free_tag(Tag::SOUND).blocks, 10);
            })
        })
    });
}

#[test]
fn figures_frames_steps_and_single_blocks_among_many_equal_holes() {
    assert_flat(|blocks| {
        with_zone(
            blocks * 200,
            same(blocks, Request::bytes(200)),
            |zone, handles| {
                let worst = Cell::new(0);
                let note = |steps: u64| worst.set(worst.get().max(steps));
                for pair in handles.chunks(2) {
                    note(count(|| zone.free(pair[0]).unwrap()));
                }
                note(count(|| (zone.stats(), zone.usage(), zone.end_frame())));
                note(count(|| zone.set_keep(handles[1], Keep::Low).unwrap()));
                note(count(|| zone.resize(handles[3], 1).unwrap()));
                note(count(|| zone.try_alloc(cached(200).align(256)).unwrap()));
                note(count(|| zone.compact_step(0)));
                note(count(|| zone.compact_step(2000)));
                worst.get()
            },
        )
    });
}

#[test]
fn a_large_request_costs_in_proportion_to_what_it_clears() {
    let [small, large] = [2000, 20_000].map(|cleared| {
        with_zone(40_000 * 8, same(40_000, cached(8)), |zone, _| {
            count(|| zone.try_alloc(cached(cleared * 8)).unwrap())
        })
    });
    assert!(large <= 10 * small, "{small} steps, and then {large}");
}
