//! The reserve: memory that is faulted in at load time and kept.

use larder_testkit::isolated;

use crate::support::*;

pub const RESERVE: usize = 48 * MIB;

#[test]
fn the_reserve_is_resident_and_survives_use_and_trim() {
    isolated(|| {
        let baseline = Baseline::now();
        HEAP.reserve(RESERVE).unwrap();
        assert!(baseline.growth() >= RESERVE - MIB);
        drop(fill(RESERVE * 3 / 4, 4 * KIB));
        baseline.assert_growth_below(RESERVE + SLACK);
        drop(fill(2 * RESERVE, MIB));
        HEAP.trim();
        assert!(baseline.growth() >= RESERVE - MIB, "{:?}", HEAP.stats());
        baseline.assert_growth_below(RESERVE + SLACK);
        assert_eq!(HEAP.stats().reserved, RESERVE);
        assert_heap_works();
    });
}

#[test]
fn a_huge_block_from_the_reserve_is_resident_before_it_is_written() {
    isolated(|| {
        let baseline = Baseline::now();
        HEAP.reserve(96 * MIB).unwrap();
        let _block = Buffer::untouched(70 * MIB);
        assert!(baseline.growth() >= 94 * MIB, "{}", baseline.growth());
    });
}

#[test]
fn a_reserve_replaces_the_last_and_zero_gives_it_up() {
    isolated(|| {
        let baseline = Baseline::now();
        for bytes in [RESERVE, RESERVE, 2 * RESERVE, RESERVE / 2, 0] {
            HEAP.reserve(bytes).unwrap();
            HEAP.trim();
            assert_eq!(HEAP.stats().reserved, bytes);
            assert!(baseline.growth() + MIB >= bytes, "{:?}", HEAP.stats());
            baseline.assert_growth_below(bytes + SLACK);
            HEAP.check().unwrap();
        }
    });
}

#[test]
fn a_reserve_faults_in_memory_that_was_committed_but_never_touched() {
    isolated(|| {
        let baseline = Baseline::now();
        drop(Buffer::untouched(RESERVE));
        HEAP.reserve(RESERVE).unwrap();
        assert!(baseline.growth() >= RESERVE - MIB, "{:?}", HEAP.stats());
    });
}

#[test]
fn a_refused_reserve_keeps_the_last_one() {
    isolated(|| {
        let baseline = Baseline::now();
        HEAP.reserve(16 * MIB).unwrap();
        HEAP.set_limit(Some(32 * MIB));
        assert!(HEAP.reserve(64 * MIB).is_err());
        HEAP.trim();
        assert_eq!(HEAP.stats().reserved, 16 * MIB);
        assert!(baseline.growth() >= 15 * MIB);
    });
}
