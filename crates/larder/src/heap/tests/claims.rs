//! Allocating and freeing do without a store that somebody else has claimed.

use std::sync::mpsc;
use std::time::Duration;

use super::rig::*;

/// Runs `work` with its own store claimed throughout, so that waiting for it would never end.
fn finishes_while_claimed(work: fn(Tenant, Vec<Block>)) {
    let (done, finished) = mpsc::channel();
    std::thread::spawn(move || {
        let rig = Rig::new(4 * KIB);
        let thread = rig.tenant();
        let earlier = thread.alloc_many(3001, 500);
        let store = &thread.local.unwrap().heap().store;
        store.shelves.try_with(|_| work(thread, earlier)).unwrap();
        thread.trim();
        rig.assert_only_records_are_left();
        done.send(()).unwrap();
    });
    finished.recv_timeout(Duration::from_secs(60)).unwrap();
}

#[test]
fn a_refill_does_not_wait_for_a_claimed_store() {
    finishes_while_claimed(|thread, mut blocks| {
        for size in [16, 500, 9000, 64 * KIB] {
            blocks.extend(thread.alloc_many(MIB / size.max(500), size));
        }
        thread.free_all(blocks);
    });
}

#[test]
fn a_flush_does_not_wait_for_a_claimed_store() {
    finishes_while_claimed(|thread, blocks| {
        thread.free_all(blocks);
        thread.run_for(1000);
    });
}

#[test]
fn blocks_sent_to_a_claimed_store_are_not_lost() {
    let rig = Rig::new(4 * KIB);
    let owner = rig.tenant();
    let blocks = owner.alloc_many(3000, 500);
    rig.os.advance(10_000);
    let store = &owner.local.unwrap().heap().store;
    let sent = store.shelves.try_with(|_| rig.visitor().free_all(blocks));
    assert!(sent.is_some());
    assert!(owner.trim() > MIB);
    rig.assert_only_records_are_left();
}
