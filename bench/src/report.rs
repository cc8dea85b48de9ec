//! The results as Markdown tables or JSON lines.

use crate::results::{Bound, LARDER, Row, Target};

const MISSING: &str = "-";

pub fn json(rows: &[Row]) -> String {
    let mut text = String::new();
    for row in rows {
        for (subject, value) in row.medians() {
            let object = serde_json::json!({"case": row.case, "subject": subject, "metric": row.metric, "value": value});
            text += &format!("{object}\n");
        }
    }
    text
}

pub fn table(rows: &[Row], subjects: &[&str]) -> String {
    // A suite that runs Larder in several ways has no one figure to set against the peers.
    let compares = subjects.contains(&LARDER);
    let comparison: &[&str] = if compares { &["lead", "spread"] } else { &[] };
    let header = [&["case", "unit"], subjects, comparison].concat();
    let lines = rows.iter().map(|row| {
        let (unit, divisor) = unit(row);
        let mut cells = vec![row.case.to_owned(), unit];
        cells.extend(
            subjects
                .iter()
                .map(|name| cell(row.median(name), |value| figure(value / divisor))),
        );
        cells.push(cell(row.lead(), |lead| format!("{lead:.2}×")));
        cells.push(cell(row.spread(LARDER), |spread| {
            format!("{:.0}%", spread * 100.0)
        }));
        cells.truncate(header.len());
        cells
    });
    let key = "\nlead: how many times better Larder is than the row's best peer. spread: Larder's interquartile range.\n";
    markdown(&header, 2, lines) + if compares { key } else { "" }
}

pub fn targets(targets: &[Target]) -> String {
    let lines = targets.iter().map(|target| {
        let show = |value: f64| match target.unit {
            "×" => format!("{value:.*}×", if value < 0.01 { 5 } else { 3 }),
            unit => format!("{value:.1}{unit}"),
        };
        let bound = match target.bound {
            Bound::AtLeast(bound) => format!("≥ {}", show(bound)),
            Bound::AtMost(bound) => format!("≤ {}", show(bound)),
        };
        let measured = cell(target.measured, show);
        let verdict = match target.is_met() {
            Some(true) => "met",
            Some(false) => "MISSED",
            None => "not run",
        };
        vec![target.what.clone(), bound, measured, verdict.into()]
    });
    markdown(&["target", "bound", "measured", "verdict"], 1, lines)
}

/// A row's unit and its size in the metric's own. Times get the one that suits the fastest subject.
fn unit(row: &Row) -> (String, f64) {
    let Some(kind) = row
        .metric
        .strip_suffix("ns")
        .filter(|kind| kind.is_empty() || kind.ends_with('_'))
    else {
        return (row.metric.replace("_mib", " MiB"), 1.0);
    };
    let (unit, divisor) = match row
        .medians()
        .map(|(_, value)| value)
        .fold(f64::MAX, f64::min)
    {
        ..5e3 => ("ns", 1.0),
        ..5e6 => ("µs", 1e3),
        _ => ("ms", 1e6),
    };
    (
        kind.replace('_', " ").replace("p999", "p99.9") + unit,
        divisor,
    )
}

fn figure(value: f64) -> String {
    let decimals = match value {
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

fn cell(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or(MISSING.into(), show)
}

/// An aligned table whose first `labels` columns are text and the rest figures.
fn markdown(header: &[&str], labels: usize, body: impl Iterator<Item = Vec<String>>) -> String {
    let mut lines: Vec<Vec<String>> = vec![header.iter().map(|&title| title.into()).collect()];
    lines.extend(body);
    let widths: Vec<usize> = (0..header.len())
        .map(|column| {
            lines
                .iter()
                .map(|line| line[column].chars().count())
                .fold(3, usize::max)
        })
        .collect();
    let rule = |(column, width): (usize, &usize)| {
        "-".repeat(width - 1) + if column < labels { "-" } else { ":" }
    };
    lines.insert(1, widths.iter().enumerate().map(rule).collect());

    let mut text = String::new();
    for line in lines {
        for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
            text += &if column < labels {
                format!("| {cell:<width$} ")
            } else {
                format!("| {cell:>width$} ")
            };
        }
        text += "|\n";
    }
    text
}
