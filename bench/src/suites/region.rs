//! The `region` suite: every subject is in the worker `region`.

use super::{Repeatable, Suite};
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::{LARDER, Row, Target, geometric_mean, with_metric};
use crate::runner::{Figures, run_worker};
use crate::{builder, options::Options};
use anyhow::Result;
use std::process::Command;

const WORKER: &str = "region";
const SLAB: &str = "slab";
/// No target judges this case.
const BATCH: &str = "pool-batch";

#[derive(Default)]
pub struct Region {
    fills: Repeatable,
}

impl Suite for Region {
    fn cases(&self) -> Vec<&'static str> {
        vec![
            "small-10k",
            "small-200k",
            "wide-1k",
            "fill-small",
            "fill-wide",
            "pool-1k",
            "pool-100k",
            BATCH,
        ]
    }

    fn subjects(&self) -> Vec<&'static str> {
        vec![LARDER, "talc", "rlsf", "dlmalloc", SLAB]
    }

    fn method(&self, options: &Options) -> String {
        let lto = if options.no_lto { "no" } else { "fat" };
        format!("One block of 64 MiB, or a pool of 64 B objects, unlocked, {lto} LTO")
    }

    fn build(&self, _subject: &str, options: &Options) -> Result<()> {
        builder::worker(WORKER, options)
    }

    fn measure(&self, case: &str, subject: &str, options: &Options) -> Result<Figures> {
        if subject != LARDER && case.starts_with("pool") != (subject == SLAB) {
            return Ok(Figures::new());
        }
        let path = builder::worker_path(WORKER, options);
        let run = || run_worker(Command::new(&path).args([subject, case]));
        match case.starts_with("fill") {
            true => self.fills.measure_once(case, subject, run),
            false => run(),
        }
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let judged = || with_metric(rows, "ns").filter(|row| row.case != BATCH);
        let leads = || judged().filter_map(|row| Some((row.case, row.lead()?)));
        let latency = |call: &str| {
            let metric = format!("{call}_p999_ns");
            Target::for_each(
                &format!("p99.9 latency of {call} over rlsf's, worst case"),
                AtMost(1.1),
                with_metric(rows, &metric)
                    .filter_map(|row| Some((row.case, row.larder_over("rlsf")?))),
            )
        };
        let fill = |mix: &str, bound| {
            let case = format!("fill-{mix}");
            let row = rows.iter().find(|row| row.is(&case, "fill"));
            Target::new(
                &format!("Live bytes over the block's at the first refusal, {mix} mix"),
                AtLeast(bound),
                row.and_then(|row| Some(row.median(LARDER)? / 100.0)),
            )
        };
        vec![
            Target::new(
                "Speed over each case's fastest peer, geometric mean",
                AtLeast(1.2),
                geometric_mean(leads().map(|(_, lead)| lead)),
            ),
            Target::for_each(
                "Speed over the fastest peer, worst case",
                AtLeast(0.9),
                leads(),
            ),
            latency("allocate"),
            latency("free"),
            fill("small", 0.93),
            fill("wide", 0.89),
        ]
    }
}
