//! What the threads of each name allocate.

use std::cmp::Reverse;

use serde::Serialize;

use super::ranking::rank;
use crate::analysis::estimate::Estimates;
use crate::analysis::threads::{Names, in_frames};
use crate::{Analysis, Origin, ThreadRow};

/// The threads of one name. Bytes are usable bytes, and all is counted, at every level.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ThreadSummary {
    /// The name, or `(unnamed)`.
    pub name: String,
    /// How many threads allocated under it.
    pub count: u64,
    /// The blocks that they allocated in the whole run.
    pub allocations: u64,
    /// The bytes of those.
    pub allocated_bytes: u64,
    /// What they allocate in the selected frames.
    #[serde(flatten)]
    pub per_frame: ThreadFrames,
    /// Where, the most first, if stacks were recorded. If they allocate in the selected frames, only
    /// callers that do so too are listed. Only the top threads have any.
    pub callers: Vec<ThreadCaller>,
}

/// What the threads of one name allocate in the selected frames.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ThreadFrames {
    /// The mean allocations in a frame.
    pub allocations_per_frame: f64,
    /// The mean bytes allocated in a frame.
    pub bytes_per_frame: f64,
    /// In how many frames they allocate.
    pub allocating_frames: u64,
    /// The most allocations in one frame.
    pub worst_allocations: u64,
    /// The number of that frame, if there is one.
    pub worst_frame: Option<u64>,
    /// They allocate in frames that were merged. `allocating_frames` may then be too high, and
    /// `worst_allocations` too low, and `worst_frame` may be only the first of several.
    pub merged: bool,
}

/// What the threads of one name allocated at one real caller, in the whole run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ThreadCaller {
    /// Blocks allocated.
    pub allocations: u64,
    /// How far that may be off. Zero unless it was sampled.
    pub allocations_error: u64,
    /// Requested bytes allocated.
    pub allocated_bytes: u64,
    /// How far that may be off.
    pub allocated_bytes_error: u64,
    /// Where it is.
    #[serde(flatten)]
    pub origin: Origin,
}

pub(crate) fn summaries(
    analysis: &Analysis,
    top: usize,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<ThreadSummary> {
    let (capture, names) = (analysis.capture, Names::of(analysis.capture));
    let summary = |(name, per_frame): (&&str, _)| ThreadSummary {
        name: (*name).to_owned(),
        count: 0,
        allocations: 0,
        allocated_bytes: 0,
        per_frame,
        callers: Vec::new(),
    };
    let per_frame = in_frames(analysis, &names);
    let mut all = Vec::from_iter(names.all.iter().zip(per_frame).map(summary).enumerate());
    for (record, &place) in capture.named_threads().iter().zip(&names.places) {
        let sum = &mut all[place].1;
        sum.count = sum.count.saturating_add(record.count);
        sum.allocations = sum.allocations.saturating_add(record.allocations);
        sum.allocated_bytes = sum.allocated_bytes.saturating_add(record.allocated_bytes);
    }
    all.retain(|(_, it)| is_wanted(&it.name));
    // The bits of a number that is not negative are in its order.
    all.sort_by_key(|(_, it)| {
        Reverse((it.per_frame.allocations_per_frame.to_bits(), it.allocations))
    });

    if !capture.by_thread.sites.is_empty() {
        let mut sites = vec![Vec::new(); names.all.len()];
        for (site, row) in capture.by_thread.site_rows() {
            sites[names.places[row.id as usize]].push((site, row));
        }
        let (activity, estimates) = (analysis.activity(), Estimates::of_run(capture));
        for (place, thread) in all.iter_mut().take(top) {
            let sites = &mut sites[*place];
            if thread.per_frame.allocating_frames > 0 {
                sites.retain(|&(site, _)| activity[site as usize].allocations > 0.0);
            }
            sites.dedup_by(|later, kept| {
                (later.0 == kept.0).then(|| kept.1.add(&later.1)).is_some()
            });
            thread.callers = callers(analysis, &estimates, sites, top);
        }
    }
    all.into_iter().map(|(_, thread)| thread).collect()
}

/// `sites` has each site once, in order.
fn callers(
    analysis: &Analysis,
    estimates: &Estimates,
    sites: &[(u32, ThreadRow)],
    top: usize,
) -> Vec<ThreadCaller> {
    let weights = sites.iter().map(|(id, row)| (*id, row.allocations as f64));
    let groups = analysis.callers.rank(weights);
    let amounts = Vec::from_iter(groups.iter().map(|group| {
        let mut sum = ThreadRow::default();
        for site in &group.sites {
            sum.add(&sites[sites.partition_point(|it| it.0 < *site)].1);
        }
        estimates.held(&group.sites, sum.allocations, sum.allocated_bytes)
    }));
    let (places, _) = rank(amounts.iter().map(|it| it.blocks), top);
    let caller = |place: usize| ThreadCaller {
        allocations: amounts[place].blocks.value as u64,
        allocations_error: amounts[place].blocks.whole_error(),
        allocated_bytes: amounts[place].bytes.value as u64,
        allocated_bytes_error: amounts[place].bytes.whole_error(),
        origin: analysis.origin(&groups[place].sites),
    };
    places.into_iter().map(caller).collect()
}
