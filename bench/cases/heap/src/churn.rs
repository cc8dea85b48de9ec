//! Live sets too large for the processor's caches.

use crate::block::{Block, Slot, empty_slots, fill, replace, replace_all};
use bench_kit::clock::{quantile, time};
use bench_kit::memory::{peak_resident_mib, table};
use bench_kit::requests::{Replacement, Rng, Sizes};
use bench_kit::worker::Figures;

pub const MIXED: Sizes = Sizes(&[(99.5, 16, 4 << 10), (0.5, 4 << 10, 64 << 10)]);
const LARGE: Sizes = Sizes(&[(1.0, 64 << 10, 4 << 20)]);

/// 100 MiB live. The latencies come from a later stretch, since reading the clock costs time.
pub fn mixed(scale: usize) -> Figures {
    let rng = &mut Rng::with_seed(1);
    let first = MIXED.totalling(rng, 100 << 20);
    let [warm_up, timed, clocked] =
        [250_000, 500_000, 200_000].map(|count| MIXED.replacements(rng, first.len(), count));
    let latencies = table(clocked.len(), |_| 0.0);
    let slots = empty_slots(first.len());

    fill(slots, first);
    replace_all(slots, warm_up);
    let ns = time_each(slots, timed, scale);
    for (latency, &request) in latencies.iter_mut().zip(clocked) {
        *latency = time(|| replace(slots, request));
    }
    vec![
        ("ns", ns),
        ("rss_mib", peak_resident_mib()),
        ("p999_ns", quantile(latencies, 0.999)),
    ]
}

pub fn large_buffers(scale: usize) -> Figures {
    let rng = &mut Rng::with_seed(1);
    let first = LARGE.list(rng, 32);
    let [warm_up, timed] = [500, 2000].map(|count| LARGE.replacements(rng, first.len(), count));
    let slots = empty_slots(first.len());

    fill(slots, first);
    replace_all(slots, warm_up);
    let ns = time_each(slots, timed, scale);
    vec![("ns", ns), ("rss_mib", peak_resident_mib())]
}

/// The slowest allocation, with its first touch, while an empty heap grows. There is nothing to repeat.
pub fn growth_stall(_scale: usize) -> Figures {
    let sizes = MIXED.totalling(&mut Rng::with_seed(1), 100 << 20);
    let mut worst = 0.0;
    for (slot, &size) in empty_slots(sizes.len()).iter_mut().zip(sizes) {
        worst = time(|| *slot = Some(Block::new(size))).max(worst);
    }
    vec![("max_ns", worst)]
}

fn time_each(slots: &mut [Slot], requests: &[Replacement], scale: usize) -> f64 {
    time(|| (0..scale).for_each(|_| replace_all(slots, requests))) / (scale * requests.len()) as f64
}
