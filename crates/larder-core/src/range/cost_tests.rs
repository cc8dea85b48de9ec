//! Each operation's work, counted in steps, at one and at ten times the size.

use alloc::vec::Vec;
use core::convert::Infallible;

use larder_testkit::Rng;

use super::store::steps::count;
use super::{Backend, OffsetAllocator, RangeAllocator, RangeHandle};

const CHUNK: u64 = 1 << 16;

/// Chunks that are only numbers, up to a limit.
struct Numbered {
    created: u64,
    limit: u64,
}

impl Backend for Numbered {
    type Chunk = u64;
    type Pointer = (u64, u64);
    type Key = u64;
    type Data = ();
    type Error = Option<Infallible>;

    fn chunk_size(&self) -> u64 {
        CHUNK
    }

    fn min_alignment(&self) -> u64 {
        1
    }

    fn create_chunk(&mut self, _: u64) -> Result<u64, Self::Error> {
        self.created += 1;
        (self.created <= self.limit)
            .then_some(self.created)
            .ok_or(None)
    }

    fn release_chunk(&mut self, _: u64, _: u64) {}

    fn pointer(&self, &chunk: &u64, offset: u64) -> (u64, u64) {
        (chunk, offset)
    }

    fn key(&self, address: &(u64, u64)) -> u64 {
        address.0
    }

    fn offset_in(&self, chunk: &u64, address: &(u64, u64)) -> Option<u64> {
        (address.0 == *chunk).then_some(address.1)
    }

    fn attach(&mut self, _: &u64, _: u64, _: u64) {}
}

type Ranges = RangeAllocator<Numbered>;

fn backend() -> Numbered {
    Numbered {
        created: 0,
        limit: u64::MAX,
    }
}

/// `steps_at` takes the size, as 1 or 10. A logarithm may grow by the half that is allowed.
#[track_caller]
fn assert_flat(steps_at: impl Fn(usize) -> u64) {
    let (small, large) = (steps_at(1), steps_at(10));
    assert!(
        small > 0 && 2 * large <= 3 * small,
        "{small} steps, then {large}"
    );
}

fn worst<R>(calls: usize, mut call: impl FnMut() -> R) -> u64 {
    (0..calls).map(|_| count(&mut call)).max().unwrap()
}

/// About 20 chunks for each unit of size, of which a random share has been freed.
fn thinned(size: usize, freed_percent: usize) -> (Ranges, Vec<RangeHandle>) {
    let (mut ranges, mut rng) = (Ranges::new(backend()).unwrap(), Rng::new(1));
    let mut live = Vec::from_iter((0..2000 * size).map(|_| {
        let bytes = rng.log_uniform(64..=2048) as u64;
        ranges.try_alloc(bytes, 1 << rng.below(8)).unwrap().0
    }));
    for handle in live.extract_if(.., |_| rng.below(100) < freed_percent) {
        ranges.free(handle).unwrap();
    }
    (ranges, live)
}

/// Plans and commits until a plan is empty, and returns the worst round's steps.
fn defragment(ranges: &mut Ranges, budget: u64) -> u64 {
    let (mut most, mut is_done) = (0, false);
    while !is_done {
        most = most.max(count(|| {
            is_done = ranges.plan_moves(budget).unwrap().is_empty();
            ranges.commit_moves();
        }));
    }
    most
}

#[test]
fn a_plan_and_an_empty_plan() {
    for pinned_one_in in [usize::MAX, 200] {
        let scene = |size| {
            let (mut ranges, live) = thinned(size, 50);
            for &handle in live.iter().step_by(pinned_one_in) {
                ranges.set_movable(handle, false).unwrap();
            }
            ranges
        };
        assert_flat(|size| defragment(&mut scene(size), 8192));
        let mut ranges = scene(10);
        let before = ranges.stats().capacity;
        // Enough plans to try every chunk, after which none is tried again.
        (0..200).for_each(|_| _ = defragment(&mut ranges, 8192));
        assert!(ranges.stats().capacity < before * 3 / 4);
        assert!(count(|| ranges.plan_moves(8192)) < 10);
    }
}

#[test]
fn a_plan_among_chunks_that_cannot_be_emptied() {
    // Each is nearly half full, but no gap has an aligned place, or else the budget is too small.
    for (align, budget) in [(2048, 8192), (1, 100)] {
        assert_flat(|size| {
            let mut ranges = Ranges::new(backend()).unwrap();
            let fillers = Vec::from_iter((0..32 * 300 * size).map(|_| {
                ranges.try_alloc(1000, align).unwrap();
                ranges.try_alloc(1048, 1).unwrap().0
            }));
            fillers.into_iter().for_each(|it| ranges.free(it).unwrap());
            worst(3, || assert_eq!(ranges.plan_moves(budget).unwrap(), []))
        });
    }
}

#[test]
fn allocating_from_nothing_and_freeing_all() {
    assert_flat(|size| {
        let (mut span, mut live) = (OffsetAllocator::new(1 << 40).unwrap(), Vec::new());
        let most = worst(3000 * size, || live.push(span.try_alloc(100, 64).unwrap()));
        most + worst(3000 * size, || span.free(live.pop().unwrap()).unwrap())
    });
    // The second size takes dedicated chunks.
    for bytes in [CHUNK / 4, 2 * CHUNK] {
        assert_flat(|size| {
            let (mut ranges, mut live) = (Ranges::tiered(backend()).unwrap(), Vec::new());
            let most = worst(2000 * size, || {
                live.push(ranges.try_alloc(bytes, 64).unwrap().0)
            });
            most + worst(2000 * size, || ranges.free(live.swap_remove(0)).unwrap())
        });
    }
}

#[test]
fn an_aligned_request_and_the_figures_when_nearly_full() {
    // Each gap is longer than the request, but only one in a hundred has an aligned place for it.
    let is_freed = |number: usize| number % 16 == 5 || number.is_multiple_of(1600);
    assert_flat(|size| {
        let mut span = OffsetAllocator::new(256 * 16_000 * size as u64).unwrap();
        let all = Vec::from_iter(core::iter::from_fn(|| span.try_alloc(256, 1).ok()));
        (0..all.len())
            .filter(|&it| is_freed(it))
            .for_each(|it| span.free(all[it]).unwrap());
        // The first search builds the index, in a few steps a range.
        assert!(count(|| span.try_alloc(200, 4096).unwrap()) < 8 * all.len() as u64);
        let served = worst(10 * size - 1, || span.try_alloc(200, 4096).unwrap());
        let refused =
            count(|| (0..100 * size).for_each(|_| _ = span.try_alloc(200, 4096).unwrap_err()));
        served + refused / (100 * size as u64) + count(|| span.stats())
    });
    assert_flat(|size| {
        let mut ranges = Ranges::new(backend()).unwrap();
        ranges.backend_mut().limit = 40 * size as u64;
        let all = Vec::from_iter(core::iter::from_fn(|| ranges.try_alloc(256, 1).ok()));
        (all.iter().skip(5).step_by(16)).for_each(|it| ranges.free(it.0).unwrap());
        ranges.try_alloc(200, 4096).unwrap_err();
        worst(10, || ranges.try_alloc(200, 4096).unwrap_err()) + count(|| ranges.stats())
    });
}

#[test]
fn finding_deferring_retiring_and_trimming() {
    assert_flat(|size| {
        let (mut ranges, live) = thinned(size, 10);
        let mut handles = live.iter().step_by(size);
        worst(500, || {
            let address = ranges.pointer(*handles.next().unwrap()).unwrap();
            ranges.free_at(&address).unwrap();
        })
    });
    assert_flat(|size| {
        let ((mut ranges, live), mut fence) = (thinned(size, 10), u64::MAX);
        let mut handles = live.iter();
        // Each fence is earlier than all before it, which is the worst order.
        let deferring = worst(live.len(), || {
            fence -= 1;
            ranges.free_after(*handles.next().unwrap(), fence).unwrap();
        });
        let retiring = worst(500, || {
            assert_eq!(ranges.retire(fence), 1);
            fence += 1;
        });
        deferring + retiring + count(|| (ranges.retire(0), ranges.trim()))
    });
}
