//! The `track` suite: what each level of tracking costs, beside other trackers.

mod programs;

use super::Suite;
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::{Row, Target, geometric_mean, with_metric};
use crate::runner::{Figures, run_worker};
use crate::{builder, options::Options};
use anyhow::Result;
use std::process::Command;

const OFF: &str = "larder-off";
const CATEGORIES: &str = "larder-categories";
const SAMPLED: &str = "larder-sampled";
const FULL: &str = "larder-full";
const MIMALLOC: &str = "mimalloc";
const HEAPTRACK: &str = "heaptrack";
const GLIBC: &str = "glibc";
const TRACKER_CRATES: [&str; 2] = ["tracking-allocator", "dhat"];

const SIXTEEN: &str = "churn-16-categories";
const PAIRS: [&str; 2] = ["pair-1-thread", "pair-2-threads"];
const PROGRAMS: [&str; 3] = ["lua", "python", "godot"];

#[derive(Default)]
pub struct Track {
    programs: programs::Programs,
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
            OFF | CATEGORIES => Some("track-categories".into()),
            MIMALLOC if case != SIXTEEN => Some("heap-mimalloc".into()),
            _ => None,
        }
    }
}

impl Suite for Track {
    fn cases(&self) -> Vec<&'static str> {
        let heap = heap_cases::CASES.iter().map(|case| case.name);
        heap.chain([SIXTEEN]).chain(PAIRS).chain(PROGRAMS).collect()
    }

    fn subjects(&self) -> Vec<&'static str> {
        let larder = [OFF, CATEGORIES, SAMPLED, FULL];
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
        let over = |row: &Row, a, b| Some(row.median(a)? / row.median(b)?);
        let speeds = with_metric(rows, "ns").filter_map(|row| over(row, MIMALLOC, CATEGORIES));
        let sixteen = rows.iter().find(|row| row.is(SIXTEEN, "rss_mib"));
        let each_program = |what, bound, metric, ratio: &dyn Fn(&Row) -> Option<f64>| {
            let rows = with_metric(rows, metric).filter(|row| PROGRAMS.contains(&row.case));
            Target::for_each(
                what,
                bound,
                rows.filter_map(|row| Some((row.case, ratio(row)?))),
            )
        };
        let median = |case, metric, subject| {
            let row = rows.iter().find(|row| row.is(case, metric))?;
            row.median(subject)
        };
        let slowdown = |row: &Row| Some(row.median(SAMPLED)? / median(row.case, "ns", OFF)?);
        let share_of_heaptrack = |row: &Row| {
            let heaptrack = median(row.case, "capture_ns", HEAPTRACK)?;
            let added = row.median(FULL)? - median(row.case, "ns", OFF)?;
            Some(added / (heaptrack - median(row.case, "ns", GLIBC)?))
        };
        vec![
            Target::new(
                "`categories`: speed over untracked mimalloc's, geometric mean",
                AtLeast(1.0),
                geometric_mean(speeds),
            ),
            Target::new(
                "`categories`: churn's peak memory with sixteen, over `off`",
                AtMost(1.07),
                sixteen.and_then(|row| over(row, CATEGORIES, OFF)),
            ),
            each_program("`sampled`: time over `off`", AtMost(1.05), "ns", &slowdown),
            each_program(
                "The same with a capture",
                AtMost(1.05),
                "capture_ns",
                &slowdown,
            ),
            each_program(
                "`full`: time added over what heaptrack adds",
                AtMost(1.0 / 3.0),
                "ns",
                &share_of_heaptrack,
            ),
            each_program(
                "The same with a capture",
                AtMost(1.0 / 3.0),
                "capture_ns",
                &share_of_heaptrack,
            ),
            each_program(
                "`full`: count's distance from heaptrack's, as a share of it",
                AtMost(0.001),
                "allocations",
                &|row| Some((over(row, FULL, HEAPTRACK)? - 1.0).abs()),
            ),
            each_program(
                "`sampled`: a large site's distance from `full`, as a share of it",
                AtMost(0.1),
                "site_error",
                &|row| row.median(SAMPLED),
            ),
            each_program(
                "`larder report` on the `full` capture, in seconds",
                AtMost(3.0),
                "report_ns",
                &|row| Some(row.median(FULL)? / 1e9),
            ),
        ]
    }
}
