//! The time that a load takes, and how full a span gets.

use crate::loads::{Load, Shape, Step};
use crate::subjects::Ranges;
use bench_kit::clock::{quantile, time};
use bench_kit::memory::table;
use bench_kit::requests::Rng;
use bench_kit::worker::Figures;

/// How long a subject that scans gets for warming up, and again for the timing.
const PATIENCE_NS: f64 = 15e6;

/// Gives `None` at the first refusal.
#[inline(never)]
pub fn apply<R: Ranges>(
    ranges: &mut R,
    live: &mut [Option<R::Handle>],
    steps: &[Step],
) -> Option<()> {
    for &(slot, request) in steps {
        let slot = &mut live[slot as usize];
        if let Some(handle) = slot.take() {
            ranges.give_back(handle);
        }
        if let Some(request) = request {
            *slot = Some(ranges.take(request)?);
        }
    }
    Some(())
}

/// The time of one allocation and its free, in a span that is at most half full.
pub fn churn<R: Ranges>(load: Load, scale: usize) -> Figures {
    let ranges = &mut R::create(2 * load.peak_bytes(), load.slots);
    let live = table(load.slots as usize, |_| None);
    let [first, warm_up, timed] = (load.parts).map(|part| &*table(part.len(), |at| part[at]));
    let mut has_refused = apply(ranges, live, first).is_none();
    let mut run = |steps: &[Step]| {
        let (mut ns, mut allocations) = (0.0, 0);
        for slice in steps.chunks(if R::IS_LINEAR { 500 } else { steps.len() }) {
            ns += time(|| has_refused |= apply(ranges, live, slice).is_none());
            allocations += slice.iter().filter(|step| step.1.is_some()).count();
            if ns > PATIENCE_NS && allocations > 0 {
                break;
            }
        }
        ns / allocations as f64
    };
    run(warm_up);
    let ns: f64 = (0..scale).map(|_| run(timed)).sum();
    assert!(R::MAY_REFUSE || !has_refused, "the live set fits the span");
    Vec::from_iter((!has_refused).then_some(("ns", ns / scale as f64)))
}

/// The live requested bytes at the first refusal, in percent of the span; the median over seeds.
/// Each step allocates with a probability of 51%, and otherwise frees at random.
pub fn fill<R: Ranges>(shape: Shape) -> Figures {
    const CAPACITY: u32 = 256 << 20;
    let fill_with = |seed| {
        let (rng, mut live) = (&mut Rng::with_seed(seed), Vec::new());
        let mut ranges = R::create(CAPACITY.into(), 20_000);
        loop {
            if rng.f64() >= 0.51 && !live.is_empty() {
                let (handle, _) = live.swap_remove(rng.usize(..live.len()));
                ranges.give_back(handle);
                continue;
            }
            let request = shape(rng);
            let Some(handle) = ranges.take(request) else {
                let bytes: u32 = live.iter().map(|(_, size)| size).sum();
                return 100.0 * f64::from(bytes) / f64::from(CAPACITY);
            };
            live.push((handle, request.size));
        }
    };
    let mut fills: Vec<f64> = (1..=31).map(fill_with).collect();
    vec![("fill", quantile(&mut fills, 0.5))]
}
