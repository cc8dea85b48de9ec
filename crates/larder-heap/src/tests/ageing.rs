//! Memory going back by itself, on the mock's clock.

use super::rig::*;
use crate::KeepPolicy;
use larder_sys::mock::{Call, Faults};

#[test]
fn idle_memory_stays_for_five_seconds_and_is_gone_within_ten() {
    // The second start has the slices' stamps wrap meanwhile.
    for start in [0, 250 * u64::from(u16::MAX) - 300] {
        for size in [MIB, 100 * MIB] {
            let rig = Rig::new(16 * KIB);
            rig.os.advance(start);
            let thread = rig.thread();
            drop(
                (0..300 * MIB / size)
                    .map(|_| thread.untouched(size))
                    .collect::<Vec<_>>(),
            );
            thread.run_for(4990);
            assert!(rig.os.committed() >= 300 * MIB);
            thread.run_for(4000);
            rig.assert_only_records_are_left();
        }
    }
}

/// The bytes that each of five bursts must commit.
fn bursts(rig: Rig, thread: TestThread, size: usize, period_ms: u64) -> [usize; 5] {
    [(); 5].map(|()| {
        thread.run_for(period_ms);
        let before = rig.os.work().committed;
        drop(
            (0..128 * MIB / size)
                .map(|_| thread.untouched(size))
                .collect::<Vec<_>>(),
        );
        rig.os.work().committed - before
    })
}

#[test]
fn memory_that_is_needed_again_and_again_stays() {
    for size in [MIB, 64 * MIB] {
        for (period_ms, to_learn) in [(1200, 1), (4800, 1), (6500, 2), (12_000, 2), (30_000, 2)] {
            let rig = Rig::new(4 * KIB);
            let thread = rig.thread();
            let new = bursts(rig, thread, size, period_ms);
            assert!(
                new[to_learn..].iter().all(|&new| new <= MIB),
                "{new:?} every {period_ms} ms"
            );
            thread.run_for(period_ms * 3 / 2 + 9000);
            rig.assert_only_records_are_left();
        }
    }
}

#[test]
fn what_is_needed_again_does_not_keep_the_rest() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    bursts(rig, thread, MIB, 20_000);
    drop((0..900).map(|_| thread.untouched(MIB)).collect::<Vec<_>>());
    thread.run_for(9000);
    let committed = rig.os.committed();
    assert!((100 * MIB..140 * MIB).contains(&committed), "{committed}");
}

#[test]
fn a_headroom_in_proportion_to_the_live_heap_stays() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    let mut level: Vec<_> = (0..400).map(|_| thread.untouched(MIB)).collect();
    level.truncate(160);
    thread.run_for(20_000);
    assert!((19 * MIB..21 * MIB).contains(&rig.central.stats().cached));
}

#[test]
fn memory_that_the_program_asks_to_keep_stays_until_a_trim() {
    let keep = |free_bytes, huge_mappings| KeepPolicy {
        free_bytes,
        huge_mappings,
    };
    for (policy, kept) in [
        (keep(usize::MAX, false), 140),
        (keep(30 * MIB, false), 30),
        (keep(0, true), 100),
    ] {
        let rig = Rig::new(4 * KIB);
        let thread = rig.thread();
        rig.central.set_keep_policy(policy);
        drop([40 * MIB, 100 * MIB].map(|size| thread.untouched(size)));
        thread.run_for(20_000);
        assert_eq!(rig.central.stats().cached / MIB, kept);
        thread.trim();
        rig.assert_only_records_are_left();
    }
}

#[test]
fn a_program_that_allocates_once_a_frame_hands_memory_back() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    drop((0..300).map(|_| thread.untouched(MIB)).collect::<Vec<_>>());
    for _ in 0..10 * 60 {
        rig.os.advance(16);
        thread.free(thread.alloc(16));
    }
    rig.assert_only_records_are_left();
}

#[test]
fn a_failed_release_is_tried_again_but_not_at_once() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    thread.free(thread.alloc(MIB));
    rig.os.set_faults(Faults {
        every: Some(Call::Decommit),
        ..Faults::default()
    });
    let before = rig.os.calls();
    thread.run_for(9000);
    assert!((1..10).contains(&(rig.os.calls() - before)));
    rig.os.set_faults(Faults::default());
    thread.run_for(9000);
    rig.assert_only_records_are_left();
}

#[test]
fn blocks_of_a_sleeping_or_ended_thread_go_back() {
    for ends in [false, true] {
        let rig = Rig::new(4 * KIB);
        let (producer, consumer) = (rig.thread(), rig.thread());
        let blocks = producer.alloc_many(4096, KIB);
        if ends {
            producer.leave();
        }
        consumer.free_all(blocks);
        consumer.run_for(9000);
        rig.assert_only_records_are_left();
    }
}

#[test]
fn a_thread_that_ends_without_its_hook_is_evicted() {
    let rig = Rig::new(4 * KIB);
    let survivor = rig.thread();
    let work = move || {
        let thread = rig.thread();
        (0..600).for_each(|turn| thread.free(thread.alloc((1 + turn % 60) * KIB)));
    };
    std::thread::spawn(work).join().unwrap();
    assert!(rig.os.committed() > 2 * RECORDS);
    survivor.run_for(9000);
    assert_eq!(rig.central.stats().threads, 1);
    rig.assert_only_records_are_left();
}
