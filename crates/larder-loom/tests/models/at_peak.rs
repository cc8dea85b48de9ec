//! What two threads' counters held at the overall peak.

use std::model;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::track::at_peak::{ROUNDS, Saved};
use crate::watched::race;

const LARGE: u64 = 1 << 20;

/// Each thread's live bytes, counted as the tracker counts them.
#[derive(Default)]
struct Counters([(AtomicU64, Saved); 2]);

impl Counters {
    fn live(&self) -> u64 {
        self.0.iter().map(|it| it.0.load(Acquire)).sum()
    }

    fn allocate(&self, thread: usize, bytes: u64) {
        let ((live, saved), before) = (&self.0[thread], self.0[thread].0.load(Acquire));
        saved.keep(ROUNDS.serial(), || [0, before]);
        live.store(before + bytes, Release);
        ROUNDS.after_rise(|| self.live());
    }

    fn free(&self, thread: usize, bytes: u64) {
        let ((live, saved), before) = (&self.0[thread], self.0[thread].0.load(Acquire));
        saved.keep(ROUNDS.serial(), || [0, before]);
        live.store(before - bytes, Release);
        let serial = ROUNDS.after_fall(bytes as usize, || self.live());
        saved.keep(serial, || [0, before]);
    }

    /// The large block is in the rows, which hold all that was measured.
    fn check(&self) {
        let held = |it: &(AtomicU64, Saved)| it.1.get(ROUNDS.serial(), [0, it.0.load(Acquire)])[1];
        let [small, large] = self.0.each_ref().map(held);
        assert_eq!(large, LARGE);
        assert!((LARGE..=small + large).contains(&ROUNDS.serial()));
    }
}

#[test]
fn a_block_that_is_freed_as_another_thread_makes_a_peak_is_in_that_peaks_rows() {
    model(|| {
        let counters = Counters::default();
        counters.allocate(1, LARGE);
        race(counters, &[|it| it.free(1, LARGE)], |it| it.allocate(0, 16)).check();
    });
}

#[test]
fn a_spike_during_another_threads_measurement_is_the_peak() {
    model(|| {
        let spike = |it: &Counters| {
            it.allocate(1, LARGE);
            it.free(1, LARGE);
        };
        race(Counters::default(), &[spike], |it| it.allocate(0, 16)).check();
    });
}
