//! The `zone` suite: every subject is in the worker `zone`.

use super::{Repeatable, Suite};
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::{FLOOR, LARDER, Row, Target, geometric_mean, with_metric};
use crate::runner::{Figures, run_worker};
use crate::{builder, options::Options};
use anyhow::Result;
use std::process::Command;

const WORKER: &str = "zone";
const QUICK_CACHE: &str = "quick_cache";
const SUBJECTS: [&str; 4] = [LARDER, "lru", QUICK_CACHE, FLOOR];
/// Loads, each with a budget in MiB.
#[rustfmt::skip]
const TUNED: &[&str] = &[
    "zipf-64", "zipf-256", "zipf-512",
    "cyclic-128", "cyclic-192", "cyclic-256",
    "walk-128", "walk-192", "walk-256", "walk-320",
    "roam-64", "roam-128", "roam-256", "roam-512",
    "hub-96", "hub-160", "hub-256", "hub-512",
    "alternate-128", "alternate-192", "alternate-256",
];
/// The policy's constants must not be chosen by these.
#[rustfmt::skip]
const KEPT_ASIDE: &[&str] = &[
    "fashion-64", "fashion-256", "fashion-512",
    "cutscenes-128", "cutscenes-256", "cutscenes-512",
    "race-128", "race-256", "race-512",
    "stray-96", "stray-192", "stray-384",
    "rooms-128", "rooms-256", "rooms-384",
];

/// Groups of cases, each with the subjects that run it.
const CASES: [(&[&str], &[&str]); 6] = [
    (TUNED, &SUBJECTS),
    (KEPT_ASIDE, &SUBJECTS),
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
        format!("Assets of 1 KiB to 1 MiB, {lto} LTO")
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
        match TUNED.contains(&case) || KEPT_ASIDE.contains(&case) {
            true => self.loads.measure_once(case, subject, run),
            false => run(),
        }
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let row = |case, metric| rows.iter().find(|row| row.is(case, metric));
        let larder = |case, metric| row(case, metric)?.median(LARDER);
        let reloads = || with_metric(rows, "reloaded_mib");
        let over_peer = || reloads().filter_map(|row| Some((row.case, row.lead()?.recip())));
        let mean_of = |loads: &[&str]| {
            geometric_mean(
                over_peer()
                    .filter(|it| loads.contains(&it.0))
                    .map(|it| it.1),
            )
        };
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
            Target::new(
                "Reloads over the better peer's, mean of the tuned loads",
                AtMost(1.0),
                mean_of(TUNED),
            ),
            Target::new(
                "Reloads over the better peer's, mean of the loads kept aside",
                AtMost(1.0),
                mean_of(KEPT_ASIDE),
            ),
            Target::for_each(
                "Reloads over the better peer's, worst load",
                AtMost(1.1),
                over_peer(),
            ),
            Target::for_each(
                "Reloads over Belady's, worse cyclic load",
                AtMost(1.25),
                reloads()
                    .filter(|row| row.case.starts_with("cyclic"))
                    .filter_map(|row| Some((row.case, row.larder_over(FLOOR)?))),
            ),
            Target::new(
                "Bytes moved per byte loaded on zipf-256",
                AtMost(0.5),
                larder("zipf-256", "moved_per_loaded"),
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
