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

const TUNED: [&str; 13] = [
    "live-1k",
    "live-100k",
    "mix-queue",
    "fixed-queue",
    "fixed-level",
    "powers-random",
    "powers-level",
    "mips-stack",
    "mips-level",
    "wide-random",
    "wide-stack",
    "aligned-queue",
    "aligned-stack",
];
/// Nothing is tuned on these.
const ASIDE: [&str; 12] = [
    "aside-mix-stack",
    "aside-mix-level",
    "aside-fixed-random",
    "aside-fixed-stack",
    "aside-powers-queue",
    "aside-powers-stack",
    "aside-mips-random",
    "aside-mips-queue",
    "aside-wide-queue",
    "aside-wide-level",
    "aside-aligned-random",
    "aside-aligned-level",
];

/// Groups of cases, each with the groups of subjects that run them.
const CASES: [(&[&str], &[&[&str]]); 5] = [
    (&TUNED, &[&ONE_SPAN, &CHUNKED]),
    (&ASIDE, &[&ONE_SPAN, &CHUNKED]),
    (&[FILL, "fill-mips"], &[&ONE_SPAN]),
    (&["chunks-mix", "chunks-lifetimes"], &[&CHUNKED]),
    (&["vulkan-1k", "vulkan-10k"], &[&VULKAN]),
];

#[derive(Default)]
pub struct Range {
    fills: Repeatable,
}

impl Suite for Range {
    fn cases(&self) -> Vec<&'static str> {
        CASES.map(|(cases, _)| cases).concat()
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
            .any(|&(cases, groups)| cases.contains(&case) && runs_it(groups))
        {
            return Ok(Figures::new());
        }
        let is_vulkan = case.starts_with("vulkan");
        let path = builder::worker_path(if is_vulkan { VULKAN_WORKER } else { WORKER }, options);
        let run = || run_worker(Command::new(&path).args([subject, case]));
        match case.starts_with(FILL) {
            true => self.fills.measure_once(case, subject, run),
            false => run(),
        }
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let timed = |cases: &'static [&str]| {
            with_metric(rows, "ns").filter(move |row| cases.contains(&row.case))
        };
        let all = || timed(&TUNED).chain(timed(&ASIDE));
        let mean_lead = |cases| geometric_mean(timed(cases).filter_map(Row::lead));
        let over_span = |row: &Row| {
            let [plain, tiered] = CHUNKED.map(|subject| row.median(subject));
            Some((row.case, plain?.max(tiered?) / row.median(LARDER)?))
        };
        let over_best_fit = |row: &Row| {
            Some((
                row.case,
                row.median(LARDER)? / (row.median(BEST_FIT)? - 1.0),
            ))
        };
        let over_gpu_allocator = |metric| {
            with_metric(rows, metric)
                .filter_map(|row| Some((row.case, row.larder_over(GPU_ALLOCATOR)?)))
        };
        vec![
            Target::new(
                "Speed over each case's fastest peer, geometric mean of the tuned loads",
                AtLeast(1.2),
                mean_lead(&TUNED),
            ),
            Target::new(
                "Speed over each case's fastest peer, geometric mean of the loads set aside",
                AtLeast(1.2),
                mean_lead(&ASIDE),
            ),
            Target::for_each(
                "Speed over the fastest peer, worst case",
                AtLeast(0.9),
                all().filter_map(|row| Some((row.case, row.lead()?))),
            ),
            Target::for_each(
                "Time of chunks over one span's, worst case",
                AtMost(2.0),
                all().filter_map(over_span),
            ),
            Target::for_each(
                "Fill over one point below range-alloc's, worst case",
                AtLeast(1.0),
                with_metric(rows, FILL).filter_map(over_best_fit),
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
