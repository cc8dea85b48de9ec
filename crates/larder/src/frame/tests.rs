//! Cost follows the job. A step is a move to the next slot.

use std::cell::Cell;
use std::thread;

use super::slots::Slots;

thread_local!(static STEPS: Cell<usize> = const { Cell::new(0) });

pub(super) fn count_step() {
    STEPS.set(STEPS.get() + 1);
}

#[test]
fn a_claim_does_not_search_the_other_threads_slots() {
    let mut slots = Slots::new();
    (0..50).for_each(|_| slots.add().unwrap());
    for _ in 0..2 {
        let claim = || {
            STEPS.set(0);
            slots.claim().unwrap();
            assert!(STEPS.get() <= 2);
        };
        claim();
        (0..99).for_each(|_| thread::scope(|scope| _ = scope.spawn(claim)));
        assert_eq!(slots.release_all().count(), 100);
    }
}
