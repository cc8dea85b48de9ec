//! The sites and callers that matter most over the whole capture.

use std::cmp::Reverse;

use serde::Serialize;

use super::Usage;
use crate::{Analysis, Counts, Origin, SiteStats, StackFrame};

/// What sites are ranked by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rank {
    /// All the bytes they allocated.
    #[default]
    AllocatedBytes,
    /// All the blocks they allocated.
    Allocations,
    /// The bytes they hold at the end.
    LiveBytes,
    /// The blocks they hold at the end.
    LiveBlocks,
    /// The most bytes they held at once.
    PeakBytes,
}

impl Rank {
    fn of(self, stats: &SiteStats) -> u64 {
        match self {
            Self::AllocatedBytes => stats.counts.allocated_bytes,
            Self::Allocations => stats.counts.allocations,
            Self::LiveBytes => stats.counts.live_bytes(),
            Self::LiveBlocks => stats.counts.live_blocks(),
            Self::PeakBytes => stats.peak_bytes,
        }
    }
}

/// A site in a report.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SiteSummary {
    /// Its id in the capture.
    pub id: u32,
    /// Its category's name.
    pub category: String,
    /// Its figures.
    #[serde(flatten)]
    pub usage: Usage,
    /// The smallest request.
    pub min_size: u64,
    /// The largest request.
    pub max_size: u64,
    /// Innermost first. Empty for the site that gathers what has no stack.
    pub stack: Vec<StackFrame>,
    /// Where its real caller is in `stack`, past the allocator's wrappers.
    pub caller_index: usize,
}

/// The sites of one real caller, in a report.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CallerSummary {
    /// Their figures, added up. Their peaks need not have fallen together.
    #[serde(flatten)]
    pub usage: Usage,
    /// Where it is.
    #[serde(flatten)]
    pub origin: Origin,
}

/// The ids of the `top` highest scores above zero, highest first.
pub(super) fn highest(scores: impl Iterator<Item = u64>, top: usize) -> impl Iterator<Item = u32> {
    let scored = scores.zip(0..).filter(|&(score, _)| score > 0);
    let mut ranked: Vec<_> = scored.map(|(score, id)| (Reverse(score), id)).collect();
    if top < ranked.len() {
        ranked.select_nth_unstable(top);
        ranked.truncate(top);
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, id)| id)
}

pub(super) fn top_sites(analysis: &Analysis, rank: Rank, top: usize) -> Vec<SiteSummary> {
    let all = analysis.capture.site_stats();
    let summary = |id: u32| {
        let (stats, (stack, caller_index)) = (&all[id as usize], analysis.stack(id));
        SiteSummary {
            id,
            category: analysis.category_name(id).to_owned(),
            usage: Usage::new(&stats.counts, stats.peak_bytes),
            min_size: stats.min_size,
            max_size: stats.max_size,
            stack,
            caller_index,
        }
    };
    highest(all.iter().map(|stats| rank.of(stats)), top)
        .map(summary)
        .collect()
}

pub(crate) fn usage(analysis: &Analysis, sites: &[u32]) -> Usage {
    let (mut counts, mut peak_bytes) = (Counts::default(), 0u64);
    for &site in sites {
        let stats = &analysis.capture.site_stats()[site as usize];
        counts.add(&stats.counts);
        peak_bytes = peak_bytes.saturating_add(stats.peak_bytes);
    }
    Usage::new(&counts, peak_bytes)
}

pub(super) fn top_callers(analysis: &Analysis, rank: Rank, top: usize) -> Vec<CallerSummary> {
    let weights = analysis
        .capture
        .site_stats()
        .iter()
        .map(|it| rank.of(it) as f64);
    let groups = analysis.callers.rank((0..).zip(weights));
    Vec::from_iter(groups.iter().take(top).map(|group| CallerSummary {
        usage: usage(analysis, &group.sites),
        origin: analysis.origin(&group.sites),
    }))
}
