//! What changed between two captures, or between two moments of one.

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::Serialize;

use super::selection::{self, Point};
use super::wrappers::file_name;
use super::{Activity, Analysis, Origin, SelectionError, live};
use crate::analysis::stack;
use crate::{Capture, Counts, Row, Window};

/// The figures of one side. Those of a moment are from the capture's start until then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// Bytes live at the end.
    pub live_bytes: u64,
    /// Blocks live at the end.
    pub live_blocks: u64,
    /// The most bytes live at once; for a caller, its sites' peaks added up. Zero for a moment.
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
    /// Where it is after, or if it is gone, where it was.
    #[serde(flatten)]
    pub origin: Origin,
}

/// A comparison. Each ranking has the largest change first, up or down.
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
}

/// What stays the same from build to build.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Identity<'a> {
    /// Its function, and the line if both sides are of one build.
    Function(&'a str, Option<u32>),
    Address(&'a [u8], &'a str, u64),
    /// Unnamed code in a module that has been rebuilt.
    Module(&'a str),
    Unknown,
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
        }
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
        }
    }

    fn identity(&self, site: u32, other: &Capture, other_builds: &HashSet<&[u8]>) -> Identity<'a> {
        let capture = self.analysis.capture;
        let Some((depth, inlined)) = self.analysis.callers.position(capture, site) else {
            return Identity::Unknown;
        };
        let address = capture.sites().at(site as usize).stack().nth(depth);
        let address = address.unwrap_or_default();
        let module = address.module.map(|id| &capture.modules()[id as usize]);
        let name = stack::module_path(capture.modules(), address).map_or("", file_name);
        let build = module.map_or(&[][..], |it| &it.build_id);
        let is_same_build =
            std::ptr::eq(capture, other) || !build.is_empty() && other_builds.contains(&build);
        let location = capture.locations(address).get(inlined);
        match location.and_then(|it| Some((it.function.as_deref()?, it.line))) {
            Some((function, line)) => Identity::Function(function, line.filter(|_| is_same_build)),
            None if is_same_build => Identity::Address(build, name, address.offset),
            None => Identity::Module(name),
        }
    }
}

/// One caller's figures and sites, on each side.
#[derive(Default)]
struct Pair {
    figures: [Figures; 2],
    sites: [Vec<u32>; 2],
}

fn pairs<'a>(sides: &'a [Side<'a>; 2]) -> BTreeMap<(&'a str, Identity<'a>), Pair> {
    let mut pairs = BTreeMap::<_, Pair>::new();
    for (index, side) in sides.iter().enumerate() {
        let other = sides[1 - index].analysis.capture;
        let builds: HashSet<&[u8]> = other.modules().iter().map(|it| &it.build_id[..]).collect();
        let weight = |it: &Figures| it.live_bytes as f64 + it.allocations as f64;
        for group in (side.analysis.callers).rank((0..).zip(side.sites.iter().map(weight))) {
            let first = group.sites[0];
            let identity = side.identity(first, other, &builds);
            let pair = (pairs.entry((side.analysis.category_name(first), identity))).or_default();
            for &site in &group.sites {
                pair.figures[index].add(&side.sites[site as usize]);
            }
            pair.sites[index].extend(group.sites);
        }
    }
    pairs
}

fn categories(sides: &[Side; 2]) -> Vec<CategoryChange> {
    let mut by_name = BTreeMap::<&str, [Figures; 2]>::new();
    for (index, side) in sides.iter().enumerate() {
        for (category, figures) in side
            .analysis
            .capture
            .categories()
            .iter()
            .zip(&side.categories)
        {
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

fn compare(sides: [Side; 2], mut warnings: Vec<String>, top: usize) -> Diff {
    let pairs = pairs(&sides);
    if (pairs.keys()).any(|(_, identity)| matches!(identity, Identity::Module(_))) {
        let words = "code with no names cannot be matched between builds, so each such module counts as one caller";
        warnings.push(words.into());
    }
    let ranked = |figure: fn(&Figures) -> f64| {
        let change = |pair: &Pair| (figure(&pair.figures[1]) - figure(&pair.figures[0])).abs();
        let mut changed: Vec<_> = pairs.values().filter(|it| change(it) >= 0.005).collect();
        changed.sort_by(|a, b| change(b).total_cmp(&change(a)));
        let describe = |pair: &Pair| {
            let side = usize::from(!pair.sites[1].is_empty());
            CallerChange {
                before: pair.figures[0],
                after: pair.figures[1],
                origin: sides[side].analysis.origin(&pair.sites[side]),
            }
        };
        changed.into_iter().take(top).map(describe).collect()
    };
    Diff {
        warnings,
        before: sides[0].totals,
        after: sides[1].totals,
        categories: categories(&sides),
        live_bytes: ranked(|it| it.live_bytes as f64),
        peak_bytes: ranked(|it| it.peak_bytes as f64),
        allocations: ranked(|it| it.allocations as f64),
        allocations_per_frame: ranked(|it| it.allocations_per_frame),
    }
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
        compare([Side::whole(self), Side::whole(after)], warnings, top)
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
        Ok(compare(times.map(|it| Side::at(self, it)), warnings, top))
    }
}
