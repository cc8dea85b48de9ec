//! The range suite's worker, with every subject.

mod chunked;
mod loads;
mod requests;
mod span;
mod subjects;

use bench_kit::worker::{Case, main_of_subjects};
use chunked::{Chunked, lifetimes, replay, shrinking};
use larder_core::range::OffsetAllocator;
use loads::{Load, aligned, fixed, level, mips, powers, queue, random, stack, wide};
use requests::Request;
use span::{churn, fill};
use std::process::ExitCode;
use subjects::Ranges;

/// Nothing is tuned on the loads that are set aside.
#[rustfmt::skip]
fn timed_cases<R: Ranges>() -> Vec<Case> {
    macro_rules! load {
        ($name:literal, $shape:expr, $order:expr, $live:literal) => {
            Case { name: $name, run: |scale| churn::<R>(Load::new($shape, $order, $live), scale) }
        };
    }
    vec![
        load!("live-1k", Request::mixed, random, 1000),
        load!("live-100k", Request::mixed, random, 100_000),
        load!("mix-queue", Request::mixed, queue, 4000),
        load!("fixed-queue", fixed, queue, 4000),
        load!("fixed-level", fixed, level, 4000),
        load!("powers-random", powers, random, 4000),
        load!("powers-level", powers, level, 4000),
        load!("mips-stack", mips, stack, 4000),
        load!("mips-level", mips, level, 4000),
        load!("wide-random", wide, random, 4000),
        load!("wide-stack", wide, stack, 4000),
        load!("aligned-queue", aligned, queue, 4000),
        load!("aligned-stack", aligned, stack, 4000),
        load!("aside-mix-stack", Request::mixed, stack, 1000),
        load!("aside-mix-level", Request::mixed, level, 10_000),
        load!("aside-fixed-random", fixed, random, 10_000),
        load!("aside-fixed-stack", fixed, stack, 10_000),
        load!("aside-powers-queue", powers, queue, 10_000),
        load!("aside-powers-stack", powers, stack, 1000),
        load!("aside-mips-random", mips, random, 10_000),
        load!("aside-mips-queue", mips, queue, 1000),
        load!("aside-wide-queue", wide, queue, 10_000),
        load!("aside-wide-level", wide, level, 10_000),
        load!("aside-aligned-random", aligned, random, 10_000),
        load!("aside-aligned-level", aligned, level, 1000),
    ]
}

#[rustfmt::skip]
fn span_cases<R: Ranges>() -> Vec<Case> {
    [timed_cases::<R>(), vec![
        Case { name: "fill", run: |_| fill::<R>(Request::mixed) },
        Case { name: "fill-mips", run: |_| fill::<R>(mips) },
    ]].concat()
}

#[rustfmt::skip]
fn chunk_cases<const TIERED: bool>() -> Vec<Case> {
    [timed_cases::<Chunked<TIERED>>(), vec![
        Case { name: "chunks-mix", run: |scale| replay::<TIERED>(&shrinking(), scale) },
        Case { name: "chunks-lifetimes", run: |scale| replay::<TIERED>(&lifetimes(), scale) },
    ]].concat()
}

fn main() -> ExitCode {
    main_of_subjects(&[
        ("larder", span_cases::<OffsetAllocator>()),
        (
            "offset-allocator",
            span_cases::<offset_allocator::Allocator>(),
        ),
        ("xalloc", span_cases::<xalloc::SysTlsf<u64>>()),
        (
            "range-alloc",
            span_cases::<range_alloc::RangeAllocator<u64>>(),
        ),
        ("larder-chunks", chunk_cases::<false>()),
        ("larder-tiers", chunk_cases::<true>()),
    ])
}
