//! Compaction in steps, beside `memmove` of the same bytes between the same addresses.

use bench_kit::clock::time;
use bench_kit::requests::{Rng, Sizes};
use bench_kit::worker::Figures;
use larder_core::zone::{Event, Request, Zone};
use std::hint::black_box;

const STEP: usize = 2 << 20;

/// Offsets in the zone's memory.
struct Move {
    from: usize,
    to: usize,
    size: usize,
}

/// A zone that was nearly full, and has lost one block in ten.
fn riddled(memory: &mut [u8], sizes: Sizes) -> Zone<'_> {
    let rng = &mut Rng::with_seed(1);
    let sizes = sizes.totalling(rng, memory.len() as u64 / 16 * 15);
    let zone = Zone::new(memory).expect("a zone");
    let allocate = |&size: &u32| zone.try_alloc(Request::bytes(size as usize).align(16));
    for handle in Vec::from_iter(sizes.iter().map(allocate)) {
        if rng.u32(..10) == 0 {
            (handle.and_then(|handle| zone.free(handle))).expect("a live block");
        }
    }
    zone
}

/// Compacts once untimed, and returns the moves in each step, as the hook heard of them.
fn rehearse(memory: &mut [u8], sizes: Sizes) -> Vec<Vec<Move>> {
    let (base, mut steps) = (memory.as_ptr().addr(), Vec::<Vec<Move>>::new());
    let zone = riddled(memory, sizes);
    zone.set_hook(|event| match (event, steps.last_mut()) {
        (Event::BeforeCompaction, _) => steps.push(Vec::new()),
        (Event::Moved { from, to, size, .. }, Some(step)) => {
            let (from, to) = (from.addr() - base, to.addr() - base);
            step.push(Move { from, to, size });
        }
        _ => {}
    });
    compact(&zone);
    drop(zone);
    steps
}

fn compact(zone: &Zone<'_>) {
    while !zone.compact_step(STEP).is_done {}
}

fn bytes(step: &[Move]) -> usize {
    step.iter().map(|one| one.size).sum()
}

fn per_mib(ns: f64, steps: &[Vec<Move>]) -> (&'static str, f64) {
    let moved: usize = steps.iter().map(|step| bytes(step)).sum();
    ("ns", ns * f64::from(1 << 20) / moved as f64)
}

pub fn larder(budget: usize, sizes: Sizes) -> Figures {
    let mut memory = vec![1; budget];
    let steps = rehearse(&mut memory, sizes);
    let zone = riddled(&mut memory, sizes);
    let ns = time(|| compact(&zone));
    let largest = steps.iter().map(|step| bytes(step)).fold(0, usize::max);
    let step_over_budget = ("step_over_budget", largest as f64 / STEP as f64);
    vec![per_mib(ns, &steps), step_over_budget]
}

pub fn memmove(budget: usize, sizes: Sizes) -> Figures {
    let mut memory = vec![1; budget];
    let steps = rehearse(&mut memory, sizes);
    let ns = time(|| {
        for &Move { from, to, size } in steps.iter().flatten() {
            memory.copy_within(from..from + size, to);
        }
        black_box(&memory);
    });
    vec![per_mib(ns, &steps)]
}
