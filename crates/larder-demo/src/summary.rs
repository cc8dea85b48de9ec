//! What the Memory tool found, in a few lines.

use std::io::{self, Write};

use larder_capture::units::{Count, Size};
use larder_capture::{Analysis, Origin, Plan, Rank, Report};

use crate::Options;
use crate::rules::{Checksum, LEVELS};

/// The marks between which a level is being played.
pub const FROM: &str = "play *";
pub const TO: &str = "load *";

const MOST_ROWS: usize = 8;
const LARDER: &str = "cargo run --release -p larder-cli --";

/// The file and line, with the path shortened if it is in this crate.
fn place(origin: &Origin) -> String {
    let short = origin.stack.first().and_then(|frame| {
        let (_, file) = frame.file.as_ref()?.rsplit_once("larder-demo/")?;
        Some(format!("{file}:{}", frame.line?))
    });
    short.unwrap_or_else(|| origin.caller.clone())
}

fn section(out: &mut impl Write, title: &str, rows: Vec<String>) -> io::Result<()> {
    let Some((first, rest)) = rows.split_first() else {
        return writeln!(out, "{title:<13}none");
    };
    writeln!(out, "{title:<13}{first}")?;
    (rest.iter()).try_for_each(|row| writeln!(out, "{:<13}{row}", ""))
}

fn heap(report: &Report) -> Vec<String> {
    let mut rows = vec![format!("{} at its peak", Size(report.peak_bytes))];
    rows.extend(report.per_frame.iter().map(|frames| {
        let (median, worst) = (frames.median_allocations, frames.worst_allocations);
        format!("{median} allocations in the median frame of play, and {worst} in the worst")
    }));
    rows
}

fn broken_budgets(report: &Report) -> Vec<String> {
    let broken = report.categories.iter().filter(|it| it.over_budget);
    let rows = broken.filter_map(|it| {
        let (peak, budget) = (Size(it.usage.peak_bytes), Size(it.budget?));
        Some(format!("{}: {peak} of {budget}", it.name))
    });
    rows.collect()
}

fn growth(report: &Report) -> Vec<String> {
    let rows = report.growth.iter().map(|it| {
        let (bytes, blocks) = (Size(it.bytes), Count(it.blocks));
        format!("{:<27}{bytes} in {blocks} blocks", place(&it.origin))
    });
    rows.collect()
}

fn savings(plan: &Plan) -> Vec<String> {
    let savings = plan.advice.iter().filter(|it| it.saves_bytes > 0);
    let rows = savings.map(|it| {
        let place = it.origins.first().map(place).unwrap_or_default();
        format!("{place:<27}{} (saves {})", it.action, Size(it.saves_bytes))
    });
    rows.collect()
}

fn advice(plan: &Plan) -> Vec<String> {
    let changes = plan.advice.iter().filter(|it| it.saves_bytes == 0);
    let rows = changes.map(|it| {
        let place = it.origins.first().map(place).unwrap_or_default();
        let (action, saves) = (&it.action, it.saves_per_frame);
        format!("{place:<27}{action} (saves {saves:.0} a frame)")
    });
    rows.collect()
}

fn pools(report: &Report) -> Vec<String> {
    let rows = report.pools.iter().map(|it| {
        let (peak, capacity) = (Size(it.peak), Size(it.capacity));
        format!("{:<10}{peak} of {capacity} at its peak", it.name)
    });
    rows.collect()
}

/// A path as one word of a shell's command.
fn quoted(path: &std::path::Path) -> String {
    let text = path.to_string_lossy();
    match (text.chars()).all(|it| it.is_alphanumeric() || "/._-".contains(it)) {
        true => text.into_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

fn next_commands(options: &Options) -> Vec<String> {
    let [naive, tuned] = ["naive.larder", "tuned.larder"].map(|it| options.out.join(it));
    let has_both = naive.exists() && tuned.exists();
    let own = quoted(&options.file("larder"));
    vec![
        match (has_both, options.naive) {
            (true, _) => format!("{LARDER} diff {} {}", quoted(&naive), quoted(&tuned)),
            (false, true) => "cargo run --release -p larder-demo".into(),
            (false, false) => "cargo run --release -p larder-demo -- --naive".into(),
        },
        match options.naive {
            true => format!("{LARDER} advise {own}"),
            false => format!("{LARDER} report {own}"),
        },
        format!("{LARDER} check {own} --budget crates/larder-demo/budget.toml"),
    ]
}

pub fn write(
    out: &mut impl Write,
    options: &Options,
    checksum: Checksum,
    analysis: &Analysis,
) -> io::Result<()> {
    let report = analysis.report(Rank::LiveBytes, MOST_ROWS);
    let (name, frames) = (options.name(), options.frames);
    writeln!(
        out,
        "The {name} game played {LEVELS} levels of {frames} frames. Checksum {checksum}\n"
    )?;
    for warning in &report.warnings {
        writeln!(out, "Warning: {warning}")?;
    }
    section(out, "Heap", heap(&report))?;
    section(out, "Pools", pools(&report))?;
    section(out, "Over budget", broken_budgets(&report))?;
    section(out, "Growth", growth(&report))?;
    let plan = analysis.advise(MOST_ROWS);
    section(out, "Advice", advice(&plan))?;
    section(out, "Savings", savings(&plan))?;
    writeln!(out)?;
    section(out, "Open", vec![quoted(&options.file("html"))])?;
    section(out, "Then try", next_commands(options))
}
