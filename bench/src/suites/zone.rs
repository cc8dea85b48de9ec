//! The `zone` suite: every subject is in the worker `zone`.

use super::{Repeatable, Suite};
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::{FLOOR, LARDER, Row, Target, with_metric};
use crate::runner::{Figures, run_worker};
use crate::{builder, options::Options};
use anyhow::Result;
use std::process::Command;

const WORKER: &str = "zone";
const QUICK_CACHE: &str = "quick_cache";
const SUBJECTS: [&str; 4] = [LARDER, "lru", QUICK_CACHE, FLOOR];
const LOADS: [&str; 5] = ["zipf", "cyclic-1.1", "cyclic-1.5", "walk-1000", "walk-1800"];

/// Groups of cases, each with the subjects that run it.
const CASES: [(&[&str], &[&str]); 5] = [
    (&LOADS, &SUBJECTS),
    (&["compact", "compact-small"], &[LARDER, FLOOR]),
    (&["hit", "hit-sync"], &[LARDER, QUICK_CACHE]),
    (&["random-10k", "random-100k", "random-1m"], &[LARDER]),
    (&["fixed-10k", "fixed-100k", "fixed-1m"], &[LARDER]),
];

#[derive(Default)]
pub struct Zone {
    loads: Repeatable,
}

impl Suite for Zone {
    fn cases(&self) -> Vec<&'static str> {
        CASES.map(|(cases, _)| cases).concat()
    }

    fn subjects(&self) -> Vec<&'static str> {
        SUBJECTS.into()
    }

    fn method(&self, options: &Options) -> String {
        let lto = if options.no_lto { "no" } else { "fat" };
        format!("Assets in 256 MiB, {lto} LTO")
    }

    fn build(&self, _subject: &str, options: &Options) -> Result<()> {
        builder::worker(WORKER, options)
    }

    fn measure(&self, case: &str, subject: &str, options: &Options) -> Result<Figures> {
        let mut groups = CASES.iter();
        if !groups.any(|(cases, subjects)| cases.contains(&case) && subjects.contains(&subject)) {
            return Ok(Figures::new());
        }
        let path = builder::worker_path(WORKER, options);
        let run = || run_worker(Command::new(&path).args([subject, case]));
        match LOADS.contains(&case) {
            true => self.loads.measure_once(case, subject, run),
            false => run(),
        }
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let row = |case, metric| rows.iter().find(|row| row.is(case, metric));
        let larder = |case, metric| row(case, metric)?.median(LARDER);
        let reloads = || with_metric(rows, "reloaded_mib");
        let growth = |(operation, metric)| {
            let (most, fewest) = (larder("fixed-1m", metric)?, larder("fixed-10k", metric)?);
            Some((operation, most / fewest))
        };
        let operations = [
            ("hit", "hit_ns"),
            ("free", "free_ns"),
            ("allocate", "allocate_ns"),
        ];
        vec![
            Target::for_each(
                "Reloads over the better peer's, worst load",
                AtMost(1.15),
                reloads().filter_map(|row| Some((row.case, row.lead()?.recip()))),
            ),
            Target::for_each(
                "Reloads over Belady's, worse cyclic load",
                AtMost(1.25),
                reloads()
                    .filter(|row| row.case.starts_with("cyclic"))
                    .filter_map(|row| Some((row.case, row.larder_over(FLOOR)?))),
            ),
            Target::new(
                "Bytes moved per byte loaded on zipf",
                AtMost(0.5),
                larder("zipf", "moved_per_loaded"),
            ),
            Target::new(
                "Compaction's speed over memmove's",
                AtLeast(0.8),
                row("compact", "ns").and_then(|row| Some(row.larder_over(FLOOR)?.recip())),
            ),
            Target::for_each(
                "Largest step over its budget",
                AtMost(1.0),
                with_metric(rows, "step_over_budget")
                    .filter_map(|row| Some((row.case, row.median(LARDER)?))),
            ),
            Target::new(
                "A hit's time over quick_cache's",
                AtMost(1.5),
                row("hit", "ns").and_then(|row| row.larder_over(QUICK_CACHE)),
            ),
            Target::for_each(
                "Time among a million blocks over 10,000, fixed set",
                AtMost(1.25),
                operations.into_iter().filter_map(growth),
            ),
        ]
    }
}
