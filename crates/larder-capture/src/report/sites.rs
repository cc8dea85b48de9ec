//! The sites and callers that matter most over the whole capture.

use serde::Serialize;

use super::Usage;
use super::ranking::{Unranked, rank};
use crate::analysis::estimate::{Amount, Estimate, Estimates};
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

/// How far each figure of a [`Usage`] may be from the truth. All are zero unless it was sampled.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct UsageErrors {
    /// That of `allocations`.
    pub allocations_error: u64,
    /// That of `frees`.
    pub frees_error: u64,
    /// That of `allocated_bytes`.
    pub allocated_bytes_error: u64,
    /// That of `live_blocks`.
    pub live_blocks_error: u64,
    /// That of `live_bytes`.
    pub live_bytes_error: u64,
    /// That of `peak_bytes`.
    pub peak_bytes_error: u64,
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
    /// Their errors.
    #[serde(flatten)]
    pub errors: UsageErrors,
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
    /// Their figures. The peak is the most that they are known to have held together.
    #[serde(flatten)]
    pub usage: Usage,
    /// The most that they can have held together, for a moment inside a frame.
    pub peak_bytes_at_most: u64,
    /// The figures' errors.
    #[serde(flatten)]
    pub errors: UsageErrors,
    /// Where it is.
    #[serde(flatten)]
    pub origin: Origin,
}

/// The whole run's sites, to be ranked alone or by caller.
pub(super) struct WholeRun<'a> {
    analysis: &'a Analysis<'a>,
    estimates: Estimates<'a>,
    rank: Rank,
}

impl<'a> WholeRun<'a> {
    pub(super) fn new(analysis: &'a Analysis<'a>, rank: Rank) -> Self {
        let estimates = Estimates::of_run(analysis.capture);
        Self {
            analysis,
            estimates,
            rank,
        }
    }

    fn allocated(&self, sites: &[u32]) -> Amount {
        sites.iter().map(|&it| self.estimates.allocated(it)).sum()
    }

    fn live(&self, sites: &[u32]) -> Amount {
        sites.iter().map(|&it| self.estimates.live(it)).sum()
    }

    fn score(&self, sites: &[u32], peak_bytes: u64) -> Estimate {
        match self.rank {
            Rank::AllocatedBytes => self.allocated(sites).bytes,
            Rank::Allocations => self.allocated(sites).blocks,
            Rank::LiveBytes => self.live(sites).bytes,
            Rank::LiveBlocks => self.live(sites).blocks,
            Rank::PeakBytes => self.estimates.peak(sites, 0, peak_bytes).bytes,
        }
    }

    fn usage(&self, sites: &[u32], peak_bytes: u64) -> (Usage, UsageErrors) {
        let (mut counts, stats) = (Counts::default(), self.analysis.capture.site_stats());
        (sites.iter()).for_each(|&site| counts.add(&stats[site as usize].counts));
        let (allocated, live) = (self.allocated(sites), self.live(sites));
        let errors = UsageErrors {
            allocations_error: allocated.blocks.whole_error(),
            frees_error: allocated.blocks.whole_error(),
            allocated_bytes_error: allocated.bytes.whole_error(),
            live_blocks_error: live.blocks.whole_error(),
            live_bytes_error: live.bytes.whole_error(),
            peak_bytes_error: (self.estimates.peak(sites, 0, peak_bytes).bytes).whole_error(),
        };
        (Usage::new(&counts, peak_bytes), errors)
    }

    pub(super) fn top_sites(&self, top: usize) -> (Vec<SiteSummary>, Unranked) {
        let (analysis, all) = (self.analysis, self.analysis.capture.site_stats());
        let scores = (0..).zip(all);
        let (places, unranked) = rank(scores.map(|(id, it)| self.score(&[id], it.peak_bytes)), top);
        let summary = |place: usize| {
            let (id, stats) = (place as u32, &all[place]);
            let (usage, errors) = self.usage(&[id], stats.peak_bytes);
            let (stack, caller_index) = analysis.stack(id);
            SiteSummary {
                id,
                category: analysis.category_name(id).to_owned(),
                usage,
                errors,
                min_size: stats.min_size,
                max_size: stats.max_size,
                stack,
                caller_index,
            }
        };
        (places.into_iter().map(summary).collect(), unranked)
    }

    pub(super) fn top_callers(&self, top: usize) -> (Vec<CallerSummary>, Unranked) {
        let (analysis, all) = (self.analysis, self.analysis.capture.site_stats());
        let weights = all.iter().map(|it| self.rank.of(it) as f64);
        let groups = analysis.callers.rank((0..).zip(weights));
        let groups = Vec::from_iter(groups.iter().map(|it| &it.sites[..]));
        let peaks = analysis.peaks(&groups);
        let scores = groups.iter().zip(&peaks);
        let scores = scores.map(|(sites, peak)| self.score(sites, peak.bytes.reached));
        let (places, unranked) = rank(scores, top);
        let summary = |place: usize| {
            let (sites, peak) = (groups[place], peaks[place].bytes);
            let (usage, errors) = self.usage(sites, peak.reached);
            CallerSummary {
                usage,
                peak_bytes_at_most: peak.at_most,
                errors,
                origin: analysis.origin(sites),
            }
        };
        (places.into_iter().map(summary).collect(), unranked)
    }
}
