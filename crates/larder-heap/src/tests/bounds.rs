//! How much work one call does, and that no lock which others wait for is held meanwhile.

use std::alloc::Layout;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::rig::*;
use crate::central::{FRAME_STEPS, STEP_BYTES, STEP_PIECES};
use crate::segment::SEGMENT;

/// The bytes that `work` hands back, and its calls to the system.
fn cost_of(rig: Rig, work: impl FnOnce()) -> (usize, usize) {
    let before = (rig.os.work().released, rig.os.calls());
    work();
    (rig.os.work().released - before.0, rig.os.calls() - before.1)
}

/// A level of `count` blocks of which every `stride`th is freed, long ago.
fn overdue(count: usize, size: usize, stride: usize) -> (Rig, TestThread) {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    let level: Vec<_> = (0..count).map(|_| thread.untouched(size)).collect();
    level.into_iter().step_by(stride).for_each(drop);
    rig.os.advance(60_000);
    (rig, thread)
}

#[test]
fn no_call_hands_back_more_than_a_step_however_much_is_overdue() {
    for (count, size, stride) in [(900, MIB, 1), (3, 300 * MIB, 1), (4000, 80 * KIB, 2)] {
        let (rig, thread) = overdue(count, size, stride);
        for _ in 0..4 * 60 {
            rig.os.advance(16);
            let (in_frame, _) = cost_of(rig, || {
                for _ in 0..200 {
                    let (bytes, calls) = cost_of(rig, || thread.free(thread.alloc(16)));
                    // A segment's header goes with its last piece.
                    assert!(bytes <= STEP_BYTES + RECORDS, "{bytes} bytes");
                    assert!(calls <= 2 * STEP_PIECES, "{calls} calls");
                }
            });
            assert!(
                in_frame <= count * size / stride / 30,
                "{in_frame} in a frame"
            );
        }
        let stats = rig.central.stats();
        assert!(
            stats.cached <= stats.committed / 8 + STEP_BYTES,
            "{stats:?}"
        );
        rig.check();
    }
}

#[test]
fn freeing_never_calls_the_system() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    let blocks = [100 * KIB, 20 * MIB, 500 * MIB].map(|size| thread.untouched(size));
    assert_eq!(cost_of(rig, || drop(blocks)), (0, 0));
}

#[test]
fn the_books_are_never_locked_during_a_system_call() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    for moves in [false, true] {
        let rig = Rig::new(4 * KIB);
        if moves {
            rig.os.allow_moves();
        }
        rig.os.set_all_touched(true);
        rig.os.observe(Some(Box::leak(Box::new(move || {
            assert!(rig.central.spans.try_lock().is_some());
            CALLS.fetch_add(1, Relaxed);
        }))));
        let thread = rig.thread();
        let aligned = Layout::from_size_align(MIB, SEGMENT).unwrap();
        thread.free(thread.try_alloc(aligned, false).unwrap());
        for size in [KIB, MIB, 30 * MIB, 70 * MIB] {
            let mut blocks: Vec<_> = (0..3).map(|_| thread.untouched(size)).collect();
            [2, 1, 5]
                .iter()
                .for_each(|times| _ = blocks[0].resize(times * size));
        }
        thread.run_for(9000);
        rig.central.reserve(8 * MIB).unwrap();
        rig.central.reserve(0).unwrap();
        thread.trim();
        rig.assert_only_records_are_left();
    }
    assert!(CALLS.load(Relaxed) > 100);
}

#[test]
fn marked_frames_take_the_work_from_allocations_and_share_it_evenly() {
    let (rig, thread) = overdue(600, MIB, 1);
    let mut shares = Vec::new();
    rig.central.end_frame();
    for _ in 0..4 * 60 {
        rig.os.advance(16);
        let in_calls = cost_of(rig, || (0..50).for_each(|_| thread.free(thread.alloc(16))));
        assert_eq!(in_calls.0, 0);
        shares.push(cost_of(rig, || rig.central.end_frame()).0);
    }
    let most = *shares.iter().max().unwrap();
    assert!(most <= (4 * MIB).min(FRAME_STEPS * STEP_BYTES), "{most}");
    rig.assert_only_records_are_left();
}

#[test]
fn idle_time_does_the_work_within_its_budget() {
    let (rig, thread) = overdue(200, MIB, 1);
    // A MiB takes 100 µs to hand back.
    let idle_for = |budget: usize| {
        let before = rig.os.work().released;
        let spent = || (rig.os.work().released - before) / (MIB / 100);
        let has_more = rig.central.use_idle_time(|| budget.saturating_sub(spent()));
        assert!(spent() <= budget + 25, "{} µs of {budget}", spent());
        has_more
    };
    assert!([0, 10, 300, 1000, 5000].into_iter().all(idle_for));
    assert!(rig.os.committed() < 150 * MIB);
    assert!(!idle_for(100_000));
    rig.assert_only_records_are_left();

    // While idle time keeps up, allocations do none of the work.
    drop(thread.untouched(50 * MIB));
    for _ in 0..20 * 60 {
        rig.os.advance(16);
        assert_eq!(cost_of(rig, || thread.free(thread.alloc(16))).0, 0);
        idle_for(10_000);
    }
    rig.assert_only_records_are_left();
}

#[test]
fn background_work_alone_hands_everything_back_within_ten_seconds() {
    let rig = Rig::new(4 * KIB);
    let workers = [(); 4].map(|()| rig.thread());
    for worker in workers {
        (1..60).for_each(|kib| worker.free(worker.alloc(kib * KIB)));
        (0..9000).for_each(|_| drop(worker.untouched(MIB)));
        drop([48 * MIB, 48 * MIB, 100 * MIB].map(|size| worker.untouched(size)));
    }
    assert!(rig.central.stats().thread_cached >= 4 * MIB);
    let (mut now, mut reclaimed_at) = (0, 0);
    while now < 9900 {
        let sleep = rig.central.work_in_background(&mut reclaimed_at).into();
        rig.os.advance(sleep);
        now += sleep;
    }
    rig.assert_only_records_are_left();
}
