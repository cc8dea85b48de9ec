//! What happens in a frame, once start-up is over.

use std::ops::Range;

use serde::Serialize;

use super::ranking::{Unranked, rank};
use crate::analysis::Activity;
use crate::analysis::estimate::{Amount, Estimates};
use crate::analysis::frames::mean_allocations;
use crate::analysis::selection::numbered;
use crate::{Analysis, Origin, StackFrame};

/// Figures of the selected frames. Unless others are chosen, they are those after start-up, which
/// lasts until the first frame mark, or without one until the program settles.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PerFrame {
    /// How many frames these figures cover.
    pub frames: u64,
    /// Their numbers. Each range stops before its `end`.
    pub ranges: Vec<Range<u64>>,
    /// How many of them allocate.
    pub allocating_frames: u64,
    /// The mean allocations in one.
    pub mean_allocations: f64,
    /// The allocations of the median frame.
    pub median_allocations: u64,
    /// The most allocations in one frame.
    pub worst_allocations: u64,
    /// The number of that frame. The first, which holds start-up, is 0.
    pub worst_frame: u64,
    /// The bytes that the median frame allocates.
    pub median_bytes: u64,
    /// The most bytes allocated in one frame.
    pub worst_bytes: u64,
    /// The sites that allocate most often in these frames.
    pub sites: Vec<FrameSite>,
    /// The same, gathered under their real callers.
    pub callers: Vec<FrameCaller>,
    /// The categories that allocate most often in these frames. They need no stacks.
    pub categories: Vec<super::FrameCategory>,
    /// The sites that have too few samples to be ranked.
    pub unranked_sites: Unranked,
    /// The callers that have too few.
    pub unranked_callers: Unranked,
}

/// How far the figures of a site or caller may be from the truth. All are zero unless it was sampled.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct FrameErrors {
    /// That of `allocations_per_frame`.
    pub allocations_per_frame_error: f64,
    /// That of `bytes_per_frame`.
    pub bytes_per_frame_error: f64,
    /// That of `freed_in_frame`.
    pub freed_in_frame_error: f64,
}

/// What one site does in the selected frames.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FrameSite {
    /// Its id in the capture.
    pub id: u32,
    /// Its category's name.
    pub category: String,
    /// Its mean allocations in a frame.
    pub allocations_per_frame: f64,
    /// The mean bytes it allocates in a frame.
    pub bytes_per_frame: f64,
    /// The share of its blocks, from 0 to 1, that are freed in the frame that allocated them.
    pub freed_in_frame: f64,
    /// The errors of those three.
    #[serde(flatten)]
    pub errors: FrameErrors,
    /// Innermost first.
    pub stack: Vec<StackFrame>,
    /// Where its real caller is in `stack`, past the allocator's wrappers.
    pub caller_index: usize,
}

/// What one real caller does in the selected frames.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FrameCaller {
    /// Its mean allocations in a frame.
    pub allocations_per_frame: f64,
    /// The mean bytes it allocates in a frame.
    pub bytes_per_frame: f64,
    /// The share of its blocks, from 0 to 1, that are freed in the frame that allocated them.
    pub freed_in_frame: f64,
    /// The errors of those three.
    #[serde(flatten)]
    pub errors: FrameErrors,
    /// Where it is.
    #[serde(flatten)]
    pub origin: Origin,
}

/// A record's selected frames, and the figures of each.
struct Selected {
    first: u64,
    count: u64,
    allocations: u64,
    bytes: u64,
}

fn selected(analysis: &Analysis) -> Vec<Selected> {
    let each = numbered(analysis.capture).map(|(numbers, frame)| Selected {
        first: numbers.start,
        count: analysis.selection.overlap(&numbers),
        allocations: frame.counts.allocations.div_ceil(frame.weight()),
        bytes: frame.counts.allocated_bytes.div_ceil(frame.weight()),
    });
    each.filter(|frames| frames.count > 0).collect()
}

/// Of figures, each with the number of frames that have it.
pub(super) fn median(figures: impl Iterator<Item = (u64, u64)>) -> Option<u64> {
    let mut figures = Vec::from_iter(figures);
    figures.sort_unstable();
    let count = figures.iter().map(|it| it.1).fold(0, u64::saturating_add);
    let mut seen = 0u64;
    figures.into_iter().find_map(|(figure, weight)| {
        seen = seen.saturating_add(weight);
        (seen >= count.div_ceil(2)).then_some(figure)
    })
}

impl PerFrame {
    pub(crate) fn new(analysis: &Analysis, top: usize) -> Option<Self> {
        let (selected, frames) = (selected(analysis), analysis.selection.frame_count());
        // Of equal frames, the earliest.
        let worst = selected.iter().rev().max_by_key(|it| it.allocations)?;
        let allocating = selected.iter().filter(|it| it.allocations > 0);
        let rankings = Rankings {
            analysis,
            activity: analysis.activity(),
            estimates: analysis.estimates(),
            frames: frames as f64,
        };
        let (sites, unranked_sites) = rankings.sites(top);
        let (callers, unranked_callers) = rankings.callers(top);
        Some(Self {
            frames,
            ranges: analysis.selection.ranges().to_vec(),
            allocating_frames: allocating.map(|it| it.count).sum(),
            mean_allocations: mean_allocations(analysis),
            median_allocations: median(selected.iter().map(|it| (it.allocations, it.count)))?,
            worst_allocations: worst.allocations,
            worst_frame: worst.first,
            median_bytes: median(selected.iter().map(|it| (it.bytes, it.count)))?,
            worst_bytes: selected.iter().map(|it| it.bytes).max()?,
            sites,
            callers,
            categories: super::categories::per_frame(analysis, top),
            unranked_sites,
            unranked_callers,
        })
    }
}

struct Rankings<'a> {
    analysis: &'a Analysis<'a>,
    activity: Vec<Activity>,
    estimates: Estimates<'a>,
    frames: f64,
}

impl Rankings<'_> {
    fn per_frame(&self, sites: &[u32]) -> Amount {
        let sum: Amount = sites.iter().map(|&it| self.estimates.allocated(it)).sum();
        Amount {
            blocks: sum.blocks / self.frames,
            bytes: sum.bytes / self.frames,
        }
    }

    /// A mean frame's amount, the share that is freed in it, and their errors.
    fn figures(&self, sites: &[u32]) -> (Amount, f64, FrameErrors) {
        let amount = self.per_frame(sites);
        let freed = Activity::of(&self.activity, sites).share_freed_in_frame();
        let unseen = amount.blocks.unseen / amount.blocks.value;
        let errors = FrameErrors {
            allocations_per_frame_error: amount.blocks.error(),
            bytes_per_frame_error: amount.bytes.error(),
            freed_in_frame_error: (amount.blocks.error_of_share(freed) + unseen).min(1.0),
        };
        (amount, freed, errors)
    }

    fn sites(&self, top: usize) -> (Vec<FrameSite>, Unranked) {
        let ids = 0..self.activity.len() as u32;
        let (places, unranked) = rank(ids.map(|id| self.per_frame(&[id]).blocks), top);
        let summary = |place: usize| {
            let id = place as u32;
            let (amount, freed_in_frame, errors) = self.figures(&[id]);
            let (stack, caller_index) = self.analysis.stack(id);
            FrameSite {
                id,
                category: self.analysis.category_name(id).to_owned(),
                allocations_per_frame: amount.blocks.value,
                bytes_per_frame: amount.bytes.value,
                freed_in_frame,
                errors,
                stack,
                caller_index,
            }
        };
        (places.into_iter().map(summary).collect(), unranked)
    }

    fn callers(&self, top: usize) -> (Vec<FrameCaller>, Unranked) {
        let weights = (0..).zip(self.activity.iter().map(|sum| sum.allocations));
        let groups = (self.analysis.callers).rank(weights.filter(|&(_, it)| it > 0.0));
        let scores = groups.iter().map(|it| self.per_frame(&it.sites).blocks);
        let (places, unranked) = rank(scores, top);
        let summary = |place: usize| {
            let (amount, freed_in_frame, errors) = self.figures(&groups[place].sites);
            FrameCaller {
                allocations_per_frame: amount.blocks.value,
                bytes_per_frame: amount.bytes.value,
                freed_in_frame,
                errors,
                origin: self.analysis.origin(&groups[place].sites),
            }
        };
        (places.into_iter().map(summary).collect(), unranked)
    }
}
