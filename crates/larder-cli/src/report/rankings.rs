//! The report's answers: what allocates every frame, what grows, and what allocates most.

use std::io::{Result, Write};

use larder_capture::units::{Count, Margin, Size};
use larder_capture::{
    Across, FrameErrors, FrameKind, Growth, PerFrame, Rank, Report, StackFrame, Unranked, Usage,
    UsageErrors,
};

use super::Options;
use crate::plain::plain;
use crate::show::{counted, mean, percent, table_with_notes, whole_stack};

const SHOWN_RANGES: usize = 4;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A row's name, and the lines below it.
pub(super) type Described = (String, Vec<String>);

fn estimates(report: &Report) -> &'static str {
    match report.estimated {
        true => ", estimated from samples",
        false => "",
    }
}

pub(super) fn size(bytes: f64) -> String {
    Size(bytes.round() as u64).to_string()
}

pub(super) fn count(blocks: f64) -> String {
    Count(blocks.round() as u64).to_string()
}

pub(super) fn estimate(value: f64, error: f64, unit: fn(f64) -> String) -> String {
    Margin { value, error }.show(unit)
}

fn unranked(rest: Unranked, what: &str, most: String, out: &mut impl Write) -> Result<()> {
    if rest.count == 0 {
        return Ok(());
    }
    let rest = counted(rest.count as u64, what);
    writeln!(
        out,
        "  Too few samples to rank: {rest}, with at most {most} each."
    )
}

pub(super) fn site(id: u32, category: &str, stack: &[StackFrame], caller: usize) -> Described {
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
        super::categories::per_frame(report, per_frame, out)?;
    }
    if per_frame.callers.is_empty() && per_frame.unranked_callers.count == 0 {
        return Ok(());
    }

    let row = |allocations, bytes, freed, errors: FrameErrors, (name, notes): Described| {
        let freed = match errors.freed_in_frame_error {
            0.0 => percent(freed),
            error => format!("{} ±{}", percent(freed), (error * 100.0).ceil()),
        };
        let allocations = estimate(allocations, errors.allocations_per_frame_error, mean);
        let bytes = estimate(bytes, errors.bytes_per_frame_error, size);
        ([allocations, bytes, freed, name], notes)
    };
    let rows = match options.sites {
        true => Vec::from_iter(per_frame.sites.iter().map(|it| {
            let name = site(it.id, &it.category, &it.stack, it.caller_index);
            row(
                it.allocations_per_frame,
                it.bytes_per_frame,
                it.freed_in_frame,
                it.errors,
                name,
            )
        })),
        false => Vec::from_iter(per_frame.callers.iter().map(|it| {
            let name = options.stacks.describe(&it.origin);
            row(
                it.allocations_per_frame,
                it.bytes_per_frame,
                it.freed_in_frame,
                it.errors,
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
    if !rows.is_empty() {
        table_with_notes(out, head, rows.into_iter())?;
    }
    let (what, rest) = match options.sites {
        true => ("site", per_frame.unranked_sites),
        false => ("caller", per_frame.unranked_callers),
    };
    unranked(rest, what, mean(rest.at_most) + " allocations", out)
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
    if report.growth_bytes > 0 {
        let all = Size(report.growth_bytes);
        writeln!(out, "\nWhat keeps growing ({all} in all)")?;
        growth_rows(report, &report.growth, options, out)?;
    }
    let all = Size(report.possible_growth_bytes);
    if report.possible_growth.is_empty() && !report.growth.is_empty() {
        if report.possible_growth_bytes > report.growth_bytes {
            writeln!(out, "  It may be as much as {all} in all.")?;
        }
    } else if report.possible_growth_bytes > 0 {
        writeln!(out, "\nWhat may be growing ({all} in all)")?;
        growth_rows(report, &report.possible_growth, options, out)?;
        let words = "This run cannot tell it from levels of different sizes, or a cache.";
        return writeln!(out, "  {words} Play more levels.");
    }
    match report.least_visible_growth_bytes.map(Size) {
        _ if report.growth_bytes > 0 => Ok(()),
        Some(least) => writeln!(
            out,
            "\nNothing was seen to keep growing. A steady leak of {least} would have shown."
        ),
        None => writeln!(out, "\nThe frames are too few to show growth."),
    }
}

fn growth_rows(
    report: &Report,
    rows: &[Growth],
    options: &Options,
    out: &mut impl Write,
) -> Result<()> {
    let margin = |value: u64, error: u64| Margin {
        value: value as f64,
        error: error as f64,
    };
    let rows = rows.iter().map(|growth| {
        let (mut name, notes) = options.stacks.describe(&growth.origin);
        if growth.origin.stack.is_empty() {
            name = format!("{name} {}", plain(&growth.origin.caller));
        }
        let across = match growth.across {
            Across::Marks => "marks",
            _ => "time",
        };
        let cells = [
            format!(
                "+{}{}",
                Size(growth.bytes),
                margin(growth.bytes, growth.bytes_error)
            ),
            format!(
                "+{}{}",
                Count(growth.blocks),
                margin(growth.blocks.max(1), growth.blocks_error)
            ),
            bars(&growth.floors),
            format!("{}-{}", growth.frames.start, growth.frames.end - 1),
            across.into(),
            name,
        ];
        (cells, notes)
    });
    let frames = match report.frame_kind {
        FrameKind::Slices => "in slices",
        _ => "in frames",
    };
    table_with_notes(
        out,
        ["bytes", "blocks", "least live", frames, "across", "where"],
        rows,
    )
}

pub fn whole_run(report: &Report, options: &Options, out: &mut impl Write) -> Result<()> {
    if report.site_count == 0 {
        let words = "No sites were recorded. They need level sampled, full or guard.";
        return writeln!(out, "\n{words}");
    }
    let row = |usage: Usage, errors: UsageErrors, most_peak: u64, (name, notes): Described| {
        let figure = |value: u64, error: u64, show| estimate(value as f64, error as f64, show);
        let (peak, peak_error) = (usage.peak_bytes, errors.peak_bytes_error);
        // The peaks of several sites may have fallen together inside a frame.
        let peak = match size(peak as f64) == size(most_peak as f64) {
            true => figure(peak, peak_error, size),
            false if peak_error <= peak => format!("≥{}", figure(peak, peak_error, size)),
            false => format!("<{}", Size(most_peak.saturating_add(peak_error))),
        };
        let cells = [
            figure(usage.allocated_bytes, errors.allocated_bytes_error, size),
            figure(usage.allocations, errors.allocations_error, count),
            peak,
            figure(usage.live_bytes, errors.live_bytes_error, size),
            figure(usage.live_blocks, errors.live_blocks_error, count),
            name,
        ];
        (cells, notes)
    };
    let (what, rows, rest) = match options.sites {
        true => {
            let rows = report.sites.iter().map(|it| {
                let name = site(it.id, &it.category, &it.stack, it.caller_index);
                row(it.usage, it.errors, it.usage.peak_bytes, name)
            });
            ("site", Vec::from_iter(rows), report.unranked_sites)
        }
        false => {
            let rows = report.callers.iter().map(|it| {
                let name = options.stacks.describe(&it.origin);
                row(it.usage, it.errors, it.peak_bytes_at_most, name)
            });
            ("caller", Vec::from_iter(rows), report.unranked_callers)
        }
    };
    writeln!(
        out,
        "\nTop {what}s by {}, in the whole run ({}){}",
        options.by.rank().1,
        counted(report.site_count as u64, "site"),
        estimates(report)
    )?;
    let head = [
        "allocated",
        "allocations",
        "own peak",
        "live",
        "blocks",
        "where",
    ];
    if !rows.is_empty() || rest.count == 0 {
        table_with_notes(out, head, rows.into_iter())?;
    }
    let most = match report.rank {
        Rank::Allocations | Rank::LiveBlocks => count(rest.at_most) + " blocks",
        _ => size(rest.at_most),
    };
    unranked(rest, what, most, out)
}
