//! What is faulted in ahead of the program, and what is not.

use super::rig::*;
use crate::HugePages;
use crate::central::MOST_POPULATED;

/// Allocates `sizes` in turn until `total` is reached, with `pause_ms` after each MiB.
fn grow(rig: Rig, sizes: &[usize], total: usize, pause_ms: u64) -> Vec<Untouched> {
    let (thread, mut blocks, mut bytes) = (rig.thread(), Vec::new(), 0);
    for &size in sizes.iter().cycle() {
        let before = rig.os.work().populated;
        blocks.push(thread.untouched(size));
        assert!(rig.os.work().populated - before <= MOST_POPULATED);
        rig.os
            .advance(((bytes + size) / MIB - bytes / MIB) as u64 * pause_ms);
        bytes += size;
        if bytes >= total {
            break;
        }
    }
    rig.check();
    blocks
}

#[test]
fn blocks_that_the_program_does_not_touch_are_not_faulted_in() {
    for size in [16 * KIB, 64 * KIB, 256 * KIB, 10 * MIB] {
        let rig = Rig::new(4 * KIB);
        let _fibers = grow(rig, &[KIB, size], 400 * MIB, 0);
        let (populated, records) = (rig.os.work().populated, 400 * MIB / size * KIB);
        assert!(populated <= records, "{populated} bytes for {size}");
    }
}

#[test]
fn a_heap_that_is_filled_quickly_gets_huge_pages_unless_told_not_to() {
    for size in [KIB, 32 * KIB, MIB] {
        for policy in [HugePages::Auto, HugePages::Never] {
            let rig = Rig::new(4 * KIB);
            rig.os.set_all_touched(true);
            rig.central.set_huge_pages(policy);
            let _level = grow(rig, &[size], 100 * MIB, 1);
            let work = rig.os.work();
            assert!(work.populated > 70 * MIB, "{work:?} for {size}");
            match policy {
                HugePages::Auto => assert!(work.populated_huge > 40 * MIB, "{work:?} for {size}"),
                HugePages::Never => assert_eq!(work.populated_huge, 0),
            }
        }
    }
}

#[test]
fn a_heap_that_grows_slowly_takes_no_huge_page() {
    let rig = Rig::new(4 * KIB);
    let _world = grow(rig, &[KIB], 40 * MIB, 100);
    assert_eq!(rig.os.work().populated_huge, 0);
}

#[test]
fn a_wrong_guess_wastes_a_bounded_share() {
    let rig = Rig::new(4 * KIB);
    rig.os.set_all_touched(true);
    let _textures = grow(rig, &[MIB], 80 * MIB, 0);
    rig.os.set_all_touched(false);
    let before = rig.os.work().populated;
    let _stacks = grow(rig, &[256 * KIB], 400 * MIB, 0);
    let wasted = rig.os.work().populated - before;
    assert!(wasted <= 80 * MIB / 8 + MOST_POPULATED, "{wasted}");
}

#[test]
fn idle_time_faults_memory_in_ahead_of_a_growing_world() {
    let rig = Rig::new(4 * KIB);
    let (thread, mut world) = (rig.thread(), grow(rig, &[KIB], 20 * MIB, 0));
    world.extend((0..6000).map(|_| thread.untouched(KIB)));
    let mut in_frames = 0;
    for _ in 0..100 {
        rig.os.advance(16);
        assert!(!rig.central.use_idle_time(|| 5000));
        let before = rig.os.calls();
        world.extend((0..100).map(|_| thread.untouched(KIB)));
        in_frames += rig.os.calls() - before;
    }
    assert!(in_frames <= 2, "{in_frames} calls");
    assert!(rig.central.stats().cached <= 3 * MIB);
}

#[test]
fn a_burst_in_a_large_heap_takes_no_huge_page() {
    let rig = Rig::new(4 * KIB);
    let _level = grow(rig, &[KIB], 40 * MIB, 1);
    rig.os.advance(1000);
    let before = rig.os.work();
    let _explosion = grow(rig, &[KIB], 12 * MIB, 1);
    let after = rig.os.work();
    assert!(before.populated_huge > 0 && after.populated > before.populated + 8 * MIB);
    assert_eq!(after.populated_huge, before.populated_huge);
}
