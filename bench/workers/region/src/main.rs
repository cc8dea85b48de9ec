//! The region suite's worker, with every subject.

mod heaps;
mod mixes;
mod pools;

use bench_kit::worker::{Case, main_of_subjects};
use heaps::Heap;
use larder_core::{pool::Pool, region::Region};
use mixes::{SMALL, WIDE, churn, fill};
use pools::ObjectPool;
use std::process::ExitCode;

#[rustfmt::skip]
fn heap_cases<H: Heap>() -> Vec<Case> {
    vec![
        Case { name: "small-10k", run: |scale| churn::<H>(SMALL, 10_000, scale) },
        Case { name: "small-200k", run: |scale| churn::<H>(SMALL, 200_000, scale) },
        Case { name: "wide-1k", run: |scale| churn::<H>(WIDE, 1000, scale) },
        Case { name: "fill-small", run: |_| fill::<H>(SMALL, 0.55, 3) },
        Case { name: "fill-wide", run: |_| fill::<H>(WIDE, 0.51, 51) },
    ]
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
