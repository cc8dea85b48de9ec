//! The report's tree of categories, and their ranking in a frame.

use std::io::{Result, Write};

use larder_capture::units::{Count, Size};
use larder_capture::{CategorySummary, PerFrame, Report};

use crate::plain::plain;
use crate::show::{mean, table};

/// However small `--top` is, this many rows are shown for each parent, and this many in all.
const SHOWN_SIBLINGS: usize = 24;
const SHOWN_ROWS: usize = 200;
const DEEPEST_INDENT: u32 = 8;

/// Which rows to show: the highest peaks, those over their budgets, and the parents of both.
fn choose(all: &[CategorySummary], top: usize) -> Vec<bool> {
    // For each row its parent's, and for each level of the present path how many rows it has had.
    let (mut parents, mut path, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    let mut candidates = Vec::new();
    let mut is_candidate = vec![false; all.len()];
    for (row, category) in all.iter().enumerate() {
        let depth = category.depth as usize;
        path.truncate(depth);
        seen.resize(depth + 1, 0);
        seen[depth] += 1;
        let parent = path.last().copied();
        if (depth == 0 || seen[depth] <= top.max(SHOWN_SIBLINGS))
            && parent.is_none_or(|it: usize| is_candidate[it])
        {
            is_candidate[row] = true;
            candidates.push(row);
        }
        parents.push(parent);
        path.push(row);
    }
    candidates.sort_by_key(|&row| std::cmp::Reverse(all[row].usage.peak_bytes));
    let most = top.max(SHOWN_ROWS);
    let over = (0..all.len()).filter(|&row| all[row].over_budget);
    let mut is_shown = vec![false; all.len()];
    for first in candidates.into_iter().take(most).chain(over.take(most)) {
        let mut next = Some(first);
        while let Some(row) = next.filter(|&row| !is_shown[row]) {
            (is_shown[row], next) = (true, parents[row]);
        }
    }
    is_shown
}

fn name(category: &CategorySummary) -> String {
    let indent = "  ".repeat(category.depth.min(DEEPEST_INDENT) as usize);
    let mut name = indent + &plain(&category.name);
    if category.charged_bytes > 0 {
        name += &format!(" ({} charged)", Size(category.charged_bytes));
    }
    if category.over_budget {
        name += " (over budget)";
    }
    name
}

pub fn tree(report: &Report, top: usize, out: &mut impl Write) -> Result<()> {
    let all = &report.categories;
    if all.is_empty() {
        return Ok(());
    }
    let chosen = all.iter().zip(choose(all, top));
    let shown = Vec::from_iter(chosen.filter_map(|(it, is_shown)| is_shown.then_some(it)));
    match shown.len() == all.len() {
        true => writeln!(out, "\nCategories")?,
        false => writeln!(
            out,
            "\nCategories ({} of {}; --top shows more)",
            Count(shown.len() as u64),
            Count(all.len() as u64)
        )?,
    }
    let head = [
        "peak",
        "live",
        "blocks",
        "allocations",
        "allocated",
        "budget",
        "name",
    ];
    let rows = shown.into_iter().map(|category| {
        let usage = &category.usage;
        [
            Size(usage.peak_bytes).to_string(),
            Size(usage.live_bytes).to_string(),
            Count(usage.live_blocks).to_string(),
            Count(usage.allocations).to_string(),
            Size(usage.allocated_bytes).to_string(),
            (category.budget).map_or("-".into(), |budget| Size(budget).to_string()),
            name(category),
        ]
    });
    table(out, head, rows)
}

/// For a capture in which no caller can be named. One category alone would repeat the totals.
pub fn per_frame(report: &Report, per_frame: &PerFrame, out: &mut impl Write) -> Result<()> {
    if per_frame.categories.iter().all(|it| it.name == "(none)") {
        return Ok(());
    }
    let unit = report.frame_kind.unit();
    writeln!(out, "\nWhat allocates in a mean {unit}, by category")?;
    let rows = per_frame.categories.iter().map(|it| {
        [
            mean(it.allocations_per_frame),
            Size(it.bytes_per_frame.round() as u64).to_string(),
            mean(it.frees_per_frame),
            plain(&it.name),
        ]
    });
    table(out, ["allocations", "bytes", "frees", "category"], rows)
}
