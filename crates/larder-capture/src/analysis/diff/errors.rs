//! Callers' figures with their errors, so that no change is claimed that sampling could have made.

use std::array;

use super::{Figures, Side};
use crate::SiteStats;
use crate::analysis::estimate::{Amount, Estimate, Estimates};

/// Indices into [`Estimated`].
pub(super) const LIVE_BYTES: usize = 0;
const LIVE_BLOCKS: usize = 1;
pub(super) const PEAK_BYTES: usize = 2;
pub(super) const ALLOCATIONS: usize = 3;
pub(super) const PER_FRAME: usize = 4;

/// One caller's figures.
#[derive(Clone, Copy)]
pub(super) struct Estimated(pub(super) [Estimate; 5]);

impl Estimated {
    fn figures(self, of: fn(Estimate) -> f64) -> Figures {
        let whole = |index: usize| of(self.0[index]).ceil() as u64;
        Figures {
            live_bytes: whole(LIVE_BYTES),
            live_blocks: whole(LIVE_BLOCKS),
            peak_bytes: whole(PEAK_BYTES),
            allocations: whole(ALLOCATIONS),
            allocations_per_frame: of(self.0[PER_FRAME]),
        }
    }

    pub(super) fn values(self) -> Figures {
        self.figures(|it| it.value)
    }

    pub(super) fn errors(self) -> Figures {
        self.figures(Estimate::error)
    }

    pub(super) fn since(self, before: Self, are_moments: bool) -> Self {
        let mut change = array::from_fn(|index| self.0[index] - before.0[index]);
        if are_moments {
            // Both count the same samples, up to the earlier one.
            let variances = [self, before].map(|it| it.0[ALLOCATIONS].variance);
            change[ALLOCATIONS].variance = (variances[0] - variances[1]).abs();
        }
        Self(change)
    }
}

/// Each group's figures on one side. A group with no sites there may have gone unsampled, so it
/// comes with the figures of a site that it has on the other side.
pub(super) fn estimate(side: &Side, groups: &[(&[u32], &SiteStats)]) -> Vec<Estimated> {
    let (analysis, capture) = (side.analysis, side.analysis.capture);
    let frames = analysis.selection.frame_count().max(1) as f64;
    let (run, selected) = (Estimates::of_run(capture), analysis.estimates());
    let earlier = side.windows.map(|count| {
        Estimates::of_windows(
            capture,
            capture.windows()[..count].iter().map(|it| (it, 1.0)),
        )
    });
    let peaks = analysis.peaks(&Vec::from_iter(groups.iter().map(|(sites, _)| *sites)));
    let of_group =
        |(&(sites, like), peak): (&(&[u32], &SiteStats), crate::analysis::peaks::Peak)| {
            let mut sum = Figures::default();
            sites
                .iter()
                .for_each(|&site| sum.add(&side.sites[site as usize]));
            let or_unseen = |estimates: &Estimates, amount: Amount| match sites {
                [] => estimates.absent(like),
                _ => amount,
            };
            let allocated = |estimates: &Estimates| {
                or_unseen(
                    estimates,
                    sites.iter().map(|&site| estimates.allocated(site)).sum(),
                )
                .blocks
            };
            let live = or_unseen(&run, run.held(sites, sum.live_blocks, sum.live_bytes));
            let mut figures = [Estimate::default(); 5];
            (figures[LIVE_BYTES], figures[LIVE_BLOCKS]) = (live.bytes, live.blocks);
            figures[ALLOCATIONS] = Estimate {
                value: sum.allocations as f64,
                ..allocated(earlier.as_ref().unwrap_or(&run))
            };
            // A moment has neither a peak nor frames.
            if earlier.is_none() {
                let peak = run.peak(sites, peak.blocks.reached, peak.bytes.reached);
                figures[PEAK_BYTES] = or_unseen(&run, peak).bytes;
                figures[PER_FRAME] = Estimate {
                    value: sum.allocations_per_frame,
                    ..allocated(&selected) / frames
                };
            }
            Estimated(figures)
        };
    groups.iter().zip(peaks).map(of_group).collect()
}
