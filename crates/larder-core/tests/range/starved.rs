//! Each allocation for the allocators' own records fails in turn.

use larder_core::Watch;
use larder_core::range::{HostMemory, OffsetAllocator, RangeAllocator, RangeError};
use larder_testkit::{Rng, Shadow, Starving};

use crate::{KIB, picture};

#[global_allocator]
static GLOBAL: Starving = Starving;

/// Repeats a call until it is served. Each refusal must be for want of memory, and change nothing.
fn insist<A: Watch, T, E: std::fmt::Debug>(
    allocator: &mut A,
    call: impl Fn(&mut A) -> Result<T, RangeError<E>>,
) -> T {
    let before = picture(allocator);
    loop {
        match Starving::armed(|| call(allocator)) {
            Ok(done) => return done,
            Err(RangeError::OutOfMemory | RangeError::Backend { .. }) => {}
            Err(other) => panic!("{other:?}"),
        }
        assert_eq!(picture(allocator), before);
    }
}

fn create<T, E>(call: impl Fn() -> Result<T, E>) -> T {
    (0..5).find_map(|_| Starving::armed(&call).ok()).unwrap()
}

#[test]
fn an_offset_allocator_refuses_and_goes_on() {
    let allocations = Starving::each_allocation(|| {
        let (mut span, shadow) = (create(|| OffsetAllocator::new(KIB)), Shadow::new());
        let handles = Vec::from_iter((1..60).map(|size| {
            if size % 10 == 0 {
                insist(&mut span, |span| span.grow(KIB << (size / 2)));
            }
            let handle = insist(&mut span, |span| span.try_alloc(size, 8));
            shadow.claim(handle.offset(), size, 8).unwrap();
            span.check().unwrap();
            handle
        }));
        Starving::armed(|| handles.iter().try_for_each(|&handle| span.free(handle))).unwrap();
        assert_eq!(picture(&span).1.len(), 1);
    });
    assert!(allocations > 3, "{allocations}");
}

#[test]
fn a_range_allocator_refuses_and_goes_on_and_finds_addresses_without_its_index() {
    let allocations = Starving::each_allocation(|| {
        let mut ranges = create(|| RangeAllocator::tiered(HostMemory::new(2 * KIB)));
        let (mut rng, mut live) = (Rng::new(1), Vec::new());
        for step in 0..80 {
            if step < 10 || rng.below(3) > 0 {
                let size = rng.log_uniform(64..=3000) as u64;
                live.push(insist(&mut ranges, |it| it.try_alloc(size, 16)));
            } else {
                let (handle, address) = live.swap_remove(rng.below(live.len()));
                assert_eq!(Starving::armed(|| ranges.handle_at(&address)), Ok(handle));
                match rng.one_in(2) {
                    true => insist(&mut ranges, |it| it.free_after(handle, step)),
                    false => Starving::armed(|| ranges.free_at(&address)).unwrap(),
                }
            }
            ranges.check().unwrap();
        }
        Starving::armed(|| ranges.retire(u64::MAX));
        let plan = loop {
            let before = picture(&ranges).1;
            match Starving::armed(|| ranges.plan_moves(u64::MAX)) {
                Ok(plan) => break plan,
                Err(error) => assert_eq!(error, RangeError::OutOfMemory),
            }
            assert_eq!(picture(&ranges).1, before);
            ranges.check().unwrap();
        };
        assert_ne!(plan, []);
        Starving::armed(|| ranges.commit_moves_after(0));
        ranges.check().unwrap();
        for (handle, _) in live {
            let address = ranges.pointer(handle).unwrap();
            Starving::armed(|| ranges.free_at(&address)).unwrap();
        }
        Starving::armed(|| (ranges.retire(0), ranges.trim()));
        assert_eq!(ranges.stats().capacity, 0);
    });
    assert!(allocations > 40, "{allocations}");
}
