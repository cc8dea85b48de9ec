//! One span.

use larder_core::BlockState::{Free, Used};
use larder_core::range::{OffsetAllocator, RangeError};
use larder_testkit::{Rng, Shadow};

use crate::{MIB, holds, picture, runs};

/// Sizes and alignments reach `1 << bits`, and the span starts at twice that. Returns the refusals.
pub fn churn(rng: &mut Rng, bits: usize, steps: usize) -> u64 {
    let any_size = |rng: &mut Rng| (rng.next_u64() >> (64 - rng.within(bits / 2..=bits))) + 1;
    let mut span = OffsetAllocator::new(2 << bits).unwrap();
    let (shadow, mut live, mut refusals) = (Shadow::new(), Vec::new(), 0);
    for step in 1..=steps {
        if step % 400 == 0 {
            let (before, more) = (span.capacity(), any_size(rng));
            span.grow(more).unwrap();
            assert_eq!(span.capacity(), before + more);
        } else if live.is_empty() || rng.below(100) < 55 {
            let holes = runs(&span, Free);
            let (size, align) = match holes.get(rng.below(4 * holes.len() + 1)) {
                Some(hole) => (hole.end - hole.start, 1 << rng.below(3)),
                None => (any_size(rng), 1 << rng.log_uniform(0..=bits)),
            };
            let before = picture(&span);
            match span.try_alloc(size, align) {
                Ok(handle) => {
                    shadow.claim(handle.offset(), size, align).unwrap();
                    assert!(handle.offset() + size <= span.capacity());
                    live.push((handle, size));
                }
                Err(RangeError::Full {
                    available,
                    largest_free,
                    ..
                }) => {
                    assert!(!holes.iter().any(|hole| holds(hole, size, align)));
                    let sizes = holes.iter().map(|hole| hole.end - hole.start);
                    assert_eq!(available, sizes.clone().sum::<u64>());
                    assert_eq!(largest_free, sizes.max().unwrap_or(0));
                    assert_eq!(picture(&span), before);
                    refusals += 1;
                }
                Err(other) => panic!("{other}"),
            }
        } else {
            let (handle, size) = live.swap_remove(rng.below(live.len()));
            assert_eq!(span.size(handle), Ok(size));
            shadow.release(handle.offset(), size).unwrap();
            span.free(handle).unwrap();
        }
        span.check().unwrap();
        assert_eq!(runs(&span, Used), shadow.live());
    }
    assert_eq!(span.stats().failures, refusals);
    for (handle, _) in live {
        span.free(handle).unwrap();
    }
    assert_eq!(picture(&span).1, [(0..span.capacity(), Free)]);
    refusals
}

#[test]
fn random_requests_never_overlap_and_are_refused_only_if_nothing_fits() {
    let mut rng = Rng::for_test(1);
    for bits in [6, 14, 40, 61] {
        assert!(churn(&mut rng, bits, 1500) > 0);
    }
}

#[test]
fn among_a_crowd_of_tight_holes_a_request_is_still_refused_only_if_nothing_fits() {
    let (mut rng, mut span) = (Rng::for_test(9), OffsetAllocator::new(60_000).unwrap());
    let mut live = Vec::from_iter(std::iter::from_fn(|| {
        span.try_alloc(rng.within(90..=110) as u64, 1).ok()
    }));
    for handle in live.extract_if(.., |_| rng.one_in(4)) {
        span.free(handle).unwrap();
    }
    let mut outcomes = [0; 2];
    for step in 0..1500 {
        let (size, align) = (rng.within(40..=95) as u64, 256 << rng.below(4));
        let fits = runs(&span, Free)
            .iter()
            .any(|hole| holds(hole, size, align));
        assert_eq!(
            span.try_alloc(size, align).map(|it| live.push(it)).is_ok(),
            fits
        );
        outcomes[usize::from(fits)] += 1;
        if rng.one_in(4) {
            span.free(live.swap_remove(rng.below(live.len()))).unwrap();
        }
        // Many small ranges outgrow the search's index.
        if step == 700 {
            (0..2000).for_each(|_| _ = span.try_alloc(1, 1));
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
    span.check().unwrap();
}

#[test]
fn a_request_fits_a_hole_exactly() {
    for sizes in [
        &[513][..],
        &[255, 67, 2],
        &[1],
        &[u64::MAX],
        &[u64::MAX - 1, 1],
    ] {
        let mut span = OffsetAllocator::new(sizes.iter().sum()).unwrap();
        let mut end = 0;
        for &size in sizes {
            assert_eq!(span.try_alloc(size, 1).unwrap().offset(), end);
            end += size;
        }
        assert!(matches!(span.try_alloc(1, 1), Err(RangeError::Full { .. })));
        span.check().unwrap();
    }
}

#[test]
fn the_greatest_sizes_and_alignments_do_not_wrap() {
    let mut span = OffsetAllocator::new(u64::MAX).unwrap();
    span.try_alloc(1, 1).unwrap();
    for (size, align) in [(u64::MAX, 1), (u64::MAX - 1, 2), (1 << 63, 1 << 63)] {
        assert!(matches!(
            span.try_alloc(size, align),
            Err(RangeError::Full { .. })
        ));
    }
    let top = span.try_alloc(u64::MAX >> 1, 1 << 63).unwrap();
    assert_eq!(top.offset(), 1 << 63);
    assert_eq!(span.try_alloc(u64::MAX >> 1, 1).unwrap().offset(), 1);
    span.check().unwrap();
}

#[test]
fn growth_joins_the_last_free_run_and_may_start_from_nothing() {
    let mut span = OffsetAllocator::new(0).unwrap();
    assert!(span.try_alloc(1, 1).is_err());
    span.grow(100).unwrap();
    span.try_alloc(60, 1).unwrap();
    span.grow(0).unwrap();
    span.grow(MIB).unwrap();
    assert_eq!(span.try_alloc(MIB + 40, 4).unwrap().offset(), 60);
    span.check().unwrap();
}

#[test]
fn there_is_no_fixed_limit_on_ranges() {
    let mut span = OffsetAllocator::new(200_000).unwrap();
    assert_eq!(
        std::iter::from_fn(|| span.try_alloc(1, 1).ok()).count(),
        200_000
    );
    span.check().unwrap();
}

#[test]
fn each_bad_input_has_its_own_error_and_changes_nothing() {
    let [mut span, mut other] = [(); 2].map(|()| OffsetAllocator::new(1000).unwrap());
    let stale = span.try_alloc(10, 1).unwrap();
    let foreign = other.try_alloc(10, 1).unwrap();
    span.free(stale).unwrap();
    assert_eq!(span.free(stale), Err(RangeError::StaleHandle));
    assert_eq!(span.try_alloc(10, 1).unwrap().offset(), stale.offset());

    let before = picture(&span);
    assert_eq!(span.try_alloc(0, 1), Err(RangeError::ZeroSize));
    for align in [0, 3, u64::MAX] {
        assert_eq!(
            span.try_alloc(1, align),
            Err(RangeError::BadAlignment(align))
        );
    }
    assert_eq!(span.free(stale), Err(RangeError::StaleHandle));
    assert_eq!(span.free(foreign), Err(RangeError::ForeignHandle));
    assert_eq!(span.grow(u64::MAX - 999), Err(RangeError::SpanTooLong));
    assert_eq!(span.reserve(usize::MAX), Err(RangeError::OutOfMemory));
    assert_eq!(
        span.try_alloc(991, 2).unwrap_err().to_string(),
        "cannot allocate 991 bytes aligned to 2: 990 bytes are free, and at most 990 in one run"
    );
    assert_eq!(picture(&span), before);
    span.check().unwrap();
}
