//! The `heap` suite: the cases of cases/heap, in the worker `heap-SUBJECT`, and those of cxx/heap.

use super::Suite;
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::{LARDER, Row, Target, geometric_mean, with_metric};
use crate::runner::{Figures, run_worker};
use crate::{builder, cxx, mimalloc, options::Options};
use anyhow::Result;
use std::process::Command;

/// Larder with `HugePages::Never`, on the cases that huge pages bear on. It is not a peer.
const SMALL_PAGES: &str = "larder-4k";
const HUGE_PAGE_CASES: [&str; 2] = ["churn", "growth-stall"];

/// Through C++'s global operators, for Larder and mimalloc.
const CXX_CASES: [&str; 9] = [
    "cxx-hot-constant",
    "cxx-hot-runtime",
    "cxx-batch-lifo",
    "cxx-batch-fifo",
    "cxx-batch-random",
    "cxx-churn",
    "cxx-producer-consumer",
    "cxx-larson",
    "cxx-containers",
];
const MIMALLOC: &str = "mimalloc";

pub struct Heap;

fn is_cxx(case: &str) -> bool {
    CXX_CASES.contains(&case)
}

fn build_cxx(subject: &str) -> Result<()> {
    const CASES: &str = "heap/cases.cpp";
    let name = worker(subject);
    match subject {
        LARDER => cxx::worker(&name, &[CASES, "heap/larder.cpp"], &cxx::larder_library()?),
        MIMALLOC => cxx::worker(&name, &[CASES], &mimalloc::static_override()?),
        _ => Ok(()),
    }
}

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
        let rust = heap_cases::CASES.iter().map(|case| case.name);
        rust.chain(CXX_CASES).collect()
    }

    fn subjects(&self) -> Vec<&'static str> {
        vec![
            LARDER,
            MIMALLOC,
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
        let cases = options.select_cases(self.cases())?;
        if cases.iter().any(|case| is_cxx(case)) {
            build_cxx(subject)?;
        }
        if cases.iter().any(|case| !is_cxx(case)) {
            builder::worker(&worker(subject), options)?;
        }
        Ok(())
    }

    fn measure(&self, case: &str, subject: &str, options: &Options) -> Result<Figures> {
        if is_cxx(case) {
            if ![LARDER, MIMALLOC].contains(&subject) {
                return Ok(Figures::new());
            }
            return run_worker(Command::new(cxx::worker_path(&worker(subject))).arg(case));
        }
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
        let leads = |cxx| {
            let rows = with_metric(rows, "ns").filter(move |row| is_cxx(row.case) == cxx);
            rows.filter_map(|row| Some((row.case, row.lead()?)))
        };
        let mean = |cxx| geometric_mean(leads(cxx).map(|(_, lead)| lead));
        let churn = |metric| rows.iter().find(|row| row.is("churn", metric));
        let peak = churn("rss_mib").and_then(|row| row.larder_over(MIMALLOC));
        let latency = churn("p999_ns").and_then(Row::lead).map(f64::recip);
        vec![
            Target::new(
                "Speed over each case's fastest peer, geometric mean",
                AtLeast(1.15),
                mean(false),
            ),
            Target::for_each(
                "Speed over the fastest peer, worst case",
                AtLeast(0.85),
                leads(false),
            ),
            Target::new("Churn's peak memory over mimalloc's", AtMost(1.1), peak),
            Target::new(
                "Churn's p99.9 latency over the best peer's",
                AtMost(1.0),
                latency,
            ),
            Target::new(
                "Speed of C++'s new and delete over mimalloc's, geometric mean",
                AtLeast(1.0),
                mean(true),
            ),
        ]
    }
}
