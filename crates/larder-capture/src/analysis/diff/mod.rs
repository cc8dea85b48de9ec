//! What changed between two captures, or between two moments of one.

mod errors;
mod pairs;
mod stacks;

use std::collections::BTreeMap;

use serde::Serialize;

use super::estimate::Estimate;
use super::selection::{self, Point};
use super::{Activity, Analysis, Callers, Origin, SelectionError, live};
use crate::{Counts, Row, Window};

/// The figures of one side. Those of a moment are from the capture's start until then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// Bytes live at the end.
    pub live_bytes: u64,
    /// Blocks live at the end.
    pub live_blocks: u64,
    /// The most bytes live at once; for a caller, the most that it is known to have held. Zero for a moment.
    pub peak_bytes: u64,
    /// Blocks allocated.
    pub allocations: u64,
    /// The mean allocations in a selected frame. Zero for a moment.
    pub allocations_per_frame: f64,
}

impl Figures {
    fn new(counts: &Counts, peak_bytes: u64, allocations_per_frame: f64) -> Self {
        Self {
            live_bytes: counts.live_bytes(),
            live_blocks: counts.live_blocks(),
            peak_bytes,
            allocations: counts.allocations,
            allocations_per_frame,
        }
    }

    fn add(&mut self, other: &Self) {
        self.live_bytes = self.live_bytes.saturating_add(other.live_bytes);
        self.live_blocks = self.live_blocks.saturating_add(other.live_blocks);
        self.peak_bytes = self.peak_bytes.saturating_add(other.peak_bytes);
        self.allocations = self.allocations.saturating_add(other.allocations);
        self.allocations_per_frame += other.allocations_per_frame;
    }
}

/// A category on both sides.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CategoryChange {
    /// Its name.
    pub name: String,
    /// Its figures before.
    pub before: Figures,
    /// Its figures after.
    pub after: Figures,
}

/// A caller on both sides.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CallerChange {
    /// Its figures before.
    pub before: Figures,
    /// Its figures after.
    pub after: Figures,
    /// How far the truth may be from `before`. Errors are zero unless a capture was sampled.
    pub before_error: Figures,
    /// How far the truth may be from `after`.
    pub after_error: Figures,
    /// How far the truth may be from each figure's change.
    pub change_error: Figures,
    /// Its stack that changed most in the ranking's figure: where that is after, or if it is gone,
    /// where it was.
    #[serde(flatten)]
    pub origin: Origin,
}

/// A comparison. Each ranking has the largest change first, up or down, and no change that is
/// within its error.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// What a reader must know to judge the figures. Show these in every output.
    pub warnings: Vec<String>,
    /// The totals before.
    pub before: Figures,
    /// The totals after.
    pub after: Figures,
    /// The categories that changed, by live bytes and then by peak.
    pub categories: Vec<CategoryChange>,
    /// Callers by live bytes.
    pub live_bytes: Vec<CallerChange>,
    /// Callers by peak bytes.
    pub peak_bytes: Vec<CallerChange>,
    /// Callers by allocations.
    pub allocations: Vec<CallerChange>,
    /// Callers by allocations per frame.
    pub allocations_per_frame: Vec<CallerChange>,
}

/// One side's figures, by id.
struct Side<'a> {
    analysis: &'a Analysis<'a>,
    totals: Figures,
    categories: Vec<Figures>,
    sites: Vec<Figures>,
    /// For a moment, how many windows come before it.
    windows: Option<usize>,
}

/// By id: what was live after the `earlier` windows, and how much they allocated.
fn figures_after(
    earlier: &[Window],
    live: Vec<Counts>,
    rows: fn(&Window) -> &[Row],
) -> Vec<Figures> {
    let of = |counts: &Counts| Figures {
        allocations: 0,
        ..Figures::new(counts, 0, 0.0)
    };
    let mut all = Vec::from_iter(live.iter().map(of));
    for row in earlier.iter().flat_map(rows) {
        let sum = &mut all[row.id as usize];
        sum.allocations = sum.allocations.saturating_add(row.counts.allocations);
    }
    all
}

impl<'a> Side<'a> {
    fn whole(analysis: &'a Analysis) -> Self {
        let (capture, selection) = (analysis.capture, &analysis.selection);
        let frames = selection.frame_count().max(1) as f64;
        let mut per_frame = vec![0.0; capture.categories().len()];
        for (window, share) in selection.windows(capture) {
            for row in &window.categories {
                per_frame[row.id as usize] += row.counts.allocations as f64 * share / frames;
            }
        }
        let totals = capture.totals();
        let of_site = |(stats, activity): (&crate::SiteStats, Activity)| {
            Figures::new(
                &stats.counts,
                stats.peak_bytes,
                activity.allocations / frames,
            )
        };
        Self {
            analysis,
            totals: Figures::new(&totals.counts, totals.peak_bytes, per_frame.iter().sum()),
            categories: (capture.categories().iter().zip(per_frame))
                .map(|(it, per_frame)| Figures::new(&it.counts, it.peak_bytes, per_frame))
                .collect(),
            sites: (capture.site_stats().iter().zip(analysis.activity()))
                .map(of_site)
                .collect(),
            windows: None,
        }
    }

    /// The categories' figures as a report has them. A moment knows nothing of charges.
    fn nested_categories(&self) -> Vec<Figures> {
        let (capture, mut all) = (self.analysis.capture, self.categories.clone());
        if self.windows.is_none() {
            (all.iter_mut().enumerate())
                .for_each(|(id, it)| it.live_bytes = capture.own_live_bytes(id));
        }
        capture.add_nested(&mut all, |sum, nested| {
            // A peak includes the nested categories already.
            let peak = sum.peak_bytes;
            sum.add(nested);
            sum.peak_bytes = peak;
        });
        all
    }

    fn at(analysis: &'a Analysis, time_us: u64) -> Self {
        let capture = analysis.capture;
        let count = capture.windows().partition_point(|it| it.end_us <= time_us);
        let earlier = &capture.windows()[..count];
        let categories = figures_after(earlier, live::categories_before(capture, count), |it| {
            &it.categories
        });
        let mut totals = Figures::default();
        categories.iter().for_each(|category| totals.add(category));
        Self {
            analysis,
            totals,
            categories,
            sites: figures_after(earlier, live::sites_before(capture, count), |it| &it.sites),
            windows: Some(count),
        }
    }
}

fn categories(sides: &[Side; 2]) -> Vec<CategoryChange> {
    let mut by_name = BTreeMap::<&str, [Figures; 2]>::new();
    for (index, side) in sides.iter().enumerate() {
        let all = side.analysis.capture.categories();
        for (category, figures) in all.iter().zip(&side.nested_categories()) {
            by_name.entry(&category.name).or_default()[index].add(figures);
        }
    }
    let changed = by_name.into_iter().filter(|(_, [a, b])| a != b);
    let mut rows = Vec::from_iter(changed.map(|(name, [before, after])| CategoryChange {
        name: name.to_owned(),
        before,
        after,
    }));
    rows.sort_by_key(|CategoryChange { before, after, .. }| {
        let live = before.live_bytes.abs_diff(after.live_bytes);
        std::cmp::Reverse((live, before.peak_bytes.abs_diff(after.peak_bytes)))
    });
    rows
}

/// `is_listed` is given the index of a figure, and a caller's change in it.
fn compare(
    sides: [Side; 2],
    mut warnings: Vec<String>,
    top: usize,
    is_listed: fn(usize, f64) -> bool,
) -> Diff {
    let weight = |it: &Figures| it.live_bytes as f64 + it.allocations as f64;
    let weights = sides
        .each_ref()
        .map(|it| it.sites.iter().map(weight).collect());
    let (mut pairs, lacks_names) = pairs::pairs(sides.each_ref().map(|it| it.analysis), weights);
    let has_no_stacks = |it: &Side| it.sites.is_empty() && it.totals.allocations > 0;
    if !pairs.is_empty() && sides.iter().any(has_no_stacks) {
        warnings.push("one capture has no sites, so callers cannot be compared".into());
        pairs.clear();
    }
    let present = |pair: &pairs::Pair| usize::from(!pair[1].is_empty());
    let [before, after] = [0, 1].map(|side| {
        let groups = pairs.iter().map(|pair| {
            let stats = sides[present(pair)].analysis.capture.site_stats();
            (&pair[side][..], &stats[pair[present(pair)][0] as usize])
        });
        errors::estimate(&sides[side], &Vec::from_iter(groups))
    });
    let change = |pair: usize| after[pair].since(before[pair], sides[0].windows.is_some());
    if lacks_names {
        let words = "code with no names cannot be matched between builds, so each such module counts as one caller";
        warnings.push(words.into());
    }
    let ranked = |figure: usize, of: fn(&Figures) -> f64| {
        let changes = (0..pairs.len()).map(|pair| (pair, change(pair).0[figure]));
        let mut changed = Vec::from_iter(
            changes.filter(|(_, it)| is_listed(figure, it.value) && it.is_reliable()),
        );
        changed.sort_by(|(_, a), (_, b)| b.value.abs().total_cmp(&a.value.abs()));
        let describe = |(pair, moved): (usize, Estimate)| {
            let (sites, side) = (&pairs[pair], present(&pairs[pair]));
            let (shown, site) = stacks::most_changed(&sides, sites, of, moved.value)
                .unwrap_or((side, sites[side][0]));
            CallerChange {
                before: before[pair].values(),
                after: after[pair].values(),
                before_error: before[pair].errors(),
                after_error: after[pair].errors(),
                change_error: change(pair).errors(),
                origin: Origin {
                    site_count: sites[side].len().max(sites[shown].len()),
                    ..sides[shown].analysis.origin(&[site])
                },
            }
        };
        changed.into_iter().take(top).map(describe).collect()
    };
    Diff {
        warnings,
        before: sides[0].totals,
        after: sides[1].totals,
        categories: categories(&sides),
        live_bytes: ranked(errors::LIVE_BYTES, |it| it.live_bytes as f64),
        peak_bytes: ranked(errors::PEAK_BYTES, |it| it.peak_bytes as f64),
        allocations: ranked(errors::ALLOCATIONS, |it| it.allocations as f64),
        allocations_per_frame: ranked(errors::PER_FRAME, |it| it.allocations_per_frame),
    }
}

fn is_change(_: usize, change: f64) -> bool {
    change.abs() >= 0.005
}

impl Analysis<'_> {
    /// Compares this with a later capture. Between builds, callers are matched by function and category.
    pub fn diff(&self, after: &Analysis, top: usize) -> Diff {
        let mut warnings = Vec::new();
        for (side, analysis) in [("before", self), ("after", after)] {
            let own = analysis.warnings().into_iter();
            warnings.extend(own.map(|warning| format!("{side}: {warning}")));
        }
        let levels = [self, after].map(|it| it.capture.level());
        if levels[0] != levels[1] {
            let [before, after] = levels.map(str::escape_debug);
            warnings.push(format!(
                "the tracking levels differ: {before}, then {after}"
            ));
        }
        // A container that only one capture shows to be one must not look like a change.
        let wrappers = &self.callers.learnt | &after.callers.learnt;
        let again = [self, after].map(|it| {
            (self.callers.learnt != after.callers.learnt).then(|| {
                let callers = Callers::knowing(it.capture, &wrappers);
                Analysis::of(it.capture, callers, it.selection.clone())
            })
        });
        let sides = [0, 1].map(|side| again[side].as_ref().unwrap_or([self, after][side]));
        compare(sides.map(Side::whole), warnings, top, is_change)
    }

    /// Compares two points of this capture: the first mark that `from` names with the last that `to`
    /// does. A frame's number stands for its end.
    pub fn diff_between(&self, from: &str, to: &str, top: usize) -> Result<Diff, SelectionError> {
        let time = |text, pick: fn(u64, u64) -> u64| {
            Ok(match Point::find(self.capture, text)? {
                Point::Frame(number) => selection::start_of(self.capture, number + 1),
                Point::Marks(marks) => {
                    (marks.iter().map(|it| it.time_us).reduce(pick)).unwrap_or(0)
                }
            })
        };
        let times = [time(from, u64::min)?, time(to, u64::max)?];
        let mut warnings = self.warnings();
        let is_inside = |it: &Window| {
            times
                .iter()
                .any(|&time| it.start_us < time && time < it.end_us)
        };
        if self.capture.windows().iter().any(is_inside) {
            warnings.push("a point lies among merged frames, and counts from their start".into());
        }
        let sides = times.map(|it| Side::at(self, it));
        Ok(compare(sides, warnings, top, is_change))
    }

    /// Compares the ends of two windows, and ranks only the callers that gained live bytes.
    #[cfg(all(feature = "page", feature = "symbols"))]
    pub(crate) fn gains(&self, times_us: [u64; 2], top: usize) -> Diff {
        let is_gain = |figure, change| figure == errors::LIVE_BYTES && change > 0.0;
        let sides = times_us.map(|it| Side::at(self, it));
        compare(sides, Vec::new(), top, is_gain)
    }
}
