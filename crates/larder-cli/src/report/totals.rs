//! The report's first lines: what was recorded, and its totals.

use std::io::{Result, Write};

use larder_capture::units::{Count, Size};
use larder_capture::{FrameKind, Report, Resident};

use crate::plain::plain;
use crate::show::{self, counted, seconds};

/// Its zeros would say that the program allocated nothing.
pub fn is_untracked(report: &Report) -> bool {
    report.level == "off" && report.allocations == 0
}

pub fn show(report: &Report, out: &mut impl Write) -> Result<()> {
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
    show::warnings(&report.warnings, out)?;
    writeln!(out, "\nTotals")?;
    if is_untracked(report) {
        writeln!(out, "  allocations  not tracked")?;
    } else {
        allocations(report, out)?;
    }
    if let Some(split) = &report.resident {
        resident(report.peak_resident_bytes, split, out)?;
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
        "  live at end  {} in {}",
        Size(report.live_bytes),
        counted(report.live_blocks, "block")
    )?;
    writeln!(out, "  peak         {}", Size(report.peak_bytes))
}

fn resident(highest: u64, split: &Resident, out: &mut impl Write) -> Result<()> {
    let (highest, time) = (Size(highest), seconds(split.time_us));
    let when = match split.estimated {
        true => format!("before {time}, estimated"),
        false => time,
    };
    writeln!(
        out,
        "  resident     {highest} at most; at the program's own peak ({when}):"
    )?;
    for (bytes, part) in [
        (split.live_bytes, "live"),
        (split.kept_bytes, "kept by the allocator"),
        (
            split.outside_bytes,
            "outside it: code, stacks, the program's own mappings",
        ),
        (split.tracker_bytes, "the tracker's"),
    ] {
        writeln!(out, "{:>27}  {part}", Size(bytes).to_string())?;
    }
    Ok(())
}
