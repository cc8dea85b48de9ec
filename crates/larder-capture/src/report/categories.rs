//! The categories as a tree, and what each does in a frame.

use std::cmp::Reverse;

use serde::Serialize;

use super::Usage;
use crate::{Analysis, Capture, Counts};

/// A category in a report. Its figures include the categories that are nested in it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CategorySummary {
    /// Its id in the capture.
    pub id: u32,
    /// Its whole name, such as `Render/Textures`.
    pub name: String,
    /// The name of the category that it lies in.
    pub parent: Option<String>,
    /// How many categories it lies in.
    pub depth: u32,
    /// Its figures. Live bytes and their peak include what is charged to it.
    #[serde(flatten)]
    pub usage: Usage,
    /// How far the peak may be off. Zero at level `full`.
    pub peak_bytes_error: u64,
    /// The part of its live bytes that is charged: memory of arenas, pools, the GPU and the like.
    pub charged_bytes: u64,
    /// Its figures without the nested categories.
    pub own: OwnUsage,
    /// Its budget in bytes.
    pub budget: Option<u64>,
    /// Whether its peak passed the budget.
    pub over_budget: bool,
}

/// What counts under a category itself, and not under one that is nested in it.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct OwnUsage {
    /// Blocks allocated.
    pub allocations: u64,
    /// Blocks live at the end.
    pub live_blocks: u64,
    /// Bytes live at the end, with those that are charged to it.
    pub live_bytes: u64,
}

/// What one category does in the selected frames, without those nested in it. It is exact.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FrameCategory {
    /// Its whole name.
    pub name: String,
    /// Its mean allocations in a frame.
    pub allocations_per_frame: f64,
    /// The mean bytes it allocates in a frame.
    pub bytes_per_frame: f64,
    /// Its mean frees in a frame.
    pub frees_per_frame: f64,
}

#[derive(Clone, Copy)]
struct Sum {
    counts: Counts,
    live_bytes: u64,
    charged_bytes: u64,
    is_shown: bool,
}

fn sums(capture: &Capture) -> Vec<Sum> {
    let own = |(id, it): (usize, &crate::Category)| Sum {
        counts: it.counts,
        live_bytes: capture.own_live_bytes(id),
        charged_bytes: capture.category_details(id).charged_bytes,
        is_shown: it.counts != Counts::default() || it.peak_bytes > 0 || it.budget.is_some(),
    };
    let mut sums = Vec::from_iter(capture.categories().iter().enumerate().map(own));
    capture.add_nested(&mut sums, |sum, nested| {
        sum.counts.add(&nested.counts);
        sum.live_bytes = sum.live_bytes.saturating_add(nested.live_bytes);
        sum.charged_bytes = sum.charged_bytes.saturating_add(nested.charged_bytes);
        sum.is_shown |= nested.is_shown;
    });
    sums
}

/// Each category comes before those in it, and of two in the same parent the higher peak comes first.
pub(super) fn tree(capture: &Capture) -> Vec<CategorySummary> {
    let (all, sums) = (capture.categories(), sums(capture));
    let mut shown = Vec::from_iter((0..all.len()).filter(|&id| sums[id].is_shown));
    shown.sort_by_key(|&id| Reverse(all[id].peak_bytes));
    let (mut children, mut stack) = (vec![Vec::new(); all.len()], Vec::new());
    for id in shown.into_iter().rev() {
        match capture.parent_of(id) {
            Some(parent) => children[parent].push(id),
            None => stack.push((id, 0)),
        }
    }
    let mut rows = Vec::new();
    while let Some((id, depth)) = stack.pop() {
        stack.extend(children[id].iter().map(|&child| (child, depth + 1)));
        let (category, sum) = (&all[id], sums[id]);
        rows.push(CategorySummary {
            id: id as u32,
            name: category.name.clone(),
            parent: capture.parent_of(id).map(|it| all[it].name.clone()),
            depth,
            usage: Usage {
                live_bytes: sum.live_bytes,
                ..Usage::new(&sum.counts, category.peak_bytes)
            },
            peak_bytes_error: capture.threads(Some(id)).peak_error,
            charged_bytes: sum.charged_bytes,
            own: OwnUsage {
                allocations: category.counts.allocations,
                live_blocks: category.counts.live_blocks(),
                live_bytes: capture.own_live_bytes(id),
            },
            budget: category.budget,
            over_budget: (category.budget).is_some_and(|budget| category.peak_bytes > budget),
        });
    }
    rows
}

/// The `top` categories that allocate most often in the selected frames.
pub(super) fn per_frame(analysis: &Analysis, top: usize) -> Vec<FrameCategory> {
    let (capture, frames) = (analysis.capture, analysis.selection.frame_count() as f64);
    let mut sums = vec![[0.0; 3]; capture.categories().len()];
    for (window, share) in analysis.selection.windows(capture) {
        for crate::Row { id, counts, .. } in &window.categories {
            let did = [counts.allocations, counts.allocated_bytes, counts.frees];
            for (sum, count) in sums[*id as usize].iter_mut().zip(did) {
                *sum += count as f64 * share;
            }
        }
    }
    let mut ranked = Vec::from_iter((0..sums.len()).filter(|&id| sums[id][0] > 0.0));
    ranked.sort_by(|&a, &b| sums[b][0].total_cmp(&sums[a][0]));
    Vec::from_iter(ranked.into_iter().take(top).map(|id| FrameCategory {
        name: capture.categories()[id].name.clone(),
        allocations_per_frame: sums[id][0] / frames,
        bytes_per_frame: sums[id][1] / frames,
        frees_per_frame: sums[id][2] / frames,
    }))
}
