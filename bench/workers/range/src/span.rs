//! Mixed requests in one span: the time to replace them, and how full the span gets.

use crate::requests::Request;
use crate::subjects::Ranges;
use bench_kit::clock::{quantile, time};
use bench_kit::memory::table;
use bench_kit::requests::Rng;
use bench_kit::worker::Figures;

/// About twice the mean request.
const CAPACITY_PER_RANGE: u64 = 144 << 10;
/// The sum of a thousand requests swings by some 45 MiB, and no subject may refuse one.
const HEADROOM: u64 = 48 << 20;

#[inline(never)]
fn replace_all<R: Ranges>(
    ranges: &mut R,
    live: &mut [Option<R::Handle>],
    steps: &[(u32, Request)],
) {
    for &(slot, request) in steps {
        let slot = &mut live[slot as usize];
        ranges.give_back(slot.take().expect("every slot is in use"));
        *slot = Some(ranges.take(request).expect("the live set fits the span"));
    }
}

/// One random free and one allocation, at about half full.
pub fn churn<R: Ranges>(count: u32, scale: usize) -> Figures {
    let rng = &mut Rng::with_seed(1);
    let first = &*table(count as usize, |_| Request::mixed(rng));
    let [mut warm_up, mut timed] =
        [300_000, 1_000_000].map(|len| &*table(len, |_| (rng.u32(..count), Request::mixed(rng))));
    if R::IS_LINEAR {
        (warm_up, timed) = warm_up[..40_000].split_at(30_000);
    }
    let ranges = &mut R::create(u64::from(count) * CAPACITY_PER_RANGE + HEADROOM, count);
    let live = table(first.len(), |slot| ranges.take(first[slot]));

    let mut replace = |steps| replace_all(ranges, live, steps);
    replace(warm_up);
    let ns = time(|| (0..scale).for_each(|_| replace(timed)));
    vec![("ns", ns / (scale * timed.len()) as f64)]
}

/// The live requested bytes at the first refusal, in percent of the span; the median over seeds.
/// Each step allocates with a probability of 51%, and otherwise frees at random.
pub fn fill<R: Ranges>() -> Figures {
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
            let request = Request::mixed(rng);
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
