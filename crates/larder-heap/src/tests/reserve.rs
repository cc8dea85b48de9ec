//! The reserve.

use super::rig::*;
use crate::segment::SEGMENT;

#[test]
fn frames_within_the_reserve_make_no_os_call() {
    for page_size in PAGE_SIZES {
        let rig = Rig::new(page_size);
        let thread = rig.thread();
        rig.central.reserve(16 * MIB).unwrap();
        thread.trim();
        let before = rig.os.calls();
        for size in [100, 5000, 60 * KIB, 200 * KIB] {
            thread.free_all(thread.alloc_many(30, size));
            thread.run_for(600);
        }
        assert_eq!(rig.os.calls(), before);
        rig.central.reserve(0).unwrap();
        thread.trim();
        rig.assert_only_records_are_left();
    }
}

#[test]
fn a_fresh_reserve_serves_one_block_of_its_own_size() {
    for size in [3 * MIB, SEGMENT / 8 * 7] {
        let rig = Rig::new(4 * KIB);
        let thread = rig.thread();
        rig.central.reserve(size).unwrap();
        let before = rig.os.calls();
        thread.free(thread.alloc(size));
        assert_eq!(rig.os.calls(), before, "a reserve of {size} bytes");
    }
}

#[test]
fn idle_memory_does_not_keep_a_reserve_from_fitting_the_limit() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    rig.central.set_limit(Some(16 * MIB));
    let pairs: Vec<_> = (0..12)
        .map(|_| (thread.alloc(MIB), thread.alloc(80 * KIB)))
        .collect();
    pairs.into_iter().for_each(|(large, _)| thread.free(large));
    assert_eq!(rig.central.reserve(8 * MIB), Ok(()));
}

#[test]
fn the_reserve_is_used_before_memory_that_was_freed_earlier_or_later() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    let [earlier, later] = [40 * MIB, 3 * MIB].map(|size| thread.untouched(size));
    drop(earlier);
    rig.central.reserve(16 * MIB).unwrap();
    let untouched = later.range();
    drop(later);
    let before = rig.os.calls();
    let frame: Vec<_> = (0..15).map(|_| thread.untouched(MIB)).collect();
    assert!(
        frame
            .iter()
            .all(|block| !untouched.contains(&block.range().start))
    );
    drop(frame);
    thread.run_for(12_000);
    assert_eq!(rig.os.calls(), before);
}

#[test]
fn blocks_of_any_size_lie_within_the_reserve() {
    for (count, size) in [(7, 30 * MIB), (3, 63 * MIB), (1, 200 * MIB)] {
        let rig = Rig::new(4 * KIB);
        rig.os.allow_moves();
        let thread = rig.thread();
        rig.central.reserve(240 * MIB).unwrap();
        let before = rig.os.work();
        for size in [size, MIB, size] {
            let count = if size == MIB { 200 } else { count };
            drop(
                (0..count)
                    .map(|_| thread.untouched(size))
                    .collect::<Vec<_>>(),
            );
            thread.run_for(10_000);
            rig.check();
        }
        let new = rig.os.work().committed - before.committed;
        assert!(new <= 8 * MIB, "{new} new bytes for {size}");
    }
}

#[test]
fn a_reserve_does_not_lower_what_fits_under_the_limit() {
    let fit = |reserve: usize, size: usize| {
        let rig = Rig::new(4 * KIB);
        let thread = rig.thread();
        rig.central.set_limit(Some(256 * MIB));
        rig.central.reserve(reserve).unwrap();
        assert!(!rig.central.yield_reserve(257 * MIB));
        let next = || {
            let retry = || {
                rig.central
                    .yield_reserve(size)
                    .then(|| thread.try_untouched(size))?
            };
            thread.try_untouched(size).or_else(retry)
        };
        let blocks: Vec<_> = std::iter::from_fn(next).collect();
        rig.check();
        blocks.len()
    };
    for size in [3 * MIB, 30 * MIB, 50 * MIB, 84 * MIB, 255 * MIB] {
        assert!(fit(240 * MIB, size) >= fit(0, size), "blocks of {size}");
    }
}
