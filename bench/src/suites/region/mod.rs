//! The `region` suite: every subject is in the worker `region`.

mod recording;

use super::{Repeatable, Suite};
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::{LARDER, Row, Target, geometric_mean, with_metric};
use crate::runner::{Figures, run_worker};
use crate::{builder, options::Options};
use anyhow::Result;
use std::collections::hash_map::{Entry, HashMap};
use std::{cell::RefCell, fs::File, path::PathBuf, process::Command};

const WORKER: &str = "region";
const SLAB: &str = "slab";

/// The loads that the region was tuned on.
#[rustfmt::skip]
const TUNED: &[&str] = &[
    "small-10k", "small-200k", "small-level",
    "medium-queue", "medium-level",
    "fixed-stack", "fixed-random",
    "powers-queue", "powers-level",
    "mips-stack", "mips-random",
    "wide-1k", "wide-queue", "wide-stack",
    "aligned-level", "aligned-random",
    "replay-lua", "replay-godot",
];

/// These only judge a finished design. Do not tune on them.
#[rustfmt::skip]
const ASIDE: &[&str] = &[
    "small-queue", "small-stack",
    "medium-stack", "medium-random",
    "fixed-queue", "fixed-level",
    "powers-stack", "powers-random",
    "mips-queue", "mips-level",
    "wide-level",
    "aligned-queue", "aligned-stack",
    "replay-python", "replay-sqlite", "replay-love",
];

const FILLS: &[&str] = &["fill-small", "fill-wide", "fill-batches"];
const POOLS: &[&str] = &["pool-1k", "pool-100k", "pool-batch"];

#[derive(Default)]
pub struct Region {
    fills: Repeatable,
    /// Each program is recorded once in a run, so all subjects replay the same calls.
    scripts: RefCell<HashMap<String, PathBuf>>,
}

impl Region {
    fn script(&self, program: &str) -> Result<File> {
        Ok(match self.scripts.borrow_mut().entry(program.into()) {
            Entry::Occupied(known) => File::open(known.get()),
            Entry::Vacant(new) => File::open(new.insert(recording::record(program)?)),
        }?)
    }
}

impl Suite for Region {
    fn cases(&self) -> Vec<&'static str> {
        [TUNED, ASIDE, FILLS, POOLS].concat()
    }

    fn subjects(&self) -> Vec<&'static str> {
        vec![LARDER, "talc", "rlsf", "dlmalloc", SLAB]
    }

    fn method(&self, options: &Options) -> String {
        let lto = if options.no_lto { "no" } else { "fat" };
        format!("One block of 64 MiB, or a pool of 64 B objects, unlocked, {lto} LTO")
    }

    fn build(&self, subject: &str, options: &Options) -> Result<()> {
        if subject != SLAB {
            recording::build_recorder()?;
        }
        builder::worker(WORKER, options)
    }

    fn measure(&self, case: &str, subject: &str, options: &Options) -> Result<Figures> {
        if subject != LARDER && case.starts_with("pool") != (subject == SLAB) {
            return Ok(Figures::new());
        }
        let path = builder::worker_path(WORKER, options);
        if let Some(program) = case.strip_prefix("replay-") {
            let script = self.script(program)?;
            return run_worker(Command::new(&path).args([subject, "replay"]).stdin(script));
        }
        let run = || run_worker(Command::new(&path).args([subject, case]));
        match case.starts_with("fill") {
            true => self.fills.measure_once(case, subject, run),
            false => run(),
        }
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let leads = || with_metric(rows, "ns").filter_map(|row| Some((row.case, row.lead()?)));
        let mean = |name: &str, cases: &[&str]| {
            let leads = leads().filter(|(case, _)| cases.contains(case));
            Target::new(
                &format!("Speed over each case's fastest peer, geometric mean of {name}"),
                AtLeast(1.2),
                geometric_mean(leads.map(|(_, lead)| lead)),
            )
        };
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
            mean("the loads tuned on", TUNED),
            mean("the loads kept aside", ASIDE),
            mean("the pools", POOLS),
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
