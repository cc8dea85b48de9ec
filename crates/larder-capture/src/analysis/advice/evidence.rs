//! What advice is drawn from, and whether there are enough samples for it.
//!
//! In an exact capture every error is zero, so the same rules serve both.

use crate::analysis::estimate::{Amount, Estimate, Estimates};
use crate::analysis::{Activity, Analysis};
use crate::{Capture, FrameKind, SiteStats};

/// A caller must allocate in this share of the selected frames. Loading does not.
const RECURRING_SHARE: f64 = 0.1;
/// It takes this many samples to tell that nearly all of a site's blocks have a habit.
const ENOUGH_SAMPLES: f64 = 100.0;

pub(super) struct Evidence<'a> {
    pub(super) analysis: &'a Analysis<'a>,
    pub(super) activity: Vec<Activity>,
    /// Of the selected frames.
    pub(super) selected: Estimates<'a>,
    pub(super) run: Estimates<'a>,
    pub(super) frames: f64,
    pub(super) frame_kind: FrameKind,
    /// "frame" or "slice".
    pub(super) unit: &'static str,
    /// By caller, the sites that allocate in the selection and have too few samples to be judged alone.
    thin: Vec<Vec<u32>>,
    /// By site, whether any of its blocks outlived the frame after its own, at any time of the run.
    pub(super) keeps_blocks: Vec<bool>,
}

fn keeps_blocks(capture: &Capture, frame_kind: FrameKind) -> Vec<bool> {
    // What is live at the end may be from the last whole frame, or from the one that was cut short.
    let end = capture.windows().last().map_or(0, |it| it.frames.end);
    let mut held = vec![(0u64, 0i128); capture.sites().len()];
    for window in capture.windows() {
        for row in &window.sites {
            let (live, young) = &mut held[row.id as usize];
            *live = row.live_blocks;
            if window.frames.end >= end.saturating_sub(1) {
                *young += i128::from(row.counts.allocations) - i128::from(row.freed_in_frame);
            }
        }
    }
    // A thread that is held up may miss a few time slices, which the clock ends anywhere.
    let brief_bits = if frame_kind == FrameKind::Slices {
        3
    } else {
        1
    };
    let keeps = |(stats, (live, young)): (&SiteStats, (u64, i128))| {
        let mut lifetimes = stats.lifetimes.iter();
        i128::from(live) > young.max(0) || lifetimes.any(|it| it.0 > brief_bits && it.1 > 0)
    };
    capture.site_stats().iter().zip(held).map(keeps).collect()
}

/// The most that a count of rare events may have been expected to be.
pub(super) fn most_expected(count: f64) -> f64 {
    count + 3.0 * (count + 4.0).sqrt()
}

impl<'a> Evidence<'a> {
    pub(super) fn new(analysis: &'a Analysis<'a>, frame_kind: FrameKind) -> Self {
        let mut this = Self {
            analysis,
            activity: analysis.activity(),
            selected: analysis.estimates(),
            run: Estimates::of_run(analysis.capture),
            frames: analysis.selection.frame_count() as f64,
            frame_kind,
            keeps_blocks: keeps_blocks(analysis.capture, frame_kind),
            unit: frame_kind.unit(),
            thin: vec![Vec::new(); analysis.callers.count()],
        };
        for site in 0..this.activity.len() as u32 {
            if this.is_thin(site) {
                this.thin[analysis.callers.id(site) as usize].push(site);
            }
        }
        this
    }

    pub(super) fn stats(&self, site: u32) -> &SiteStats {
        &self.analysis.capture.site_stats()[site as usize]
    }

    pub(super) fn max(&self, sites: &[u32], figure: fn(&SiteStats) -> u64) -> u64 {
        (sites.iter().map(|&site| figure(self.stats(site)))).fold(0, u64::max)
    }

    /// In the selected frames.
    pub(super) fn allocated(&self, sites: &[u32]) -> Amount {
        sites.iter().map(|&it| self.selected.allocated(it)).sum()
    }

    pub(super) fn is_thin(&self, site: u32) -> bool {
        self.selected.allocated(site).blocks.samples() < ENOUGH_SAMPLES
    }

    /// The caller's thin sites that did not pass a test. They may have failed it by chance, as others
    /// may have passed it, so a caller's thin sites can only be judged all together.
    pub(super) fn doubtful(&self, of_caller: u32, test: impl Fn(u32) -> bool) -> Vec<u32> {
        let thin = &self.thin[self.analysis.callers.id(of_caller) as usize];
        Vec::from_iter(thin.iter().copied().filter(|&site| !test(site)))
    }

    /// The least that a share of these sites' allocations may be, given each site's.
    pub(super) fn least_share(&self, sites: &[u32], share: impl Fn(u32) -> f64) -> f64 {
        let all = self.allocated(sites).blocks;
        let part = |&site: &u32| self.activity[site as usize].allocations * share(site);
        let share = (sites.iter().map(part).sum::<f64>() / all.value).min(1.0);
        share - all.error_of_share(share)
    }

    /// What a change saves in a mean frame, if that is known well enough. It may apply to the
    /// `doubtful` sites too.
    pub(super) fn saving(&self, mut saved: Estimate, doubtful: &[u32]) -> Option<Estimate> {
        saved.unseen += self.allocated(doubtful).blocks.value;
        saved.is_reliable().then_some(saved / self.frames)
    }

    /// In at least how many frames these sites allocate, added up. Sampling misses many, but the
    /// fewer samples share a frame, the more frames there must be.
    pub(super) fn least_frames(&self, sites: &[u32]) -> f64 {
        let sum = |figure: &dyn Fn(u32) -> f64| sites.iter().map(|&it| figure(it)).sum::<f64>();
        let seen = sum(&|site| self.activity[site as usize].frames);
        if self.allocated(sites).blocks.variance == 0.0 {
            return seen;
        }
        let samples = sum(&|site| self.stats(site).overlap.samples as f64);
        let shared = most_expected((samples - seen).max(0.0));
        seen.max(
            self.frames
                .min(samples * (samples - shared) / (2.0 * shared)),
        )
    }

    /// Whether C++'s runtime allocates an exception or its message there. No program can move those.
    fn makes_exceptions(&self, site: u32) -> bool {
        const MAKERS: [&str; 5] = [
            "__cxa_allocate_exception",
            "__cxa_allocate_dependent_exception",
            "std::__throw_",
            "std::logic_error::logic_error",
            "std::runtime_error::runtime_error",
        ];
        let capture = self.analysis.capture;
        let (depth, _) = self
            .analysis
            .callers
            .position(capture, site)
            .unwrap_or_default();
        let stack = capture.sites().at(site as usize).stack().take(depth + 1);
        (stack.flat_map(|address| capture.locations(address)))
            .filter_map(|location| location.function.as_deref())
            .any(|function| MAKERS.iter().any(|it| function.starts_with(it)))
    }

    /// The sites that allocate in the selection and pass a test, by caller, if they do so often.
    pub(super) fn recurring(&self, test: impl Fn(u32) -> bool) -> Vec<Vec<u32>> {
        let active = (0..).zip(self.activity.iter().map(|it| it.allocations));
        let chosen = active.filter(|&(site, allocations)| {
            allocations > 0.0 && test(site) && !self.makes_exceptions(site)
        });
        let groups = self.analysis.callers.rank(chosen).into_iter();
        let recurs = |sites: &Vec<u32>| {
            (sites.iter()).any(|&site| self.activity[site as usize].frames >= 2.0)
                && self.least_frames(sites) >= self.frames * RECURRING_SHARE
        };
        groups.map(|group| group.sites).filter(recurs).collect()
    }
}
