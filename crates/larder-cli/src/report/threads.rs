//! What the threads of each name allocate.

use std::io::{Result, Write};

use larder_capture::units::{Count, Margin, Size};
use larder_capture::{Report, ThreadSummary};

use super::Options;
use crate::plain::plain;
use crate::show::{counted, mean, table_with_notes};

/// More are in the JSON report.
const SHOWN_CALLERS: usize = 2;

pub fn show(report: &Report, options: &Options, out: &mut impl Write) -> Result<()> {
    // One thread's figures are the totals.
    if report.threads.len() < 2 {
        return Ok(());
    }
    let unit = report.frame_kind.unit();
    let (busy, idle): (Vec<_>, Vec<_>) = report.threads.iter().partition(|it| it.allocations > 0);
    writeln!(out, "\nThreads")?;
    let heads = [
        format!("a {unit}"),
        format!("bytes a {unit}"),
        format!("in {unit}s"),
    ];
    let head: [&str; 6] = [
        &heads[0],
        &heads[1],
        &heads[2],
        "worst",
        "whole run",
        "allocations of",
    ];
    let rows = busy
        .iter()
        .take(options.top)
        .map(|it| row(it, unit, options));
    table_with_notes(out, head, rows)?;
    if let Some(rest @ [_, ..]) = busy.get(options.top..) {
        let allocating = rest.iter().filter(|it| it.per_frame.allocating_frames > 0);
        writeln!(
            out,
            "  Of {} more, {} allocate in these {unit}s; --top lists them.",
            counted(rest.len() as u64, "name"),
            Count(allocating.count() as u64)
        )?;
    }
    if !idle.is_empty() {
        let mut names = Vec::from_iter(idle.iter().take(options.top).map(|it| plain(&it.name)));
        let more = (idle.len() - names.len()) as u64;
        names.extend((more > 0).then(|| format!("{} more", Count(more))));
        writeln!(out, "  Never allocated: {}", names.join(", "))?;
    }
    Ok(())
}

fn row(thread: &ThreadSummary, unit: &str, options: &Options) -> ([String; 6], Vec<String>) {
    let frames = &thread.per_frame;
    let (at_most, at_least) = if frames.merged {
        ("≤", "≥")
    } else {
        ("", "")
    };
    let worst = match frames.worst_frame {
        Some(number) if !frames.merged => {
            format!("{} in {unit} {number}", Count(frames.worst_allocations))
        }
        _ => format!("{at_least}{}", Count(frames.worst_allocations)),
    };
    let name = match thread.count {
        ..=1 => plain(&thread.name),
        count => format!("{} ({})", plain(&thread.name), counted(count, "thread")),
    };
    let cells = [
        mean(frames.allocations_per_frame),
        Size(frames.bytes_per_frame.ceil() as u64).to_string(),
        format!("{at_most}{}", Count(frames.allocating_frames)),
        worst,
        format!(
            "{} ({})",
            Count(thread.allocations),
            Size(thread.allocated_bytes)
        ),
        name,
    ];
    let callers = thread.callers.iter().take(SHOWN_CALLERS).map(|caller| {
        let (value, error) = (caller.allocations as f64, caller.allocations_error as f64);
        let (place, _) = options.stacks.describe(&caller.origin);
        format!(
            "{}{} from {place}",
            Count(caller.allocations),
            Margin { value, error }
        )
    });
    (cells, callers.collect())
}
