//! Memory that keeps rising.
//!
//! The verdict comes from the exact counters of the total and the categories. Sites only explain it.

mod drift;
mod series;
mod trend;

use std::cmp::Reverse;
use std::ops::Range;

use serde::Serialize;

use super::estimate::Estimates;
use super::{Analysis, Origin, frames, live};
use crate::{Capture, Counts, FrameKind, Row, Window};
use series::{Cut, Rise, Series};
use trend::{LEAST_STEPS, Live};

/// A mark with another so few frames after it is one of a loading screen's.
const LEAST_MARK_FRAMES: u64 = 4;
/// How many floors a row shows.
const SHOWN_PERIODS: u64 = 16;
/// How many callers, of those that rose most, are followed over time.
const FOLLOWED_CALLERS: usize = 256;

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
    /// The least bytes that it held in each of some equal periods of the selection.
    pub floors: Vec<u64>,
    /// Where it is allocated.
    #[serde(flatten)]
    pub origin: Origin,
}

/// The selection, from its first frame to its last, as places of a [`Series`].
struct Timeline<'a> {
    capture: &'a Capture,
    places: Range<u64>,
    /// By window, where it ends. One that only the recording's writer ended has no place.
    ends: Vec<Option<u64>>,
    at_marks: Vec<Cut>,
    has_slices: bool,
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
        (frames > LEAST_STEPS as u64).then(|| Self {
            capture,
            ends: windows.iter().enumerate().map(end).collect(),
            has_slices: frames::count(capture).1 == FrameKind::Slices,
            at_marks: cuts_at_marks(capture, &places),
            places,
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
        let mut changed = Vec::new();
        for (window, end) in self.capture.windows().iter().zip(&self.ends) {
            for row in rows(window) {
                if let Some(key) = key(row.id) {
                    let now = (row.live_bytes, row.live_blocks);
                    let was = std::mem::replace(&mut by_id[row.id as usize], now);
                    change(&mut sums[key], was, now);
                    changed.push(key);
                }
            }
            if let Some(place) = *end {
                (changed.drain(..)).for_each(|key| all[key].push(place, live(sums[key])));
            }
        }
        all
    }

    fn categories(&self, keys: usize, key: fn(u32) -> Option<usize>) -> Vec<Series> {
        let at_start = live::categories_before(self.capture, 0);
        self.series(|window| &window.categories, &at_start, keys, key)
    }

    fn total(&self) -> Series {
        self.categories(1, |_| Some(0)).swap_remove(0)
    }

    fn steadied(&self, series: Series) -> Series {
        match self.has_slices {
            true => series.without_dips(),
            false => series,
        }
    }

    fn finding(&self, category: Option<u32>, series: Series) -> Option<Finding> {
        let series = self.steadied(series);
        Some(Finding {
            category,
            rise: series.rise(&self.places, &self.at_marks)?,
            series,
        })
    }

    /// The categories that rise, and the total if it rises by more than they do.
    fn findings(&self) -> (Vec<Finding>, u64) {
        let each = self.categories(self.capture.categories().len(), |id| Some(id as usize));
        let each = (0..).zip(each);
        let mut found = Vec::from_iter(each.filter_map(|(id, it)| self.finding(Some(id), it)));
        let sum = (found.iter()).fold(0u64, |sum, it| sum.saturating_add(it.rise.by.bytes));
        let Some(mut total) = self.finding(None, self.total()) else {
            return (found, sum);
        };
        let bytes = total.rise.by.bytes.max(sum);
        if sum < bytes - bytes / 4 {
            total.rise.by.bytes -= sum;
            let blocks = found.iter().map(|it| it.rise.by.blocks);
            total.rise.by.blocks = blocks.fold(total.rise.by.blocks, u64::saturating_sub);
            found.push(total);
        }
        (found, bytes)
    }
}

fn cuts_at_marks(capture: &Capture, places: &Range<u64>) -> Vec<Cut> {
    let inside = capture
        .marks()
        .iter()
        .map(|it| (place(it.frame) + 1, &it.name));
    let mut marks = Vec::from_iter(inside.filter(|it| places.contains(&it.0)));
    marks.sort_by_key(|it| it.0);
    let apart = marks.chunk_by(|a, b| b.0 - a.0 < place(LEAST_MARK_FRAMES));
    let (inner, names): (Vec<_>, Vec<_>) = apart.map(|run| run[run.len() - 1]).unzip();
    // One name, again and again, is that of levels, however long the last one is.
    let is_repeated = names.windows(2).all(|it| it[0] == it[1]);
    // With a mark each for loading and playing, every second one gives whole levels.
    let steps = [1, 2]
        .into_iter()
        .filter(|it| inner.len() / it >= LEAST_STEPS);
    let cuts = steps.map(|step| Cut::at(Across::Marks, places, &inner, step));
    cuts.filter(|cut| is_repeated || cut.is_spread()).collect()
}

/// The growth of a category, or what the total grows by beyond all such categories.
struct Finding {
    category: Option<u32>,
    rise: Rise,
    series: Series,
}

/// A caller that holds more at the end of a finding than at its start.
struct Suspect {
    /// Those that gained most come first.
    sites: Vec<u32>,
    /// Whether it rises steadily by itself.
    is_steady: bool,
    /// Its net bytes over the finding's frames.
    gain: f64,
    /// Whether another caller of its category lost what it gained.
    is_offset: bool,
    row: Growth,
}

/// Whether these account for most of `bytes`.
fn explain<'a>(suspects: impl Iterator<Item = &'a Suspect>, bytes: u64) -> bool {
    let each = suspects.map(|it| it.row.bytes);
    each.fold(0, u64::saturating_add) >= bytes / 2
}

/// Drops the callers that took over others' memory, or loaded once, if the rest explain the rise.
fn narrow(suspects: &mut Vec<Suspect>, bytes: u64) {
    // Growth leaves out a jump of this size, so the caller that made it is never the cause.
    suspects.retain(|it| {
        let floors = &it.row.floors;
        let jumps = floors.windows(3).map(|it| it[2].saturating_sub(it[0]));
        // One in the last period raises no floor.
        let shown = floors[floors.len() - 1].saturating_sub(floors[0]);
        let last = it.row.bytes.saturating_sub(shown);
        it.is_steady || jumps.fold(last, u64::max) <= bytes / 2
    });
    let fits = |it: &Suspect| it.row.bytes.saturating_sub(it.row.bytes_error) / 2 <= bytes;
    let tests: [&dyn Fn(&Suspect) -> bool; 3] = [&|it| !it.is_offset, &fits, &|it| it.is_steady];
    for test in tests {
        if explain(suspects.iter().filter(|it| test(it)), bytes) {
            suspects.retain(test);
        }
    }
}

impl Analysis<'_> {
    /// What keeps rising in the selection, the most bytes first. Only the first `top` are described.
    /// With them come the bytes of all growth: the total's, or the sum of the categories' if that is more.
    pub(crate) fn growth(&self, top: usize) -> (Vec<Growth>, u64) {
        let Some(timeline) = Timeline::of(self) else {
            return Default::default();
        };
        let (findings, bytes) = timeline.findings();
        if top == 0 || findings.is_empty() {
            return (Vec::new(), bytes);
        }
        let mut rows = Vec::new();
        for (finding, mut suspects) in findings.iter().zip(self.suspects(&timeline, &findings)) {
            narrow(&mut suspects, finding.rise.by.bytes);
            // The callers that samples leave unnamed may be the very ones that leak.
            let more = u64::from(self.capture.is_estimated()) * (finding.rise.by.bytes / 2);
            if !explain(suspects.iter(), finding.rise.by.bytes.saturating_add(more)) {
                rows.push((Vec::new(), self.unexplained(&timeline, finding, &suspects)));
            }
            rows.extend(suspects.into_iter().map(|it| (it.sites, it.row)));
        }
        rows.sort_by_key(|(_, row)| Reverse(row.bytes));
        let describe = |(sites, row): (Vec<u32>, Growth)| match sites.is_empty() {
            true => row,
            false => Growth {
                origin: self.origin(&sites),
                ..row
            },
        };
        (rows.into_iter().take(top).map(describe).collect(), bytes)
    }

    /// A leak of this many bytes, spread evenly over the selection, would have been found. None if
    /// the selection is too short to show one.
    pub(crate) fn least_visible_growth(&self) -> Option<u64> {
        let timeline = Timeline::of(self)?;
        (timeline.steadied(timeline.total()))
            .least_visible_leak(&timeline.places, &timeline.at_marks)
    }

    /// For the total and then each category, its floors in this many equal periods of the selection.
    #[cfg(feature = "budget")]
    pub(crate) fn floors(&self, periods: u64) -> Option<(Vec<u64>, Vec<Vec<u64>>)> {
        let timeline = Timeline::of(self)?;
        let floors = |series: &Series| series.even_floors(&timeline.places, periods);
        let each = timeline.categories(self.capture.categories().len(), |id| Some(id as usize));
        Some((floors(&timeline.total()), each.iter().map(floors).collect()))
    }

    fn unexplained(&self, timeline: &Timeline, finding: &Finding, named: &[Suspect]) -> Growth {
        let name = |id: u32| self.capture.categories()[id as usize].name.as_str();
        let mut origin = Origin::of_category(finding.category.map_or("(all)", name));
        if self.capture.is_estimated() {
            origin.caller = "(callers with too few samples to name)".into();
        } else if !named.is_empty() {
            origin.caller = "(other callers)".into();
        }
        let rest = |all, part: fn(&Growth) -> u64| {
            (named.iter().map(|it| part(&it.row))).fold(all, u64::saturating_sub)
        };
        let error = |part| u64::MAX - rest(u64::MAX, part);
        Growth {
            blocks: rest(finding.rise.by.blocks, |it| it.blocks),
            blocks_error: error(|it| it.blocks_error),
            bytes: rest(finding.rise.by.bytes, |it| it.bytes),
            bytes_error: error(|it| it.bytes_error),
            across: finding.rise.across,
            floors: finding.series.even_floors(&timeline.places, SHOWN_PERIODS),
            origin,
        }
    }

    /// For each finding, the callers in its category whose floor rose with it.
    fn suspects(&self, timeline: &Timeline, findings: &[Finding]) -> Vec<Vec<Suspect>> {
        let capture = self.capture;
        let of_total = findings.iter().position(|it| it.category.is_none());
        let mut by_category = vec![of_total; capture.categories().len()];
        for (index, id) in (0..)
            .zip(findings)
            .filter_map(|(i, it)| Some((i, it.category?)))
        {
            by_category[id as usize] = Some(index);
        }
        let finding_of =
            |site: u32| by_category[capture.sites().at(site as usize).category() as usize];

        let mut gains = vec![0.0; capture.sites().len()];
        for window in capture.windows() {
            for Row { id, counts, .. } in &window.sites {
                let is_inside = |it: &usize| {
                    let [first, last] = &findings[*it].rise.ends;
                    (first.start + 1..=last.start + 1).contains(&place(window.frames.end))
                };
                if finding_of(*id).filter(is_inside).is_some() {
                    gains[*id as usize] +=
                        counts.allocated_bytes as f64 - counts.freed_bytes as f64;
                }
            }
        }
        let mut groups = self.callers.rank((0..).zip(gains.iter().copied()));
        groups.truncate(FOLLOWED_CALLERS);
        let mut losers = self.callers.rank((0..).zip(gains.iter().map(|it| -it)));
        losers.truncate(FOLLOWED_CALLERS);
        let mut keys = vec![None; self.callers.count()];
        for (key, group) in groups.iter().enumerate() {
            keys[self.callers.id(group.sites[0]) as usize] = Some(key);
        }
        let (at_start, key) = (live::sites_before(capture, 0), |site| {
            keys[self.callers.id(site) as usize]
        });
        let all = timeline.series(|window| &window.sites, &at_start, groups.len(), key);

        let run = Estimates::of_run(capture);
        let mut suspects = Vec::from_iter(findings.iter().map(|_| Vec::<Suspect>::new()));
        for (mut group, series) in groups.into_iter().zip(all) {
            let Some(index) = finding_of(group.sites[0]) else {
                continue;
            };
            let steady = series.rise(&timeline.places, &timeline.at_marks);
            let rise = steady.as_ref().unwrap_or(&findings[index].rise);
            let [first, last] = rise.ends.each_ref().map(|period| series.floor(period));
            let by = steady.as_ref().map_or(last.above(first), |it| it.by);
            let [low, high] = [first, last].map(|it| run.held(&group.sites, it.blocks, it.bytes));
            let (blocks, bytes) = (high.blocks - low.blocks, high.bytes - low.bytes);
            if by.bytes == 0 || bytes.error() > by.bytes as f64 {
                continue;
            }
            group.sites.retain(|&site| gains[site as usize] > 0.0);
            suspects[index].push(Suspect {
                sites: group.sites,
                is_steady: steady.is_some(),
                gain: group.weight,
                is_offset: false,
                row: Growth {
                    blocks: by.blocks,
                    blocks_error: blocks.error().ceil() as u64,
                    bytes: by.bytes,
                    bytes_error: bytes.error().ceil() as u64,
                    across: rise.across,
                    floors: series.even_floors(&timeline.places, SHOWN_PERIODS),
                    origin: Origin::of_category(""),
                },
            });
        }
        for loser in losers {
            let category = |sites: &[u32]| capture.sites().at(sites[0] as usize).category();
            let distance = |it: &Suspect| (it.gain - loser.weight).abs();
            let is_heir = |it: &&mut Suspect| {
                let leeway = it.gain / 8.0 + 2.0 * it.row.bytes_error as f64;
                !it.is_offset
                    && category(&it.sites) == category(&loser.sites)
                    && distance(it) <= leeway
            };
            let heirs = suspects.iter_mut().flatten().filter(is_heir);
            if let Some(heir) = heirs.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
                heir.is_offset = true;
            }
        }
        suspects
    }
}
