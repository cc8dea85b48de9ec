//! Allocating and freeing do without an owner that somebody else has locked.

use std::sync::mpsc;
use std::time::Duration;

use super::rig::*;

/// Runs `work` with its own owner locked throughout, so that waiting for it would never end.
fn finishes_while_locked(work: fn(TestThread, Vec<Block>)) {
    let (done, finished) = mpsc::channel();
    std::thread::spawn(move || {
        let rig = Rig::new(4 * KIB);
        let thread = rig.thread();
        let earlier = thread.alloc_many(3001, 500);
        let owner = &thread.local.unwrap().heap().owner;
        owner.queues.try_with(|_| work(thread, earlier)).unwrap();
        thread.trim();
        rig.assert_only_records_are_left();
        done.send(()).unwrap();
    });
    finished.recv_timeout(Duration::from_secs(300)).unwrap();
}

#[test]
fn a_refill_does_not_wait_for_a_locked_owner() {
    finishes_while_locked(|thread, mut blocks| {
        for size in [16, 500, 9000, 64 * KIB] {
            blocks.extend(thread.alloc_many(MIB / size.max(500), size));
        }
        thread.free_all(blocks);
    });
}

#[test]
fn a_flush_does_not_wait_for_a_locked_owner() {
    finishes_while_locked(|thread, blocks| {
        thread.free_all(blocks);
        thread.run_for(1000);
    });
}

#[test]
fn blocks_sent_to_a_locked_owner_are_not_lost() {
    let rig = Rig::new(4 * KIB);
    let owner = rig.thread();
    let blocks = owner.alloc_many(3000, 500);
    rig.os.advance(10_000);
    let pages = &owner.local.unwrap().heap().owner;
    let sent = pages.queues.try_with(|_| rig.visitor().free_all(blocks));
    assert!(sent.is_some());
    assert!(owner.trim() > MIB);
    rig.assert_only_records_are_left();
}
