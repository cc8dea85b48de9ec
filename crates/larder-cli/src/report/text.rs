//! The report as text.

use std::io::{Result, Write};

use larder_capture::{FrameKind, Report, StackFrame};

use super::table::{Count, table};
use crate::plain::plain;
use crate::size::Size;

const SHOWN_MARKS: usize = 20;
/// C++ templates run to thousands of characters. The JSON has them whole.
const SHOWN_NAME_CHARS: usize = 160;

pub fn show(report: &Report, ranked_by: &str, out: &mut impl Write) -> Result<()> {
    totals(report, out)?;
    categories(report, out)?;
    pools(report, out)?;
    marks(report, out)?;
    faults(report, out)?;
    if is_untracked(report) {
        return Ok(());
    }
    frames(report, out)?;
    sites(report, ranked_by, out)
}

/// Its zeros would say that the program allocated nothing.
fn is_untracked(report: &Report) -> bool {
    report.level == "off" && report.allocations == 0
}

fn seconds(time_us: u64) -> String {
    format!("{:.2} s", time_us as f64 / 1e6)
}

fn totals(report: &Report, out: &mut impl Write) -> Result<()> {
    if !report.command.is_empty() {
        writeln!(out, "{}", plain(report.command.join(" ")))?;
    }
    if !report.level.is_empty() {
        writeln!(
            out,
            "{} at tracking level {}",
            seconds(report.duration_us),
            plain(&report.level)
        )?;
    }
    for warning in &report.warnings {
        writeln!(out, "warning: {warning}")?;
    }
    writeln!(out, "\nTotals")?;
    if is_untracked(report) {
        writeln!(out, "  allocations  not tracked")?;
    } else {
        allocations(report, out)?;
    }
    if report.peak_resident_bytes > 0 {
        writeln!(
            out,
            "  resident     {} in the highest sample",
            Size(report.peak_resident_bytes)
        )?;
    }
    writeln!(
        out,
        "  tracker      {} of its own",
        Size(report.tracker_bytes)
    )?;
    let count = Count(report.frames);
    match report.frame_kind {
        FrameKind::Marks => writeln!(out, "  frames       {count}"),
        _ => writeln!(out, "  frames       none marked; {count} time slices"),
    }
}

fn allocations(report: &Report, out: &mut impl Write) -> Result<()> {
    writeln!(
        out,
        "  allocations  {} ({})",
        Count(report.allocations),
        Size(report.allocated_bytes)
    )?;
    writeln!(out, "  frees        {}", Count(report.frees))?;
    writeln!(
        out,
        "  live at end  {} in {} blocks",
        Size(report.live_bytes),
        Count(report.live_blocks)
    )?;
    writeln!(out, "  peak         {}", Size(report.peak_bytes))
}

fn categories(report: &Report, out: &mut impl Write) -> Result<()> {
    if report.categories.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nCategories")?;
    let head = [
        "peak",
        "live",
        "blocks",
        "allocations",
        "allocated",
        "budget",
        "name",
    ];
    let rows = report.categories.iter().map(|category| {
        let usage = &category.usage;
        [
            Size(usage.peak_bytes).to_string(),
            Size(usage.live_bytes).to_string(),
            Count(usage.live_blocks).to_string(),
            Count(usage.allocations).to_string(),
            Size(usage.allocated_bytes).to_string(),
            category
                .budget
                .map_or("-".into(), |budget| Size(budget).to_string()),
            plain(&category.name)
                + if category.over_budget {
                    " (over budget)"
                } else {
                    ""
                },
        ]
    });
    table(out, head, rows)
}

fn pools(report: &Report, out: &mut impl Write) -> Result<()> {
    if report.pools.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nPools")?;
    let head = [
        "capacity",
        "used",
        "peak",
        "largest free",
        "failures",
        "overflows",
        "in last frame",
        "name",
    ];
    let rows = report.pools.iter().map(|pool| {
        [
            Size(pool.capacity).to_string(),
            Size(pool.used).to_string(),
            Size(pool.peak).to_string(),
            Size(pool.largest_free).to_string(),
            Count(pool.failures).to_string(),
            Count(pool.overflows).to_string(),
            Count(pool.frame_overflows).to_string(),
            plain(&pool.name) + if pool.closed { " (closed)" } else { "" },
        ]
    });
    table(out, head, rows)
}

fn marks(report: &Report, out: &mut impl Write) -> Result<()> {
    if report.marks.is_empty() {
        return Ok(());
    }
    let shown = report.marks.len().min(SHOWN_MARKS);
    writeln!(
        out,
        "\nMarks ({shown} of {})",
        Count(report.marks.len() as u64)
    )?;
    let rows = (report.marks[..shown].iter()).map(|mark| {
        [
            seconds(mark.time_us),
            Count(mark.frame).to_string(),
            plain(&mark.name),
        ]
    });
    table(out, ["time", "frame", "name"], rows)
}

fn faults(report: &Report, out: &mut impl Write) -> Result<()> {
    if report.fault_count == 0 {
        return Ok(());
    }
    writeln!(
        out,
        "\nFaults ({} of {})",
        report.faults.len(),
        Count(report.fault_count)
    )?;
    for (number, fault) in (1..).zip(&report.faults) {
        write!(
            out,
            "{number:3}. {} in frame {}",
            plain(&fault.kind),
            Count(fault.frame)
        )?;
        if fault.address != 0 {
            write!(out, ", at {:#x}", fault.address)?;
        }
        if fault.size != 0 {
            write!(out, ", {}", Size(fault.size))?;
        }
        writeln!(out)?;
        if !fault.detail.is_empty() {
            writeln!(out, "     {}", plain(&fault.detail))?;
        }
        stack(&fault.stack, out)?;
        for (event, calls) in [
            ("allocated", &fault.allocated_at),
            ("freed", &fault.freed_at),
        ] {
            if !calls.is_empty() {
                writeln!(out, "     {event} at")?;
                stack(calls, out)?;
            }
        }
    }
    Ok(())
}

fn frames(report: &Report, out: &mut impl Write) -> Result<()> {
    let Some(per_frame) = &report.per_frame else {
        return Ok(());
    };
    let unit = if report.frame_kind == FrameKind::Marks {
        "frame"
    } else {
        "slice"
    };
    writeln!(
        out,
        "\nPer {unit} ({} after start-up, of which {} allocate)",
        Count(per_frame.frames),
        Count(per_frame.allocating_frames)
    )?;
    writeln!(
        out,
        "  allocations  median {}, worst {} (in {unit} {})",
        Count(per_frame.median_allocations),
        Count(per_frame.worst_allocations),
        Count(per_frame.worst_frame)
    )?;
    writeln!(
        out,
        "  bytes        median {}, worst {}",
        Size(per_frame.median_bytes),
        Size(per_frame.worst_bytes)
    )?;
    if !per_frame.sites.is_empty() {
        writeln!(
            out,
            "\nWhat allocates in these {unit}s{}",
            estimates(report)
        )?;
    }
    for (number, site) in (1..).zip(&per_frame.sites) {
        writeln!(
            out,
            "{number:3}. {:.2} allocations and {} a {unit}, {:.0}% freed within it; {}",
            site.allocations_per_frame,
            Size(site.bytes_per_frame.round() as u64),
            site.freed_in_frame * 100.0,
            plain(&site.category)
        )?;
        stack(&site.stack, out)?;
    }
    Ok(())
}

fn sites(report: &Report, ranked_by: &str, out: &mut impl Write) -> Result<()> {
    if report.site_count == 0 {
        return writeln!(
            out,
            "\nNo sites were recorded. They need level sampled, full or guard."
        );
    }
    let (shown, all) = (report.sites.len(), Count(report.site_count as u64));
    writeln!(
        out,
        "\nTop sites by {ranked_by} ({shown} of {all}){}",
        estimates(report)
    )?;
    for (number, site) in (1..).zip(&report.sites) {
        let usage = &site.usage;
        writeln!(
            out,
            "{number:3}. {} in {} allocations; peak {}; {} in {} blocks live; {}",
            Size(usage.allocated_bytes),
            Count(usage.allocations),
            Size(usage.peak_bytes),
            Size(usage.live_bytes),
            Count(usage.live_blocks),
            plain(&site.category)
        )?;
        stack(&site.stack, out)?;
    }
    Ok(())
}

fn estimates(report: &Report) -> &'static str {
    if report.estimated {
        ", estimated from samples"
    } else {
        ""
    }
}

fn stack(frames: &[StackFrame], out: &mut impl Write) -> Result<()> {
    if frames.is_empty() {
        return writeln!(out, "       (no stack was recorded)");
    }
    for mut frame in frames.iter().cloned() {
        if let Some(name) = &mut frame.function
            && let Some((end, _)) = name.char_indices().nth(SHOWN_NAME_CHARS)
        {
            name.replace_range(end.., "...");
        }
        writeln!(
            out,
            "       {}{}",
            plain(&frame),
            if frame.inlined { " (inlined)" } else { "" }
        )?;
    }
    Ok(())
}
