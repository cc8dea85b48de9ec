//! Memory going back by itself, on the mock's clock.

use super::rig::*;
use larder_sys::mock::{Call, Faults};

#[test]
fn idle_memory_goes_back_after_about_a_second() {
    // The second start has the low half of the clock wrap meanwhile.
    for start in [0, u64::from(u32::MAX) - 300] {
        let rig = Rig::new(16 * KIB);
        rig.os.advance(start);
        let thread = rig.thread();
        thread.free_all(thread.alloc_many(8, MIB));
        thread.run_for(700);
        assert!(rig.os.committed() >= 8 * MIB);
        thread.run_for(800);
        rig.assert_only_records_are_left();
    }
}

#[test]
fn memory_that_is_reused_stays() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    thread.run_for(10);
    thread.free(thread.alloc(4 * MIB));
    for _ in 0..10 {
        thread.run_for(300);
        assert!(rig.os.committed() >= 4 * MIB);
        thread.free(thread.alloc(4 * MIB));
    }
}

#[test]
fn a_busy_program_hands_memory_back_in_short_steps() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    thread.free_all(thread.alloc_many(10, 10 * MIB));
    for _ in 0..2000 {
        let before = rig.os.committed();
        rig.os.advance(1);
        thread.free(thread.try_alloc(layout(16), true).unwrap());
        assert!(before.saturating_sub(rig.os.committed()) <= 8 * MIB);
    }
    rig.assert_only_records_are_left();
}

#[test]
fn a_program_that_allocates_once_a_frame_hands_memory_back() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    thread.free_all(thread.alloc_many(8, MIB));
    for _ in 0..3 * 60 {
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
    thread.run_for(2500);
    assert!((1..10).contains(&(rig.os.calls() - before)));
    rig.os.set_faults(Faults::default());
    thread.run_for(1500);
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
        consumer.run_for(2500);
        rig.assert_only_records_are_left();
    }
}

#[test]
fn a_thread_that_ends_without_its_hook_is_evicted() {
    let rig = Rig::new(4 * KIB);
    let survivor = rig.thread();
    let work = move || {
        let thread = rig.thread();
        (1..60).for_each(|kib| thread.free(thread.alloc(kib * KIB)));
    };
    std::thread::spawn(work).join().unwrap();
    assert!(rig.os.committed() > 2 * RECORDS);
    survivor.run_for(2500);
    assert_eq!(rig.central.stats().threads, 1);
    rig.assert_only_records_are_left();
}
