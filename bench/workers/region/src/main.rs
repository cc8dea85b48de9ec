//! The region suite's worker, with every subject.

mod heaps;
mod loads;
mod mixes;
mod pools;
mod script;

use bench_kit::worker::{Case, main_of_subjects};
use heaps::Heap;
use larder_core::{pool::Pool, region::Region};
use loads::{Mix, Order};
use mixes::{SMALL, WIDE, churn, fill};
use pools::ObjectPool;
use std::process::ExitCode;

/// Each mix in each order.
macro_rules! generated {
    ($($name:literal $mix:ident),*) => {
        [$(
            generated!($name, "-queue", $mix, Queue),
            generated!($name, "-stack", $mix, Stack),
            generated!($name, "-level", $mix, Level),
            generated!($name, "-random", $mix, Random),
        )*]
    };
    ($name:literal, $suffix:literal, $mix:ident, $order:ident) => {
        Case {
            name: concat!($name, $suffix),
            run: |scale| script::play::<H>(loads::script(Mix::$mix, Order::$order), scale),
        }
    };
}

#[rustfmt::skip]
fn heap_cases<H: Heap>() -> Vec<Case> {
    let generated = generated!(
        "small" Small, "medium" Medium, "fixed" Fixed, "powers" Powers, "mips" Mips, "wide" Wide,
        "aligned" Aligned
    );
    let others = [
        Case { name: "replay", run: |scale| script::play::<H>(script::from_standard_input(), scale) },
        Case { name: "small-10k", run: |scale| churn::<H>(SMALL, 10_000, scale) },
        Case { name: "small-200k", run: |scale| churn::<H>(SMALL, 200_000, scale) },
        Case { name: "wide-1k", run: |scale| churn::<H>(WIDE, 1000, scale) },
        Case { name: "fill-small", run: |_| fill::<H>(SMALL, 0.55, 1, 1) },
        Case { name: "fill-wide", run: |_| fill::<H>(WIDE, 0.51, 1, 51) },
        Case { name: "fill-batches", run: |_| fill::<H>(WIDE, 0.51, 50, 51) },
    ];
    [&generated[..], &others].concat()
}

#[rustfmt::skip]
fn pool_cases<P: ObjectPool>() -> Vec<Case> {
    vec![
        Case { name: "pool-1k", run: |scale| pools::churn::<P>(1000, scale) },
        Case { name: "pool-100k", run: |scale| pools::churn::<P>(100_000, scale) },
        Case { name: "pool-batch", run: pools::batch::<P> },
    ]
}

fn main() -> ExitCode {
    let larder = [heap_cases::<Region>(), pool_cases::<Pool>()].concat();
    main_of_subjects(&[
        ("larder", larder),
        ("talc", heap_cases::<heaps::Talc>()),
        ("rlsf", heap_cases::<heaps::Rlsf>()),
        ("dlmalloc", heap_cases::<heaps::Dlmalloc>()),
        ("slab", pool_cases::<slab::Slab<pools::Object>>()),
    ])
}
