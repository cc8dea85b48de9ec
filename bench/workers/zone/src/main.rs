//! The zone suite's worker, with every subject.

mod compaction;
mod hits;
mod loads;
mod reloads;
mod scaling;

use bench_kit::requests::{Rng, Sizes};
use bench_kit::worker::{Case, main_of_subjects};
use larder::lock::{NoLock, SystemLock};
use loads::ASSET_SIZES;
use scaling::{Picks, operations};
use std::process::ExitCode;

const BUDGET: usize = 256 << 20;
const SMALL_SIZES: Sizes = Sizes(&[(1.0, 256, 16 << 10)]);

fn rng() -> Rng {
    Rng::with_seed(1)
}

/// Each load at each of its budgets in MiB, on one cache, and then that cache's other cases.
macro_rules! cases {
    ($replay:path $(, $name:literal => $run:expr)* $(,)?) => {
        cases!(@ $replay, [
            zipf: 64 256 512, cyclic: 128 192 256, walk: 128 192 256 320, roam: 64 128 256 512,
            hub: 96 160 256 512, alternate: 128 192 256,
            fashion: 64 256 512, cutscenes: 128 256 512, race: 128 256 512, stray: 96 192 384,
            rooms: 128 256 384
        ] $(, $name => $run)*)
    };
    (@ $replay:path, [$($load:ident: $($mib:literal)+),+] $(, $name:literal => $run:expr)*) => {
        vec![
            $($(Case {
                name: concat!(stringify!($load), "-", $mib),
                run: |_| $replay(&loads::$load(&mut rng()), $mib << 20),
            },)+)+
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
