//! Frame marks and named marks.

use larder::track::{self, Level};

use crate::support::*;

#[test]
fn a_frame_has_exact_figures() {
    at_each(COUNTING_LEVELS, |_| {
        assert_eq!(track::last_frame(), None);
        let old = Block::new(4096);
        track::frame();
        let before = track::last_frame().unwrap().live_bytes;
        let _kept = [Block::new(64), Block::new(MIB)];
        drop((old, Block::new(256)));
        track::mark("level 2 loaded");
        track::frame();
        let frame = track::last_frame().unwrap();
        assert_eq!((frame.allocations, frame.frees), (3, 2));
        assert_eq!(frame.allocated_bytes, 64 + MIB as u64 + 256);
        assert_eq!(frame.freed_bytes, 4096 + 256);
        assert_eq!(frame.live_bytes, before + 64 + MIB as u64 - 4096);

        track::frame();
        let idle = track::last_frame().unwrap();
        assert_eq!((idle.allocations, idle.frees), (0, 0));
        assert_eq!(idle.live_bytes, frame.live_bytes);
        assert_eq!(track::totals().frames, 3);
    });
}

#[test]
fn what_other_threads_do_falls_in_exactly_one_frame() {
    at_each(COUNTING_LEVELS, |_| {
        let (mut allocations, mut freed_bytes) = (0, 0);
        let mut end_frame = || {
            track::frame();
            let frame = track::last_frame().unwrap();
            allocations += frame.allocations;
            freed_bytes += frame.freed_bytes;
            allocations
        };
        let churn = |_| drop(Block::new(100));
        beside(3, churn, || while end_frame() < 50_000 {});
        end_frame();
        let usage = track::totals().usage;
        assert_eq!(allocations, usage.allocations);
        assert_eq!(freed_bytes, usage.freed_bytes);
    });
}

#[test]
fn marks_are_harmless_while_tracking_is_off() {
    at(Level::Off, || {
        track::frame();
        track::mark(&"€".repeat(10_000));
        assert_eq!((track::totals().frames, track::last_frame()), (1, None));
    });
}
