//! The `heap` suite: the cases of cases/heap, in the worker `heap-SUBJECT`.

use super::Suite;
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::{LARDER, Row, Target, geometric_mean, with_metric};
use crate::runner::{Figures, run_worker};
use crate::{builder, options::Options};
use anyhow::Result;
use std::process::Command;

/// Larder with `HugePages::Never`, on the cases that huge pages bear on. It is not a peer.
const SMALL_PAGES: &str = "larder-4k";
const HUGE_PAGE_CASES: [&str; 2] = ["churn", "growth-stall"];

pub struct Heap;

fn worker(subject: &str) -> String {
    format!(
        "heap-{}",
        if subject == SMALL_PAGES {
            LARDER
        } else {
            subject
        }
    )
}

impl Suite for Heap {
    fn cases(&self) -> Vec<&'static str> {
        heap_cases::CASES.iter().map(|case| case.name).collect()
    }

    fn subjects(&self) -> Vec<&'static str> {
        vec![
            LARDER,
            "mimalloc",
            "snmalloc",
            "rpmalloc",
            "jemalloc",
            "glibc",
            SMALL_PAGES,
        ]
    }

    fn method(&self, options: &Options) -> String {
        let lto = if options.no_lto { "no" } else { "fat" };
        format!("Each subject as the global allocator, {lto} LTO")
    }

    fn build(&self, subject: &str, options: &Options) -> Result<()> {
        builder::worker(&worker(subject), options)
    }

    fn measure(&self, case: &str, subject: &str, options: &Options) -> Result<Figures> {
        let mut command = Command::new(builder::worker_path(&worker(subject), options));
        if subject == SMALL_PAGES {
            if !HUGE_PAGE_CASES.contains(&case) {
                return Ok(Figures::new());
            }
            command.env("NO_HUGE_PAGES", "1");
        }
        run_worker(command.arg(case))
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let leads = || with_metric(rows, "ns").filter_map(|row| Some((row.case, row.lead()?)));
        let mean = geometric_mean(leads().map(|(_, lead)| lead));
        let churn = |metric| rows.iter().find(|row| row.is("churn", metric));
        let peak = churn("rss_mib").and_then(|row| row.larder_over("mimalloc"));
        let latency = churn("p999_ns").and_then(Row::lead).map(f64::recip);
        vec![
            Target::new(
                "Speed over each case's fastest peer, geometric mean",
                AtLeast(1.15),
                mean,
            ),
            Target::for_each(
                "Speed over the fastest peer, worst case",
                AtLeast(0.85),
                leads(),
            ),
            Target::new("Churn's peak memory over mimalloc's", AtMost(1.1), peak),
            Target::new(
                "Churn's p99.9 latency over the best peer's",
                AtMost(1.0),
                latency,
            ),
        ]
    }
}
