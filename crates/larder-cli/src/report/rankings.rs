//! The report's answers: what allocates every frame, what grows, and what allocates most.

use std::io::{Result, Write};

use larder_capture::units::{Count, Size};
use larder_capture::{Across, PerFrame, Report, SiteSummary, StackFrame, Usage};

use super::Options;
use crate::plain::plain;
use crate::show::{counted, mean, percent, table_with_notes, whole_stack};

const SHOWN_RANGES: usize = 4;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A row's name, and the lines below it.
type Described = (String, Vec<String>);

fn estimates(report: &Report) -> &'static str {
    match report.estimated {
        true => ", estimated from samples",
        false => "",
    }
}

fn site(id: u32, category: &str, stack: &[StackFrame], caller: usize) -> Described {
    let marked = |(index, call)| format!("{} {call}", if index == caller { '>' } else { ' ' });
    let calls = whole_stack(stack).into_iter().enumerate().map(marked);
    (format!("site {id}  [{}]", plain(category)), calls.collect())
}

fn ranges(per_frame: &PerFrame) -> String {
    let each = per_frame.ranges.iter().take(SHOWN_RANGES);
    let mut shown = Vec::from_iter(each.map(|it| format!("{}-{}", it.start, it.end - 1)));
    shown.extend((per_frame.ranges.len() > SHOWN_RANGES).then(|| "...".into()));
    shown.join(", ")
}

pub fn per_frame(report: &Report, options: &Options, out: &mut impl Write) -> Result<()> {
    let Some(per_frame) = &report.per_frame else {
        return Ok(());
    };
    let unit = report.frame_kind.unit();
    writeln!(
        out,
        "\nPer {unit} ({}{}, numbered {}; allocations in {})",
        counted(per_frame.frames, unit),
        options
            .points
            .from
            .as_ref()
            .map_or(" after start-up", |_| ""),
        ranges(per_frame),
        Count(per_frame.allocating_frames)
    )?;
    writeln!(
        out,
        "  allocations  median {}, mean {}, worst {} (in {unit} {})",
        Count(per_frame.median_allocations),
        mean(per_frame.mean_allocations),
        Count(per_frame.worst_allocations),
        per_frame.worst_frame
    )?;
    let (median, worst) = (Size(per_frame.median_bytes), Size(per_frame.worst_bytes));
    writeln!(out, "  bytes        median {median}, worst {worst}")?;
    if per_frame.callers.is_empty() {
        return Ok(());
    }

    let row = |allocations: f64, bytes: f64, freed: f64, (name, notes): Described| {
        let bytes = Size(bytes.round() as u64).to_string();
        ([mean(allocations), bytes, percent(freed), name], notes)
    };
    let rows = match options.sites {
        true => Vec::from_iter(per_frame.sites.iter().map(|it| {
            let name = site(it.id, &it.category, &it.stack, it.caller_index);
            row(
                it.allocations_per_frame,
                it.bytes_per_frame,
                it.freed_in_frame,
                name,
            )
        })),
        false => Vec::from_iter(per_frame.callers.iter().map(|it| {
            let name = options.stacks.describe(&it.origin);
            row(
                it.allocations_per_frame,
                it.bytes_per_frame,
                it.freed_in_frame,
                name,
            )
        })),
    };
    writeln!(
        out,
        "\nWhat allocates in a mean {unit}{}",
        estimates(report)
    )?;
    let head = ["allocations", "bytes", "freed in it", "where"];
    table_with_notes(out, head, rows.into_iter())
}

/// The lowest figure has the lowest bar.
fn bars(figures: &[u64]) -> String {
    let low = figures.iter().copied().min().unwrap_or(0);
    let span = figures.iter().map(|it| it - low).max().unwrap_or(0).max(1);
    let height = |figure: &u64| (figure - low) as f64 / span as f64 * (BARS.len() - 1) as f64;
    (figures.iter().map(|it| BARS[height(it).round() as usize])).collect()
}

pub fn growth(report: &Report, options: &Options, out: &mut impl Write) -> Result<()> {
    if report.per_frame.is_none() {
        return Ok(());
    }
    if report.growth_bytes == 0 {
        return writeln!(out, "\nNothing was seen to keep growing.");
    }
    let all = Size(report.growth_bytes);
    writeln!(
        out,
        "\nWhat keeps growing ({all} in all){}",
        estimates(report)
    )?;
    let rows = report.growth.iter().map(|growth| {
        let (name, notes) = options.stacks.describe(&growth.origin);
        let across = match growth.across {
            Across::Marks => "marks",
            _ => "time",
        };
        let cells = [
            format!("+{}", Size(growth.bytes)),
            format!("+{}", Count(growth.blocks)),
            bars(&growth.floors),
            across.into(),
            name,
        ];
        (cells, notes)
    });
    table_with_notes(
        out,
        ["bytes", "blocks", "least live", "across", "where"],
        rows,
    )
}

pub fn whole_run(report: &Report, options: &Options, out: &mut impl Write) -> Result<()> {
    if report.site_count == 0 {
        let words = "No sites were recorded. They need level sampled, full or guard.";
        return writeln!(out, "\n{words}");
    }
    let row = |usage: &Usage, sites: usize, (name, notes): Described| {
        // The peaks of several sites need not have fallen together.
        let at_most = if sites > 1 { "≤" } else { "" };
        let cells = [
            Size(usage.allocated_bytes).to_string(),
            Count(usage.allocations).to_string(),
            format!("{at_most}{}", Size(usage.peak_bytes)),
            Size(usage.live_bytes).to_string(),
            Count(usage.live_blocks).to_string(),
            name,
        ];
        (cells, notes)
    };
    let (what, rows) = match options.sites {
        true => {
            let name = |it: &SiteSummary| site(it.id, &it.category, &it.stack, it.caller_index);
            let rows = report.sites.iter().map(|it| row(&it.usage, 1, name(it)));
            ("sites", Vec::from_iter(rows))
        }
        false => {
            let name = |origin| options.stacks.describe(origin);
            let rows = report
                .callers
                .iter()
                .map(|it| row(&it.usage, it.origin.site_count, name(&it.origin)));
            ("callers", Vec::from_iter(rows))
        }
    };
    writeln!(
        out,
        "\nTop {what} by {}, in the whole run ({}){}",
        options.by.rank().1,
        counted(report.site_count as u64, "site"),
        estimates(report)
    )?;
    let head = [
        "allocated",
        "allocations",
        "peak",
        "live",
        "blocks",
        "where",
    ];
    table_with_notes(out, head, rows.into_iter())
}
