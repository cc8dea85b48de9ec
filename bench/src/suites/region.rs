//! The `region` suite: every subject is in the worker `region`.

use super::Suite;
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::{LARDER, Row, Target, geometric_mean, with_metric};
use crate::runner::{Figures, run_worker};
use crate::{builder, options::Options};
use anyhow::Result;
use std::cell::RefCell;
use std::collections::HashMap;
use std::process::Command;

const WORKER: &str = "region";
const SLAB: &str = "slab";
/// No target judges this case.
const BATCH: &str = "pool-batch";

#[derive(Default)]
pub struct Region {
    /// Fill is the same in every run, so each case and subject is measured once.
    fills: RefCell<HashMap<[String; 2], Figures>>,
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
        let key = [subject, case].map(String::from);
        if let Some(figures) = self.fills.borrow().get(&key) {
            return Ok(figures.clone());
        }
        let figures = run_worker(Command::new(builder::worker_path(WORKER, options)).args(&key))?;
        if case.starts_with("fill") {
            self.fills.borrow_mut().insert(key, figures.clone());
        }
        Ok(figures)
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
