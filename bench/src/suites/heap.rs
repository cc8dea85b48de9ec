//! The `heap` suite: the cases of cases/heap, in the worker `heap-SUBJECT`, and those of cxx/heap.

use super::Suite;
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::{LARDER, Row, Target, geometric_mean, with_metric};
use crate::runner::{Figures, run_worker};
use crate::{builder, cxx, libraries, options::Options, overrides};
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

const TCMALLOC: &str = "tcmalloc";
pub const ALLOCATORS: [&str; 7] = [
    LARDER, MIMALLOC, "snmalloc", "rpmalloc", "jemalloc", TCMALLOC, "glibc",
];

pub struct Heap {
    pub lto: bool,
}

fn is_medium(case: &str) -> bool {
    (heap_cases::MEDIUM_CASES.iter()).any(|medium| medium.name == case)
}

fn is_cxx(case: &str) -> bool {
    CXX_CASES.contains(&case)
}

fn build_cxx(subject: &str) -> Result<()> {
    const CASES: &str = "heap/cases.cpp";
    let name = worker(subject);
    match subject {
        LARDER => cxx::worker(&name, &[CASES, "heap/larder.cpp"], &cxx::larder_library()?),
        MIMALLOC => cxx::worker(&name, &[CASES], &overrides::static_mimalloc()?),
        _ => Ok(()),
    }
}

/// The package that holds a subject.
pub fn worker(subject: &str) -> String {
    match subject {
        SMALL_PAGES => "heap-larder".into(),
        TCMALLOC => "heap-glibc".into(),
        _ => format!("heap-{subject}"),
    }
}

/// Starts a subject's worker. tcmalloc is the system's library, preloaded.
pub fn command(subject: &str, options: &Options) -> Result<Command> {
    let mut command = Command::new(builder::worker_path(&worker(subject), options));
    if subject == TCMALLOC {
        command.envs(libraries::preload(subject)?.map(|library| ("LD_PRELOAD", library)));
    }
    Ok(command)
}

impl Suite for Heap {
    fn cases(&self) -> Vec<&'static str> {
        let rust = heap_cases::CASES.iter().chain(heap_cases::MEDIUM_CASES);
        rust.map(|case| case.name).chain(CXX_CASES).collect()
    }

    fn subjects(&self) -> Vec<&'static str> {
        [&ALLOCATORS[..], &[SMALL_PAGES]].concat()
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
        let mut command = command(subject, options)?;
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
            let rows = with_metric(rows, "ns").filter(|row| !is_medium(row.case));
            let rows = rows.filter(move |row| is_cxx(row.case) == cxx);
            rows.filter_map(|row| Some((row.case, row.lead()?)))
        };
        let mean = |cxx| geometric_mean(leads(cxx).map(|(_, lead)| lead));
        let churn = |metric| rows.iter().find(|row| row.is("churn", metric));
        let peak = churn("rss_mib").and_then(|row| row.larder_over(MIMALLOC));
        let latency = churn("p999_ns").and_then(Row::lead).map(f64::recip);
        let lead = |name| Some(leads(false).find(|(case, _)| *case == name)?.1);
        let medium = with_metric(rows, "ns").filter(|row| is_medium(row.case));
        let medium = medium.filter_map(|row| Some((row.case, row.larder_over(MIMALLOC)?)));
        vec![
            Target::new(
                "Speed over each case's fastest peer, geometric mean",
                AtLeast(if self.lto { 1.25 } else { 1.15 }),
                mean(false),
            ),
            Target::for_each(
                "Speed over the fastest peer, worst case",
                AtLeast(0.85),
                leads(false),
            ),
            Target::new(
                "A large tree's speed over the best peer's",
                AtLeast(1.0),
                lead("tree"),
            ),
            Target::new(
                "A short thread's speed over the best peer's",
                AtLeast(1.0),
                lead("short-thread"),
            ),
            Target::for_each(
                "Time of 64 KiB to 1 MiB over mimalloc's, worst case",
                AtMost(1.25),
                medium,
            ),
            Target::new("Churn's peak memory over mimalloc's", AtMost(1.1), peak),
            Target::new(
                "Churn's p99.9 latency over the best peer's",
                AtMost(1.0),
                latency,
            ),
            Target::new(
                "Speed of C++'s new and delete over mimalloc's, geometric mean",
                AtLeast(1.1),
                mean(true),
            ),
        ]
    }
}
