//! The `range` suite: the Vulkan cases are in the worker `range-vulkan`, and the rest in `range`.

use super::{Repeatable, Suite};
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::{LARDER, Row, Target, geometric_mean, with_metric};
use crate::runner::{Figures, run_worker};
use crate::{builder, options::Options};
use anyhow::Result;
use std::process::Command;

const WORKER: &str = "range";
const VULKAN_WORKER: &str = "range-vulkan";
const FILL: &str = "fill";
const BEST_FIT: &str = "range-alloc";
const GPU_ALLOCATOR: &str = "gpu-allocator";
const VULKAN: [&str; 2] = [LARDER, GPU_ALLOCATOR];
const ONE_SPAN: [&str; 4] = [LARDER, "offset-allocator", "xalloc", BEST_FIT];
const CHUNKED: [&str; 2] = ["larder-chunks", "larder-tiers"];

/// Each case, with the groups of subjects that run it.
const CASES: [(&str, &[&[&str]]); 7] = [
    ("live-1k", &[&ONE_SPAN, &CHUNKED]),
    ("live-100k", &[&ONE_SPAN, &CHUNKED]),
    (FILL, &[&ONE_SPAN]),
    ("chunks-mix", &[&CHUNKED]),
    ("chunks-lifetimes", &[&CHUNKED]),
    ("vulkan-1k", &[&VULKAN]),
    ("vulkan-10k", &[&VULKAN]),
];

#[derive(Default)]
pub struct Range {
    fills: Repeatable,
}

impl Suite for Range {
    fn cases(&self) -> Vec<&'static str> {
        CASES.map(|(case, _)| case).into()
    }

    fn subjects(&self) -> Vec<&'static str> {
        [&ONE_SPAN[..], &CHUNKED, &[GPU_ALLOCATOR]].concat()
    }

    fn method(&self, options: &Options) -> String {
        let lto = if options.no_lto { "no" } else { "fat" };
        format!(
            "Offsets in one span, or in chunks of 64 MiB, unlocked; Vulkan on the CPU driver; {lto} LTO"
        )
    }

    fn build(&self, subject: &str, options: &Options) -> Result<()> {
        if VULKAN.contains(&subject) {
            builder::worker(VULKAN_WORKER, options)?;
        }
        builder::worker(WORKER, options)
    }

    fn measure(&self, case: &str, subject: &str, options: &Options) -> Result<Figures> {
        let runs_it = |groups: &[&[&str]]| groups.concat().contains(&subject);
        if !CASES
            .iter()
            .any(|&(name, groups)| name == case && runs_it(groups))
        {
            return Ok(Figures::new());
        }
        let is_vulkan = case.starts_with("vulkan");
        let path = builder::worker_path(if is_vulkan { VULKAN_WORKER } else { WORKER }, options);
        let run = || run_worker(Command::new(&path).args([subject, case]));
        match case {
            FILL => self.fills.measure_once(case, subject, run),
            _ => run(),
        }
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let judged = || with_metric(rows, "ns").filter(|row| row.case.starts_with("live"));
        let leads = || judged().filter_map(|row| Some((row.case, row.lead()?)));
        let fill = with_metric(rows, FILL).next();
        let over_gpu_allocator = |metric| {
            with_metric(rows, metric)
                .filter_map(|row| Some((row.case, row.larder_over(GPU_ALLOCATOR)?)))
        };
        vec![
            Target::new(
                "Speed over each case's fastest peer, geometric mean",
                AtLeast(1.15),
                geometric_mean(leads().map(|(_, lead)| lead)),
            ),
            Target::for_each(
                "Speed over the fastest peer, worst case",
                AtLeast(1.0),
                leads(),
            ),
            Target::new(
                "Fill over one point below range-alloc's",
                AtLeast(1.0),
                fill.and_then(|row| Some(row.median(LARDER)? / (row.median(BEST_FIT)? - 1.0))),
            ),
            Target::for_each(
                "Time over gpu-allocator's, worst case",
                AtMost(1.0),
                over_gpu_allocator("ns"),
            ),
            Target::for_each(
                "Peak device memory over gpu-allocator's, worst case",
                AtMost(1.0),
                over_gpu_allocator("device_mib"),
            ),
        ]
    }
}
