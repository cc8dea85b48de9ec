//! Nothing jumps where blocks outgrow a segment: memory is reused, or moves to where it is needed.

use super::rig::*;
use crate::segment::SEGMENT;

fn moving_rig() -> (Rig, TestThread) {
    let rig = Rig::new(4 * KIB);
    rig.os.allow_moves();
    (rig, rig.thread())
}

#[test]
fn a_huge_block_that_is_needed_again_costs_no_system_call() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    drop(thread.untouched(63 * MIB));
    let before = rig.os.calls();
    for size in [63 * MIB, 60 * MIB, 63 * MIB] {
        rig.os.advance(1000);
        drop(thread.untouched(size));
    }
    assert_eq!(rig.os.calls(), before);
}

#[test]
fn memory_freed_in_one_size_moves_to_serve_any_other() {
    let (rig, thread) = moving_rig();
    let level = |size: usize| (0..240 * MIB / size).map(move |_| thread.untouched(size));
    drop(level(MIB).collect::<Vec<_>>());
    for size in [240 * MIB, 80 * MIB, 16 * KIB, 30 * MIB, 120 * MIB, MIB] {
        let before = rig.os.work().committed;
        drop(level(size).collect::<Vec<_>>());
        let new = rig.os.work().committed - before;
        assert!(new <= 240 * MIB / 6, "{new} new bytes for {size}");
        rig.check();
    }
    assert!(rig.central.stats().peak_committed <= 240 * MIB * 5 / 4);
}

#[test]
fn where_memory_cannot_move_the_peak_is_the_same() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    for size in [MIB, 240 * MIB, 80 * MIB, MIB] {
        drop(
            (0..240 * MIB / size)
                .map(|_| thread.untouched(size))
                .collect::<Vec<_>>(),
        );
        rig.check();
    }
    assert!(rig.central.stats().peak_committed <= 240 * MIB * 5 / 4);
}

#[test]
fn a_growing_buffer_is_never_in_two_places_and_fits_a_limit_of_its_own_size() {
    let (rig, thread) = moving_rig();
    rig.central.set_limit(Some(302 * MIB));
    let mut buffer = thread.untouched(10 * MIB);
    let _in_the_way = thread.untouched(100 * KIB);
    for mib in 11..=300 {
        assert!(buffer.resize(mib * MIB), "to {mib} MiB");
        assert!(rig.central.stats().peak_committed <= (mib + 1) * MIB);
    }
    assert!(rig.os.work().moved <= 600 * MIB);
    rig.check();
}

#[test]
fn a_buffer_keeps_its_contents_wherever_it_goes() {
    for page_size in PAGE_SIZES {
        for moves in [false, true] {
            let rig = Rig::new(page_size);
            if moves {
                rig.os.allow_moves();
            }
            let thread = rig.thread();
            let mut buffer = thread.alloc(9 * MIB + 5000);
            let in_the_way = thread.alloc(100 * KIB);
            for size in [12 * MIB, 20 * MIB, 10 * MIB, SEGMENT] {
                buffer = thread.resize(buffer, layout(size));
                assert_eq!(buffer.size(), size);
                rig.check();
            }
            thread.free_all([buffer, in_the_way]);
            thread.trim();
            rig.assert_only_records_are_left();
        }
    }
}
