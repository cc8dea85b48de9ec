//! How long frames take, and whether memory caused the hitches.

use std::io::{Result, Write};

use larder_capture::units::{Count, Time};
use larder_capture::{Hitch, Report, Timing};

use super::Options;
use crate::show::{mean, table_with_notes};

pub fn show(report: &Report, options: &Options, out: &mut impl Write) -> Result<()> {
    let Some(timing) = &report.timing else {
        return Ok(());
    };
    let (median, worst) = (Time(timing.median_us), Time(timing.worst_us));
    writeln!(out, "\nFrame time")?;
    writeln!(
        out,
        "  duration     median {median}, worst {worst} (in frame {})",
        timing.worst_frame
    )?;
    if timing.measured_frames > 0 {
        let time = |us: f64| Time(us.round() as u64);
        writeln!(
            out,
            "  estimated    {} in the heap's slow paths, {} in page faults ({}) and {} in the \
             tracker, in a mean frame",
            time(timing.mean_heap_us),
            time(timing.mean_page_fault_us),
            mean(timing.mean_page_faults),
            time(timing.mean_tracker_us),
        )?;
    }
    writeln!(out, "  hitches      {}", summary(timing))?;
    if timing.hitches.is_empty() {
        return Ok(());
    }
    let row = |hitch: &Hitch| {
        let caller = hitch
            .origin
            .iter()
            .map(|it| format!("most bytes from {}", options.stacks.describe(it).0));
        let notes = [hitch.evidence.clone()].into_iter().chain(caller);
        let (number, duration) = (hitch.frame.to_string(), Time(hitch.duration_us).to_string());
        (
            [number, duration, hitch.cause.words().into()],
            notes.collect(),
        )
    };
    writeln!(out, "\nThe longest hitches")?;
    table_with_notes(
        out,
        ["frame", "duration", "cause"],
        timing.hitches.iter().map(row),
    )
}

fn summary(timing: &Timing) -> String {
    let count = Count(timing.hitch_count);
    match (timing.hitch_count, timing.measured_frames) {
        (0, _) => return "none".into(),
        (_, 0) => return format!("{count}; the capture does not say where their time went"),
        _ => {}
    }
    let mut words = format!(
        "{count}, of which memory caused {}",
        Count(timing.memory_hitch_count)
    );
    if timing.possible_memory_hitch_count > 0 {
        words += &format!(
            " and possibly {} more",
            Count(timing.possible_memory_hitch_count)
        );
    }
    if timing.tracker_hitch_count > 0 {
        words += &format!(", and the tracker {}", Count(timing.tracker_hitch_count));
    }
    words
}
