//! Back ends that panic or lie.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::device::{Device, stripe};
use crate::{KIB, MIB, picture};

#[test]
fn a_panic_while_allocating_leaves_no_run_taken() {
    for method in ["create_chunk", "key", "attach"] {
        for size in [1000, MIB] {
            let device = Device::new(KIB, 16);
            let mut ranges = device.tiered().with_kept_chunks(0);
            stripe(&mut ranges, 1);
            let before = picture(&ranges).1;
            device.ledger.borrow_mut().panics_in = Some(method);
            assert!(catch_unwind(AssertUnwindSafe(|| ranges.try_alloc(size, 1))).is_err());
            assert_eq!(picture(&ranges).1, before, "{method}");
            ranges.try_alloc(2 * MIB, 1).unwrap();
            ranges.check().unwrap();
        }
    }
}

#[test]
fn a_panic_while_committing_leaves_every_allocation_usable() {
    for method in ["moved", "detach", "release_chunk"] {
        let device = Device::new(KIB, 16);
        let mut ranges = device.plain().with_kept_chunks(0);
        stripe(&mut ranges, 4);
        let moves = ranges.plan_moves(MIB).unwrap();
        ranges.free(moves[5].handle).unwrap();
        device.ledger.borrow_mut().panics_in = Some(method);
        assert!(catch_unwind(AssertUnwindSafe(|| ranges.commit_moves())).is_err());
        for handle in Vec::from_iter(ranges.handles()) {
            assert_eq!(ranges.data(handle).copied(), ranges.pointer(handle));
            ranges.free(handle).unwrap();
        }
        drop(ranges);
        assert!(device.ledger.borrow().attached.is_empty(), "{method}");
    }
}

#[test]
fn chunks_that_share_a_key_are_named_by_the_check_and_still_released() {
    let device = Device::new(KIB, 16);
    device.ledger.borrow_mut().has_one_key = true;
    let mut ranges = device.plain();
    let handles = stripe(&mut ranges, 3);
    assert!(ranges.check().unwrap_err().to_string().contains("key"));
    let hidden = ranges.pointer(handles[0]).unwrap();
    assert!(ranges.free_at(&hidden).is_err());
    drop(ranges);
    device.assert_all_returned();
}
