//! The zone suite's worker, with every subject.

mod compaction;
mod hits;
mod loads;
mod reloads;
mod scaling;

use bench_kit::requests::{Rng, Sizes};
use bench_kit::worker::{Case, main_of_subjects};
use larder::lock::{NoLock, SystemLock};
use loads::{ASSET_SIZES, Load};
use scaling::{Picks, operations};
use std::process::ExitCode;

const BUDGET: usize = 256 << 20;
const SMALL_SIZES: Sizes = Sizes(&[(1.0, 256, 16 << 10)]);

fn rng() -> Rng {
    Rng::with_seed(1)
}

/// The five loads on one cache, and then its other cases.
#[rustfmt::skip]
macro_rules! cases {
    ($replay:path $(, $name:literal => $run:expr)* $(,)?) => {
        vec![
            Case { name: "zipf", run: |_| $replay(&Load::zipf(&mut rng(), BUDGET)) },
            Case { name: "cyclic-1.1", run: |_| $replay(&Load::cyclic(&mut rng(), BUDGET, 1.1)) },
            Case { name: "cyclic-1.5", run: |_| $replay(&Load::cyclic(&mut rng(), BUDGET, 1.5)) },
            Case { name: "walk-1000", run: |_| $replay(&Load::walk(&mut rng(), BUDGET, 1000)) },
            Case { name: "walk-1800", run: |_| $replay(&Load::walk(&mut rng(), BUDGET, 1800)) },
            $(Case { name: $name, run: $run },)*
        ]
    };
}

fn main() -> ExitCode {
    let larder = cases![
        reloads::larder,
        "compact" => |_| compaction::larder(BUDGET, ASSET_SIZES),
        "compact-small" => |_| compaction::larder(BUDGET, SMALL_SIZES),
        "hit" => hits::larder::<NoLock>,
        "hit-sync" => hits::larder::<SystemLock>,
        "random-10k" => |scale| operations(10_000, Picks::Random, scale),
        "random-100k" => |scale| operations(100_000, Picks::Random, scale),
        "random-1m" => |scale| operations(1_000_000, Picks::Random, scale),
        "fixed-10k" => |scale| operations(10_000, Picks::Fixed, scale),
        "fixed-100k" => |scale| operations(100_000, Picks::Fixed, scale),
        "fixed-1m" => |scale| operations(1_000_000, Picks::Fixed, scale),
    ];
    let quick_cache = cases![
        reloads::quick_cache,
        "hit" => hits::quick_cache,
        "hit-sync" => hits::quick_cache_sync,
    ];
    let floor = cases![
        reloads::belady,
        "compact" => |_| compaction::memmove(BUDGET, ASSET_SIZES),
        "compact-small" => |_| compaction::memmove(BUDGET, SMALL_SIZES),
    ];
    main_of_subjects(&[
        ("larder", larder),
        ("lru", cases![reloads::lru]),
        ("quick_cache", quick_cache),
        ("floor", floor),
    ])
}
