//! Frames in steps, which the brush moves by, and what the sites do in them.

use std::ops::Range;

use foldhash::HashSet;
use serde::Serialize;

use super::timeline;
use crate::analysis::selection::{frame_count, numbered};
use crate::{Analysis, Capture, Mark, Sampling, Window};

/// With more frames than this, a step is this share of the time.
const STEPS: u64 = 1000;

/// Neighbouring frames.
#[derive(Default, Serialize)]
pub(super) struct Step {
    frames: Range<u64>,
    end_us: u64,
    allocations: u64,
    bytes: u64,
    allocating_frames: u64,
    worst_allocations: u64,
    worst_frame: u64,
    worst_bytes: u64,
}

/// Steps also end with start-up, around each mark's frame, and where the selection does.
pub(super) fn cut(analysis: &Analysis, marks: &[Mark]) -> Vec<Step> {
    let capture = analysis.capture;
    let around_marks = (marks.iter()).flat_map(|it| [it.frame, it.frame.saturating_add(1)]);
    let selected = (analysis.selection.ranges().iter()).flat_map(|it| [it.start, it.end]);
    let start_up = frame_count(capture.start_up());
    let borders: HashSet<u64> = around_marks.chain(selected).chain([start_up]).collect();
    let step_us = timeline::end_us(capture) / STEPS + 1;
    let is_short = capture.frames().len() as u64 <= STEPS;

    let mut steps: Vec<Step> = Vec::new();
    for (numbers, frame) in numbered(capture) {
        let is_later = |last: &Step| last.end_us / step_us < frame.end_us / step_us;
        if is_short || borders.contains(&numbers.start) || steps.last().is_none_or(is_later) {
            steps.push(Step {
                frames: numbers.clone(),
                worst_frame: numbers.start,
                ..Step::default()
            });
        }
        let (last, counts) = (steps.len() - 1, &frame.counts);
        let step = &mut steps[last];
        (step.frames.end, step.end_us) = (numbers.end, frame.end_us.max(step.end_us));
        step.allocations = step.allocations.saturating_add(counts.allocations);
        step.bytes = step.bytes.saturating_add(counts.allocated_bytes);
        if counts.allocations > 0 {
            step.allocating_frames += numbers.end - numbers.start;
        }
        let allocations = counts.allocations.div_ceil(frame.weight());
        if allocations > step.worst_allocations {
            (step.worst_allocations, step.worst_frame) = (allocations, numbers.start);
        }
        step.worst_bytes = (step.worst_bytes).max(counts.allocated_bytes.div_ceil(frame.weight()));
    }
    steps
}

/// The windows inside one step, or one window that reaches over several.
#[derive(Serialize)]
pub(super) struct Span {
    frames: Range<u64>,
    /// In fours: a row of the sites' table, its allocations, their bytes, and how many of them outlive
    /// their frame. This is most of a long capture's page, so it is kept short.
    rows: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sampled: Option<Sampled>,
}

/// How a span was sampled.
#[derive(Serialize)]
struct Sampled {
    /// The most blocks that one sample stands for.
    weight: f64,
    /// The exact total.
    allocations: u64,
    /// In pairs, for each of the span's rows: the variances of its allocations and of their bytes.
    variances: Vec<u64>,
}

impl Sampled {
    fn new(capture: &Capture, windows: &[Window], variances: &[[f64; 2]]) -> Self {
        let weight = |window| Sampling::of(capture, Some(window)).weights(0, 0)[0];
        let categories = windows.iter().flat_map(|window| &window.categories);
        let variances = variances.as_flattened().iter();
        Self {
            weight: windows.iter().map(weight).fold(0.0, f64::max),
            allocations: (categories.map(|it| it.counts.allocations)).fold(0, u64::saturating_add),
            variances: variances.map(|it| it.ceil() as u64).collect(),
        }
    }
}

/// `rows` has each site's row in the table.
pub(super) fn spans(capture: &Capture, steps: &[Step], rows: &[u32]) -> Vec<Span> {
    let step_around = |window: &Window| {
        let index = steps.partition_point(|step| step.frames.end <= window.frames.start);
        let is_inside = window.frames.end <= steps.get(index)?.frames.end;
        is_inside.then_some(index)
    };
    let share_a_step =
        |a: &Window, b: &Window| step_around(a).is_some_and(|step| step_around(b) == Some(step));

    // By row: the last span that had it, and where.
    let mut places = vec![(usize::MAX, 0); rows.len()];
    let mut spans = Vec::new();
    for windows in capture.windows().chunk_by(share_a_step) {
        let (mut sums, mut variances) = (Vec::new(), Vec::new());
        let active = (windows.iter()).flat_map(|it| it.sites.iter().map(move |site| (it, site)));
        let active = active.filter(|(_, it)| it.counts.allocations > 0 || it.freed_in_frame > 0);
        for (window, site) in active {
            let row = rows[site.id as usize];
            let place = &mut places[row as usize];
            if place.0 != spans.len() {
                *place = (spans.len(), sums.len());
                sums.push((row, 0u64, 0u64, 0u64));
                variances.push([0.0; 2]);
            }
            if capture.is_estimated() {
                let stats = &capture.site_stats()[site.id as usize];
                let sampling = Sampling::of(capture, Some(window));
                let [blocks, bytes] = sampling.weights(stats.min_size, stats.max_size);
                variances[place.1][0] += site.counts.allocations as f64 * blocks;
                variances[place.1][1] += site.counts.allocated_bytes as f64 * bytes;
            }
            let (_, allocations, bytes, freed) = &mut sums[place.1];
            *allocations = allocations.saturating_add(site.counts.allocations);
            *bytes = bytes.saturating_add(site.counts.allocated_bytes);
            *freed = freed.saturating_add(site.freed_in_frame);
        }
        if !sums.is_empty() || capture.is_estimated() {
            let frames = windows[0].frames.start..windows[windows.len() - 1].frames.end;
            let rows = sums
                .into_iter()
                .flat_map(|(row, allocations, bytes, freed)| {
                    [
                        row.into(),
                        allocations,
                        bytes,
                        allocations.saturating_sub(freed),
                    ]
                });
            spans.push(Span {
                frames,
                rows: rows.collect(),
                sampled: (capture.is_estimated())
                    .then(|| Sampled::new(capture, windows, &variances)),
            });
        }
    }
    spans
}
