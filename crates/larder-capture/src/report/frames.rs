//! What happens in a frame, once start-up is over.

use std::ops::Range;

use serde::Serialize;

use super::sites::highest;
use crate::analysis::Activity;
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

fn median(frames: &[Selected], count: u64, figure: fn(&Selected) -> u64) -> Option<u64> {
    let mut figures: Vec<_> = frames.iter().map(|it| (figure(it), it.count)).collect();
    figures.sort_unstable();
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
        let activity = analysis.activity();
        Some(Self {
            frames,
            ranges: analysis.selection.ranges().to_vec(),
            allocating_frames: allocating.map(|it| it.count).sum(),
            mean_allocations: mean_allocations(analysis),
            median_allocations: median(&selected, frames, |it| it.allocations)?,
            worst_allocations: worst.allocations,
            worst_frame: worst.first,
            median_bytes: median(&selected, frames, |it| it.bytes)?,
            worst_bytes: selected.iter().map(|it| it.bytes).max()?,
            sites: sites(analysis, &activity, top),
            callers: callers(analysis, &activity, top),
        })
    }
}

fn sites(analysis: &Analysis, activity: &[Activity], top: usize) -> Vec<FrameSite> {
    let frames = analysis.selection.frame_count() as f64;
    let summary = |id: u32| {
        let (sum, (stack, caller_index)) = (activity[id as usize], analysis.stack(id));
        FrameSite {
            id,
            category: analysis.category_name(id).to_owned(),
            allocations_per_frame: sum.allocations / frames,
            bytes_per_frame: sum.bytes / frames,
            freed_in_frame: sum.share_freed_in_frame(),
            stack,
            caller_index,
        }
    };
    let scores = activity.iter().map(|sum| sum.allocations.ceil() as u64);
    highest(scores, top).map(summary).collect()
}

fn callers(analysis: &Analysis, activity: &[Activity], top: usize) -> Vec<FrameCaller> {
    let frames = analysis.selection.frame_count() as f64;
    let weights = (0..).zip(activity.iter().map(|sum| sum.allocations));
    let groups = analysis.callers.rank(weights.filter(|&(_, it)| it > 0.0));
    Vec::from_iter(groups.iter().take(top).map(|group| {
        let sum = Activity::of(activity, &group.sites);
        FrameCaller {
            allocations_per_frame: sum.allocations / frames,
            bytes_per_frame: sum.bytes / frames,
            freed_in_frame: sum.share_freed_in_frame(),
            origin: analysis.origin(&group.sites),
        }
    }))
}
