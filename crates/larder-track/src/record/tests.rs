//! The shared peak and the shards against plain sums, and how much work they take.

use std::cell::Cell;

use larder_testkit::Rng;

use super::peak::{Allowance, Amounts, Part, Peak, Totals};

#[derive(Default)]
struct Threads {
    parts: [(Totals, Allowance); 3],
    peak: Peak,
    /// How often the parts have been listed, which only shared work does.
    listings: Cell<usize>,
    live: Cell<Amounts>,
    highest: Cell<Amounts>,
}

impl Threads {
    fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        self.listings.set(self.listings.get() + 1);
        self.parts.iter().map(|part| Part(&part.0, &part.1))
    }

    fn allocate(&self, thread: usize, size: i64) {
        let (totals, allowance) = &self.parts[thread];
        Totals::add(&totals.allocated, [1, size]);
        (self.peak).after_rise(Part(totals, allowance), [1, size], || self.parts());
        let ([blocks, bytes], highest) = (self.live.get(), self.highest.get());
        self.live.set([blocks + 1, bytes + size]);
        (self.highest).set([highest[0].max(blocks + 1), highest[1].max(bytes + size)]);
    }

    fn free(&self, thread: usize, size: i64) {
        let (totals, allowance) = &self.parts[thread];
        (self.peak).before_fall(Part(totals, allowance), || self.parts());
        Totals::add(&totals.freed, [1, size]);
        self.live
            .update(|[blocks, bytes]| [blocks - 1, bytes - size]);
    }
}

#[test]
fn a_shared_peak_is_exact_whichever_threads_allocate_and_free() {
    let mut rng = Rng::for_test(15);
    for _ in 0..2000 {
        let (threads, mut sizes) = (Threads::default(), Vec::new());
        for _ in 0..rng.below(200) {
            if sizes.is_empty() || rng.one_in(2) {
                sizes.push(rng.log_uniform(1..=5000) as i64);
                threads.allocate(rng.below(3), sizes[sizes.len() - 1]);
            } else {
                threads.free(rng.below(3), sizes.swap_remove(rng.below(sizes.len())));
            }
        }
        sizes.into_iter().for_each(|size| threads.free(0, size));
        assert_eq!(threads.peak.get(|| threads.parts()), threads.highest.get());
    }
}

#[test]
fn threads_that_only_allocate_share_no_work() {
    let threads = Threads::default();
    (0..100_000).for_each(|step| threads.allocate(step % 3, 16));
    assert!(threads.listings.get() < 10, "{:?}", threads.listings);
}

#[test]
fn two_threads_in_a_steady_state_share_almost_no_work() {
    let mut rng = Rng::for_test(16);
    for batch in [1, 16, 1000] {
        let threads = Threads::default();
        let mut held = [(Vec::new(), true), (Vec::new(), true)];
        for _ in 0..2 {
            threads.listings.set(0);
            for _ in 0..200_000 {
                let thread = rng.below(2);
                let (sizes, is_filling) = &mut held[thread];
                if *is_filling {
                    sizes.push(rng.within(16..=128) as i64);
                    threads.allocate(thread, sizes[sizes.len() - 1]);
                } else {
                    threads.free(thread, sizes.pop().unwrap());
                }
                *is_filling = sizes.is_empty() || *is_filling && sizes.len() < batch;
            }
        }
        // One balancing lists the parts nine times.
        let balancings = threads.listings.get() / 9;
        assert!(balancings < 2000, "{balancings} with batches of {batch}");
    }
}
