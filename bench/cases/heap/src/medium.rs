//! Churn of 64 KiB to 1 MiB, to show how its cost varies with the threads and with the heap's size.

use crate::block::{Block, Slot, empty_slots};
use bench_kit::requests::{Replacement, Rng, Sizes};
use bench_kit::worker::{Case, Figures};
use std::time::{Duration, Instant};
use std::{sync::Barrier, sync::OnceLock, thread};

const MEDIUM: Sizes = Sizes(&[(1.0, 64 << 10, 1 << 20)]);
/// Over all threads. They are played once to warm up, then over and over until the time is up.
const REQUESTS: usize = 1 << 16;
const DURATION: Duration = Duration::from_millis(200);

/// Named by their threads and their live bytes.
#[rustfmt::skip]
pub const MEDIUM_CASES: &[Case] = &[
    Case { name: "medium-1t-40m", run: |scale| churn(1, 40 << 20, scale) },
    Case { name: "medium-2t-40m", run: |scale| churn(2, 40 << 20, scale) },
    Case { name: "medium-64t-40m", run: |scale| churn(64, 40 << 20, scale) },
    Case { name: "medium-1t-4g", run: |scale| churn(1, 4 << 30, scale) },
    Case { name: "medium-2t-4g", run: |scale| churn(2, 4 << 30, scale) },
    Case { name: "medium-64t-4g", run: |scale| churn(64, 4 << 30, scale) },
];

/// The figure is elapsed time over all threads' pairs.
fn churn(threads: usize, live_bytes: u64, scale: usize) -> Figures {
    let rng = &mut Rng::with_seed(1);
    let each = MEDIUM.totalling(rng, live_bytes).len().div_ceil(threads);
    let (warm, start) = (&Barrier::new(threads), &OnceLock::new());
    let work = |slots: &mut [Slot], first: &[u32], requests: &[Replacement]| {
        for (slot, &size) in slots.iter_mut().zip(first) {
            *slot = Some(Block::sparse(size));
        }
        replace_all(slots, requests);
        warm.wait();
        let start = *start.get_or_init(Instant::now);
        let (mut pairs, mut elapsed) = (0, Duration::ZERO);
        for requests in requests.chunks(256).cycle() {
            if start.elapsed() >= DURATION * scale as u32 {
                break;
            }
            replace_all(slots, requests);
            (pairs, elapsed) = (pairs + requests.len(), start.elapsed());
        }
        // A thread's exit is not timed.
        warm.wait();
        (pairs, elapsed)
    };
    let mut lane = || {
        let requests = MEDIUM.replacements(rng, each, REQUESTS / threads);
        let (slots, first) = (empty_slots(each), MEDIUM.list(rng, each));
        move || work(slots, first, requests)
    };
    let (pairs, elapsed) = thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(lane())).collect();
        let own = lane()();
        others.into_iter().fold(own, |sum, thread| {
            let (pairs, elapsed) = thread.join().expect("the thread finishes");
            (sum.0 + pairs, sum.1.max(elapsed))
        })
    });
    vec![("ns", elapsed.as_nanos() as f64 / pairs as f64)]
}

#[inline(never)]
fn replace_all(slots: &mut [Slot], requests: &[Replacement]) {
    for request in requests {
        let slot = &mut slots[request.slot as usize];
        *slot = None;
        *slot = Some(Block::sparse(request.size));
    }
}
