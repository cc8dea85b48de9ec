//! The `track` suite: what each level of tracking costs, beside other trackers.

mod programs;
mod targets;

use super::{Suite, programs::PROGRAMS};
use crate::results::{Row, Target};
use crate::runner::{Figures, run_worker};
use crate::{builder, options::Options};
use anyhow::Result;
use std::process::Command;

const OFF: &str = "larder-off";
const CATEGORIES: &str = "larder-categories";
const SAMPLED: &str = "larder-sampled";
const FULL: &str = "larder-full";
const GUARD: &str = "larder-guard";
const MIMALLOC: &str = "mimalloc";
const HEAPTRACK: &str = "heaptrack";
const GLIBC: &str = "glibc";
const TRACKER_CRATES: [&str; 2] = ["tracking-allocator", "dhat"];

/// `hot-runtime` at level `off`, once tracking or a no-allocation scope has been and gone.
const AFTERWARDS: [&str; 2] = ["after-tracking", "after-forbid"];
const PAIRS: [&str; 2] = ["pair-1-thread", "pair-2-threads"];
/// The programs that also run at `full` and under heaptrack, which is slow.
const FULLY_TRACKED: [&str; 3] = ["lua", "python", "godot"];

#[derive(Default)]
pub struct Track {
    programs: programs::Programs,
}

/// The names of the cases that change between categories.
fn category_cases() -> [&'static str; 5] {
    heap_cases::category_cases::<heap_cases::Untracked>().map(|case| case.name)
}

fn level_of(subject: &str) -> Option<&str> {
    subject.strip_prefix("larder-")
}

/// The package that runs a case on a subject, if the two go together.
fn worker(case: &str, subject: &str) -> Option<String> {
    if PROGRAMS.contains(&case) {
        None
    } else if PAIRS.contains(&case) {
        match level_of(subject) {
            Some(_) => Some("track-stacks".into()),
            None => (TRACKER_CRATES.contains(&subject)).then(|| format!("track-{subject}")),
        }
    } else {
        match subject {
            CATEGORIES | MIMALLOC if AFTERWARDS.contains(&case) => None,
            OFF | CATEGORIES => Some("track-categories".into()),
            MIMALLOC => Some("heap-mimalloc".into()),
            _ => None,
        }
    }
}

impl Suite for Track {
    fn cases(&self) -> Vec<&'static str> {
        let heap = heap_cases::CASES.iter().map(|case| case.name);
        let others = AFTERWARDS.into_iter().chain(PAIRS).chain(PROGRAMS);
        heap.chain(category_cases()).chain(others).collect()
    }

    fn subjects(&self) -> Vec<&'static str> {
        let larder = [OFF, CATEGORIES, SAMPLED, FULL, GUARD];
        [
            &larder[..],
            &[MIMALLOC],
            &TRACKER_CRATES,
            &[HEAPTRACK, GLIBC],
        ]
        .concat()
    }

    fn method(&self, options: &Options) -> String {
        let lto = if options.no_lto { "no" } else { "fat" };
        format!(
            "Workers with {lto} LTO; programs under `larder run` or heaptrack, each with glibc's output"
        )
    }

    fn build(&self, subject: &str, options: &Options) -> Result<()> {
        let cases = options.select_cases(self.cases())?;
        let mut workers: Vec<_> = (cases.iter())
            .filter_map(|case| worker(case, subject))
            .collect();
        workers.dedup();
        for package in workers {
            builder::worker(&package, options)?;
        }
        if cases.iter().any(|case| PROGRAMS.contains(case)) {
            programs::build(subject)?;
        }
        Ok(())
    }

    fn measure(&self, case: &str, subject: &str, options: &Options) -> Result<Figures> {
        if PROGRAMS.contains(&case) {
            return self.programs.measure(case, subject);
        }
        let Some(package) = worker(case, subject) else {
            return Ok(Figures::new());
        };
        let mut worker = Command::new(builder::worker_path(&package, options));
        worker.arg(case);
        worker.envs(level_of(subject).map(|level| ("LARDER_TRACK", level)));
        run_worker(&mut worker)
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        targets::all(rows)
    }
}
