//! The range suite's worker, with every subject.

mod chunked;
mod requests;
mod span;
mod subjects;

use bench_kit::worker::{Case, main_of_subjects};
use chunked::{Chunked, lifetimes, replay, shrinking};
use larder_core::range::OffsetAllocator;
use span::{churn, fill};
use std::process::ExitCode;
use subjects::Ranges;

#[rustfmt::skip]
fn span_cases<R: Ranges>() -> Vec<Case> {
    vec![
        Case { name: "live-1k", run: |scale| churn::<R>(1000, scale) },
        Case { name: "live-100k", run: |scale| churn::<R>(100_000, scale) },
        Case { name: "fill", run: |_| fill::<R>() },
    ]
}

#[rustfmt::skip]
fn chunk_cases<const TIERED: bool>() -> Vec<Case> {
    vec![
        Case { name: "live-1k", run: |scale| churn::<Chunked<TIERED>>(1000, scale) },
        Case { name: "live-100k", run: |scale| churn::<Chunked<TIERED>>(100_000, scale) },
        Case { name: "chunks-mix", run: |scale| replay::<TIERED>(&shrinking(), scale) },
        Case { name: "chunks-lifetimes", run: |scale| replay::<TIERED>(&lifetimes(), scale) },
    ]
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
