//! Memory that keeps rising.
//!
//! The verdict comes from the exact counters of the total and the categories. Sites only explain it.

mod charges;
mod keepers;
mod outside;
mod rise;
mod series;
#[cfg(test)]
mod shapes;
mod suspects;
mod swaps;
#[cfg(test)]
mod tests;
mod trend;

use std::collections::HashSet;
use std::ops::Range;

use serde::Serialize;

use super::{Analysis, Origin, live};
use crate::{Capture, Counts, Row, Window};
use rise::Rise;
use series::{MOST_PERIODS, NOTABLY_MORE, Series, Span};
use trend::{Cut, LEAST_STEPS, Live};

/// A mark with another so few frames after it is one of a loading screen's.
const LEAST_MARK_FRAMES: u64 = 4;
/// How many floors a row shows.
const SHOWN_PERIODS: u64 = 16;
/// Growth shows only over so many frames.
const LEAST_FRAMES: u64 = 8;

/// What divides the periods over which memory rose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Across {
    /// Named marks.
    Marks,
    /// Stretches of frames or time slices.
    Time,
}

/// A caller behind the growth of a category or of the total. If none can be named, it is the category.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Growth {
    /// By how many blocks it rose. Zero for one buffer that grows.
    pub blocks: u64,
    /// How far that may be off. Zero unless it is an estimate from samples.
    pub blocks_error: u64,
    /// By how many bytes.
    pub bytes: u64,
    /// How far that may be off.
    pub bytes_error: u64,
    /// What divides the periods.
    pub across: Across,
    /// The frames over which it rose.
    pub frames: Range<u64>,
    /// The least bytes that it held in each of some equal periods of those frames.
    pub floors: Vec<u64>,
    /// Where it is allocated.
    #[serde(flatten)]
    pub origin: Origin,
}

impl Growth {
    /// A row for what a series did during a rise, which may be another's.
    fn new(by: Live, rise: &Rise, series: &Series, origin: Origin) -> Self {
        let places = rise.ends[0].start..rise.ends[1].end;
        Self {
            blocks: by.blocks,
            blocks_error: 0,
            bytes: by.bytes,
            bytes_error: 0,
            across: match rise.cut {
                Cut::Marks => Across::Marks,
                _ => Across::Time,
            },
            frames: places.start / 2..places.end.div_ceil(2),
            floors: series.floors(&places, SHOWN_PERIODS),
            origin,
        }
    }
}

/// All the growth of one degree of certainty.
#[derive(Default)]
pub(crate) struct Rising {
    /// The total's, or the sum of the categories' if that is more.
    pub(crate) bytes: u64,
    /// The most bytes first.
    pub(crate) rows: Vec<Growth>,
}

/// The selection, from its first frame to its last, as places of a [`Series`].
struct Timeline<'a> {
    capture: &'a Capture,
    span: Span,
    /// By window, where it ends. One that only the recording's writer ended has no place.
    ends: Vec<Option<u64>>,
}

fn place(frame: u64) -> u64 {
    frame.min(u64::MAX / 4) * 2
}

impl<'a> Timeline<'a> {
    fn of(analysis: &Analysis<'a>) -> Option<Self> {
        let capture = analysis.capture;
        let selection = analysis.selection.with_windows(capture);
        let ranges = selection.ranges();
        let places = place(ranges.first()?.start)..place(ranges.last()?.end);
        let (windows, marks) = (capture.windows(), capture.marks());
        let end = |(index, window): (usize, &Window)| {
            let next = windows.get(index + 1);
            let mark = marks.binary_search_by_key(&window.end_us, |it| it.time_us);
            match next.is_some_and(|it| it.frames.start < window.frames.end) {
                false => Some(place(window.frames.end)),
                true => (mark.is_ok()).then(|| place(window.frames.end).saturating_sub(1)),
            }
        };
        let frames = (places.end - places.start) / 2;
        (frames >= LEAST_FRAMES).then(|| Self {
            capture,
            ends: windows.iter().enumerate().map(end).collect(),
            span: Span {
                at_marks: borders_at_marks(capture, &places),
                places,
            },
        })
    }

    /// One series for each of `keys`: the sum of the ids that `key` gives it.
    fn series(
        &self,
        rows: fn(&Window) -> &[Row],
        at_start: &[Counts],
        keys: usize,
        key: impl Fn(u32) -> Option<usize>,
    ) -> Vec<Series> {
        let mut by_id = Vec::from_iter(
            at_start
                .iter()
                .map(|it| (it.live_bytes(), it.live_blocks())),
        );
        let mut sums = vec![(0u64, 0u64); keys];
        let change = |sum: &mut (u64, u64), was: (u64, u64), now: (u64, u64)| {
            sum.0 = sum.0.wrapping_sub(was.0).wrapping_add(now.0);
            sum.1 = sum.1.wrapping_sub(was.1).wrapping_add(now.1);
        };
        for (id, &now) in (0..).zip(&by_id) {
            key(id).inspect(|&key| change(&mut sums[key], (0, 0), now));
        }
        let live = |(bytes, blocks)| Live { bytes, blocks };
        let mut all = Vec::from_iter(sums.iter().map(|&sum| Series::new(live(sum))));
        let (mut changed, mut freed) = (Vec::new(), vec![0u64; keys]);
        for (window, end) in self.capture.windows().iter().zip(&self.ends) {
            for row in rows(window) {
                if let Some(key) = key(row.id) {
                    let now = (row.live_bytes, row.live_blocks);
                    let was = std::mem::replace(&mut by_id[row.id as usize], now);
                    change(&mut sums[key], was, now);
                    freed[key] = freed[key].saturating_add(row.counts.freed_bytes);
                    changed.push(key);
                }
            }
            if let Some(place) = *end {
                for key in changed.drain(..) {
                    all[key].push(place, live(sums[key]), std::mem::take(&mut freed[key]));
                }
            }
        }
        all
    }

    fn categories(&self, keys: usize, key: impl Fn(u32) -> Option<usize>) -> Vec<Series> {
        let at_start = live::categories_before(self.capture, 0);
        self.series(|window| &window.categories, &at_start, keys, key)
    }

    fn total(&self) -> Series {
        self.categories(1, |_| Some(0)).swap_remove(0)
    }

    /// The most that the categories which are not among these may rise by together.
    fn rise_of_rest(&self, findings: &[Finding]) -> u64 {
        let found = HashSet::<_>::from_iter(findings.iter().filter_map(|it| it.category));
        let rest = self.categories(1, |id| (!found.contains(&id)).then_some(0));
        let rises = rest[0].rise(&self.span).into_iter().flatten();
        rises.map(|it| it.by.bytes).max().unwrap_or(0)
    }

    /// The counters that rise for certain, and those that may. Each list ends with the total, if it rises.
    fn findings(&self, analysis: &Analysis) -> [Vec<Finding>; 2] {
        let each = self.categories(self.capture.categories().len(), |id| Some(id as usize));
        let counters = (0..).map(Some).zip(each).chain([(None, self.total())]);
        let (mut certain, mut doubts, mut sum) = (Vec::new(), Vec::new(), 0u64);
        for ((category, series), parts) in counters.zip(keepers::parts(analysis, self)) {
            let mut found = series.rise(&self.span).map(|rise| {
                rise.map(|rise| Finding {
                    category,
                    rise,
                    series: series.clone(),
                })
            });
            parts.amend(self, (category, &series), &mut found);
            // Among the large steps of one category, the total cannot tell another's load.
            if category.is_none() && !certain.is_empty() {
                let rest = self.rise_of_rest(&certain);
                if rest == 0 {
                    break;
                }
                for Finding { rise, .. } in found.iter_mut().flatten() {
                    rise.by.bytes = rise.by.bytes.min(sum.saturating_add(rest));
                }
            }
            let ([sure, doubt], bytes) = (found, Finding::bytes);
            let known = match category {
                Some(_) => bytes(&sure),
                None => bytes(&sure).max(sum),
            };
            sum = sum.saturating_add(known);
            let is_notable = bytes(&doubt) as f64 > known as f64 * NOTABLY_MORE;
            doubts.extend(doubt.filter(|_| is_notable).map(|it| (it, known)));
            certain.extend(sure);
        }
        [
            certain,
            suspects::unexplained_doubts(analysis, self, doubts),
        ]
    }
}

/// Leaves to the total only what it rises by beyond the categories, and gives the bytes of all growth.
/// Other categories rise by `beside`.
fn add_up(findings: &mut Vec<Finding>, beside: u64) -> u64 {
    let total = findings.pop_if(|it| it.category.is_none());
    let sum = (findings.iter()).fold(beside, |sum, it| sum.saturating_add(it.rise.by.bytes));
    let Some(mut total) = total else {
        return sum;
    };
    let bytes = total.rise.by.bytes.max(sum);
    if sum < bytes - bytes / 4 {
        total.rise.by = (findings.iter()).fold(total.rise.by, |rest, it| rest.above(it.rise.by));
        findings.push(total);
    }
    bytes
}

fn borders_at_marks(capture: &Capture, places: &Range<u64>) -> Vec<Vec<u64>> {
    let inside = capture
        .marks()
        .iter()
        .map(|it| (place(it.frame) + 1, &it.name));
    let mut marks = Vec::from_iter(inside.filter(|it| places.contains(&it.0)));
    marks.sort_by_key(|it| it.0);
    let apart = marks.chunk_by(|a, b| b.0 - a.0 < place(LEAST_MARK_FRAMES));
    let (inner, names): (Vec<_>, Vec<_>) = apart.map(|run| run[run.len() - 1]).unzip();
    let borders = |step: usize| {
        let step = step * inner.len().div_ceil(MOST_PERIODS as usize).max(1);
        let inner = inner.iter().copied().skip(step - 1).step_by(step);
        Vec::from_iter([places.start].into_iter().chain(inner).chain([places.end]))
    };
    // Marks that crowd into one half of the time are those of loading, unless they all have one name.
    let is_repeated = names.windows(2).all(|it| it[0] == it[1]);
    let half = (places.end - places.start) / 2;
    let is_of_levels = |borders: &Vec<u64>| {
        borders.len() >= LEAST_STEPS + 2
            && (is_repeated || borders.windows(2).all(|it| it[1] - it[0] <= half))
    };
    // With a mark each for loading and playing, every second one gives whole levels.
    Vec::from_iter([1, 2].map(borders).into_iter().filter(is_of_levels))
}

/// The growth of a category, or what the total grows by beyond all such categories.
struct Finding {
    category: Option<u32>,
    rise: Rise,
    series: Series,
}

impl Finding {
    fn bytes(this: &Option<Self>) -> u64 {
        this.as_ref().map_or(0, |it| it.rise.by.bytes)
    }
}

impl Analysis<'_> {
    /// What keeps rising in the selection, and what the run is too short to tell from that. Only the
    /// first `top` rows of each are described.
    pub(crate) fn growth(&self, top: usize) -> [Rising; 2] {
        let Some(timeline) = Timeline::of(self) else {
            return Default::default();
        };
        let [certain, doubts] = timeline.findings(self);
        let in_doubt = HashSet::<_>::from_iter(doubts.iter().map(|it| it.category));
        let apart =
            (certain.iter()).filter(|it| it.category.is_some() && !in_doubt.contains(&it.category));
        let apart = apart.fold(0u64, |sum, it| sum.saturating_add(it.rise.by.bytes));
        let beside = if doubts.is_empty() { 0 } else { apart };
        let mut all = [(certain, 0), (doubts, beside)].map(|(mut findings, beside)| Rising {
            bytes: add_up(&mut findings, beside),
            rows: match top == 0 || findings.is_empty() {
                true => Vec::new(),
                false => suspects::rows(self, &timeline, &findings, top),
            },
        });
        let [certain, possible] = &mut all;
        let is_listed = |row: &Growth| {
            let line = (&row.origin.caller, &row.origin.category);
            let mut larger = certain.rows.iter().filter(|it| it.bytes >= row.bytes);
            larger.any(|it| (&it.origin.caller, &it.origin.category) == line)
        };
        possible.rows.retain(|row| !is_listed(row));
        let in_heap = all[0].bytes;
        outside::add(&timeline, &mut all, top);
        let outside = all[0].bytes - in_heap;
        charges::add(&timeline, &mut all, outside, top);
        all
    }

    /// The bytes of [`Self::growth`], which each limit on growth asks for.
    #[cfg(feature = "budget")]
    pub(crate) fn growth_bytes(&self) -> [u64; 2] {
        *(self.growth_bytes).get_or_init(|| self.growth(0).map(|it| it.bytes))
    }

    /// A leak of this many bytes would have been found, whether spread evenly over the selection or
    /// over its swaps of levels. None if the selection is too short to show one.
    pub(crate) fn least_visible_growth(&self) -> Option<u64> {
        let (even, timeline) = (self.least_visible_even_growth()?, Timeline::of(self)?);
        let in_swaps = timeline.total().least_visible_leak_in_swaps(&timeline.span);
        in_swaps.max(Some(even))
    }

    /// The same for an even leak alone, which makes it a measure of the total's noise.
    pub(crate) fn least_visible_even_growth(&self) -> Option<u64> {
        let timeline = Timeline::of(self)?;
        timeline.total().least_visible_leak(&timeline.span)
    }

    /// For the total and then each category, its floors in this many equal periods of the selection.
    #[cfg(feature = "budget")]
    pub(crate) fn floors(&self, periods: u64) -> Option<(Vec<u64>, Vec<Vec<u64>>)> {
        let timeline = Timeline::of(self)?;
        let floors = |series: &Series| series.floors(&timeline.span.places, periods);
        let each = timeline.categories(self.capture.categories().len(), |id| Some(id as usize));
        Some((floors(&timeline.total()), each.iter().map(floors).collect()))
    }
}
