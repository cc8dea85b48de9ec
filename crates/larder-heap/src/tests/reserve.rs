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
