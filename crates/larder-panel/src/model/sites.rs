//! Puts what `larder-capture` finds in snapshots into rows.

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::time::Instant;

use larder_capture::units::{Count, Margin, Size};
use larder_capture::{
    Analysis, CallerChange, CallerSummary, Capture, Figures, Origin, Rank, Usage,
};

use super::Row;
use super::categories::MOST_ROWS;
use super::words::{self, Interval, count_change, plural, size_change};

/// How many callers a ranking has.
pub(super) const TOP: usize = 100;

pub(super) struct Snapshot {
    pub(super) capture: Capture,
    pub(super) time: Instant,
    /// How many had been marked.
    pub(super) frames: u64,
}

impl Snapshot {
    pub(super) fn since(&self, earlier: &Self) -> Interval {
        Interval::new(earlier.frames, self.frames, self.time - earlier.time)
    }
}

/// What callers are ranked by.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Total(Rank),
    /// Their allocations since the last snapshot.
    Rate,
}

pub(crate) struct Ranking {
    pub(crate) order: Order,
    pub(crate) rows: Vec<Row>,
    /// What the rows are out of, and how far they can be trusted.
    pub(crate) note: String,
    pub(crate) has_sites: bool,
}

pub(crate) struct Comparison {
    pub(crate) summary: String,
    pub(crate) warnings: Vec<String>,
    pub(crate) categories: Vec<Row>,
    pub(crate) callers: Vec<Row>,
}

/// The caller's row: its name, its place, then `figures` with the category after the first.
pub(super) fn row(origin: &Origin, figures: impl IntoIterator<Item = String>, share: f64) -> Row {
    let (name, place) = match origin.stack.first() {
        Some(frame) => {
            let file = match (frame.short_file.as_deref(), frame.is_users()) {
                // The column is narrow, and users know their own files.
                (Some(file), true) => file.rsplit(['/', '\\']).next(),
                (file, _) => file,
            };
            let place = file
                .zip(frame.line)
                .map(|(file, line)| format!("{file}:{line}"));
            (frame.name(), place.unwrap_or_default())
        }
        None => (origin.caller.clone(), String::new()),
    };
    let mut details = format!("Category {}", origin.category);
    if let Some(via) = &origin.via {
        _ = write!(details, ", through {via}");
    }
    if origin.site_count > 1 {
        _ = write!(details, ", 1 of {} stacks", Count(origin.site_count as u64));
    }
    for frame in &origin.stack {
        _ = write!(details, "\n{frame}");
    }
    let mut figures = figures.into_iter();
    let mut cells = vec![
        name,
        figures.next().unwrap_or_default(),
        place,
        origin.category.clone(),
    ];
    cells.extend(figures);
    Row {
        cells,
        details,
        share: Some(share as f32),
        ..Row::default()
    }
}

pub(super) fn estimate<T: Display>(value: u64, error: u64, unit: fn(u64) -> T) -> String {
    let margin = Margin {
        value: value as f64,
        error: error as f64,
    };
    margin.show(|it| unit(it as u64).to_string())
}

fn by_total(now: &Snapshot, rank: Rank) -> Vec<Row> {
    let weight = |usage: &Usage| match rank {
        Rank::LiveBytes => usage.live_bytes,
        Rank::LiveBlocks => usage.live_blocks,
        Rank::PeakBytes => usage.peak_bytes,
        _ => usage.allocations,
    };
    let callers = Analysis::new(&now.capture).report(rank, TOP).callers;
    let most = callers.first().map_or(1, |it| weight(&it.usage)) as f64;
    let describe = |caller: &CallerSummary| {
        let (usage, errors, origin) = (&caller.usage, caller.errors, &caller.origin);
        let size = estimate(usage.live_bytes, errors.live_bytes_error, Size);
        let blocks = estimate(usage.live_blocks, errors.live_blocks_error, Count);
        let figures = match rank {
            Rank::LiveBytes => [size, blocks],
            Rank::LiveBlocks => [blocks, size],
            Rank::PeakBytes => [
                estimate(usage.peak_bytes, errors.peak_bytes_error, Size),
                size,
            ],
            _ => [
                estimate(usage.allocations, errors.allocations_error, Count),
                size,
            ],
        };
        row(origin, figures, weight(usage) as f64 / most)
    };
    callers.iter().map(describe).collect()
}

fn allocations(before: &Figures, after: &Figures) -> u64 {
    after.allocations.saturating_sub(before.allocations)
}

fn by_rate(earlier: &Snapshot, now: &Snapshot) -> Vec<Row> {
    let diff = Analysis::new(&earlier.capture).diff(&Analysis::new(&now.capture), TOP);
    let made = |it: &CallerChange| allocations(&it.before, &it.after);
    let most = diff.allocations.iter().map(made).max().unwrap_or(1) as f64;
    let describe = |it: &CallerChange| {
        let rate = words::rate(now.since(earlier).rate(made(it)));
        row(
            &it.origin,
            [rate, Size(it.after.live_bytes).to_string()],
            made(it) as f64 / most,
        )
    };
    diff.allocations
        .iter()
        .filter(|it| made(it) > 0)
        .map(describe)
        .collect()
}

impl Ranking {
    pub(super) fn new(order: Order, earlier: Option<&Snapshot>, now: &Snapshot) -> Self {
        let sites = plural(now.capture.sites().len() as u64, "site");
        let (rows, mut note) = match (order, earlier) {
            (Order::Total(rank), _) => {
                (by_total(now, rank), format!("The top callers of {sites}."))
            }
            (Order::Rate, None) => (Vec::new(), "Measuring...".into()),
            (Order::Rate, Some(earlier)) => {
                let length = now.since(earlier).length();
                (
                    by_rate(earlier, now),
                    format!("The top callers of {sites}, in the last {length}."),
                )
            }
        };
        if now.capture.is_estimated() {
            note += " These are estimates from samples, and callers with too few are left out.";
        }
        Self {
            order,
            rows,
            note,
            has_sites: !now.capture.sites().is_empty(),
        }
    }
}

impl Comparison {
    pub(super) fn new(baseline: &Snapshot, now: &Snapshot) -> Self {
        let diff = Analysis::new(&baseline.capture).diff(&Analysis::new(&now.capture), TOP);
        let changes = |before: &Figures, after: &Figures| {
            [
                size_change(before.live_bytes, after.live_bytes),
                count_change(before.live_blocks, after.live_blocks),
            ]
        };
        let moved =
            |before: &Figures, after: &Figures| before.live_bytes.abs_diff(after.live_bytes) as f64;

        let most = diff
            .categories
            .first()
            .map_or(0.0, |it| moved(&it.before, &it.after));
        let names = now.capture.categories().iter().map(|it| it.name.as_str());
        let indices: HashMap<_, _> = names.zip(0..).collect();
        let categories = diff.categories.iter().take(MOST_ROWS).map(|it| {
            let root = it.name.split('/').next().and_then(|root| indices.get(root));
            let [bytes, blocks] = changes(&it.before, &it.after);
            let made = Count(allocations(&it.before, &it.after)).to_string();
            Row {
                cells: vec![
                    it.name.clone(),
                    bytes,
                    blocks,
                    made,
                    Size(it.after.live_bytes).to_string(),
                ],
                share: Some((moved(&it.before, &it.after) / most.max(1.0)) as f32),
                category: root.or(indices.get(it.name.as_str())).copied(),
                ..Row::default()
            }
        });
        let most = diff
            .live_bytes
            .first()
            .map_or(1.0, |it| moved(&it.before, &it.after));
        let callers = diff.live_bytes.iter().map(|it| {
            row(
                &it.origin,
                changes(&it.before, &it.after),
                moved(&it.before, &it.after) / most,
            )
        });
        let [bytes, blocks] = changes(&diff.before, &diff.after);
        Self {
            summary: format!(
                "{bytes} and {blocks} blocks in {}",
                now.since(baseline).length()
            ),
            categories: categories.collect(),
            callers: callers.collect(),
            warnings: diff.warnings,
        }
    }
}
