//! Live bytes over time, and the ways to cut that time into periods.
//!
//! A *place* counts half frames: frame `n` begins at `2n`, and its marks lie at `2n + 1`. So a pause,
//! or a busy machine, changes no verdict.

use std::ops::Range;

use super::rise::{Level, Rise};
use super::swaps;
use super::trend::{self, Cut, LEAST_STEPS, Live, Trend, View};

/// The finest cut, which sees a leak that starts late.
pub(super) const MOST_PERIODS: u64 = 256;
/// Coarse cuts see past what comes and goes. Their periods join this many of the finest.
const WIDTHS: [usize; 6] = [2, 4, 8, 16, 24, 32];
const FEWEST_PERIODS: usize = 7;
/// A jump is a change of more than the largest one, divided by one of these.
const JUMP_SIZES: [f64; 5] = [2.0, 8.0, 32.0, 128.0, 512.0];
/// Jumps within this fraction of the time, or within two periods, are one.
const JUMP_LENGTH: usize = 48;
/// A load touches at most two of the changes between this many periods.
const STRETCHES: u64 = 32;
/// A rise that may be growth is told if it is this many times the one that is certain.
pub(super) const NOTABLY_MORE: f64 = 1.25;
/// The least leak that is tried, as a power of two.
const LEAST_LEAK_BITS: u32 = 6;

/// The time over which a counter is judged.
pub(super) struct Span {
    pub(super) places: Range<u64>,
    /// Some lists of borders at marks.
    pub(super) at_marks: Vec<Vec<u64>>,
}

/// The borders of this many equal periods, or of single frames if those are fewer.
fn equal(places: &Range<u64>, periods: u64) -> Vec<u64> {
    let frames = (places.end - places.start) / 2;
    let periods = periods.min(frames).max(1);
    let before = |it| (u128::from(frames) * u128::from(it) / u128::from(periods)) as u64;
    Vec::from_iter((0..=periods).map(|it| places.start + 2 * before(it)))
}

/// What the total, a category or a caller held.
#[derive(Clone, Default)]
pub(super) struct Series {
    at_start: Live,
    /// Each change, in order of place.
    points: Vec<(u64, Live)>,
    /// The bytes that were freed up to each place, since the one before.
    freed: Vec<(u64, u64)>,
    /// Those of them that were allocated again.
    replaced: Vec<(u64, u64)>,
}

impl Series {
    pub(super) fn new(at_start: Live) -> Self {
        Self {
            at_start,
            ..Self::default()
        }
    }

    pub(super) fn push(&mut self, place: u64, live: Live, freed: u64) {
        let before = self.points.last().map_or(self.at_start, |it| it.1);
        if before != live {
            self.points.push((place, live));
        }
        let replaced = freed.saturating_sub(before.above(live).bytes);
        (self.replaced).extend((replaced > 0).then_some((place, replaced)));
        self.freed.extend((freed > 0).then_some((place, freed)));
    }

    pub(super) fn is_still(&self) -> bool {
        self.points.is_empty()
    }

    /// One that rises where this falls.
    pub(super) fn upside_down(&self) -> Self {
        let top = self.most();
        let turn = |live: Live| Live {
            bytes: top - live.bytes,
            blocks: 0,
        };
        Self {
            points: self.points.iter().map(|it| (it.0, turn(it.1))).collect(),
            ..Self::new(turn(self.at_start))
        }
    }

    fn most(&self) -> u64 {
        let each = self.points.iter().map(|it| it.1.bytes);
        each.fold(self.at_start.bytes, u64::max)
    }

    /// What was live just before each swap of a level.
    fn levels(&self, span: &Span) -> View {
        let swaps = swaps::find(&self.replaced, &span.places);
        let before = |&place: &u64| match self.points.partition_point(|it| it.0 < place) {
            0 => self.at_start,
            count => self.points[count - 1].1,
        };
        View {
            cut: Cut::Jumps,
            floors: swaps.iter().map(before).collect(),
            borders: [span.places.start].into_iter().chain(swaps).collect(),
        }
    }

    /// The least held in each period.
    fn view(&self, cut: Cut, borders: Vec<u64>) -> View {
        let (mut points, mut now) = (self.points.iter().peekable(), self.at_start);
        let floor = |period: &[u64]| {
            // What is live at a mark belongs to the period that it begins.
            let period = [period[0] & !1, period[1] & !1];
            while let Some(point) = points.next_if(|it| it.0 <= period[0]) {
                now = point.1;
            }
            let mut floor = now;
            while let Some(&(_, live)) = points.next_if(|it| it.0 <= period[1]) {
                (now, floor) = (live, floor.min(live));
            }
            floor
        };
        let floors = borders.windows(2).map(floor).collect();
        View {
            cut,
            borders,
            floors,
        }
    }

    pub(super) fn floors(&self, places: &Range<u64>, periods: u64) -> Vec<u64> {
        let view = self.view(Cut::Equal, equal(places, periods));
        view.floors.iter().map(|it| it.bytes).collect()
    }

    /// What it held in the first and in the last period of a rise, which may be another counter's.
    pub(super) fn at_ends(&self, rise: &Rise) -> [Live; 2] {
        (rise.ends.each_ref()).map(|period| rise.level.of(&self.finely(period).floors))
    }

    fn finely(&self, period: &Range<u64>) -> View {
        let mut borders = equal(period, MOST_PERIODS);
        borders.pop();
        borders.push(period.end);
        self.view(Cut::Equal, borders)
    }

    /// The same rise, between the very frames at which this stood at its first and its last level.
    pub(super) fn pinned(&self, rise: &Rise) -> Rise {
        let ends = rise.ends.each_ref().map(|period| {
            let view = self.finely(period);
            let level = rise.level.of(&view.floors);
            let index = view.floors.iter().position(|it| *it == level);
            view.period(index.unwrap_or(0))
        });
        Rise {
            ends,
            ..rise.clone()
        }
    }

    /// Whether some frame of a rise freed enough, beyond what most frames free, to have swapped a level.
    fn may_swap_levels(&self, trend: &Trend) -> bool {
        let places = trend.ends[0].start..trend.ends[1].end;
        let inside = self.freed.iter().filter(|it| places.contains(&it.0));
        let mut freed = Vec::from_iter(inside.map(|it| it.1));
        freed.sort_unstable_by(|a, b| b.cmp(a));
        let usual = freed.get((places.end - places.start) as usize / 4);
        let most = freed.first().unwrap_or(&0) - usual.unwrap_or(&0);
        most > trend.by.bytes / 8
    }

    /// The finest view, and those at marks.
    fn views(&self, span: &Span) -> (View, Vec<View>) {
        let at_marks = span.at_marks.iter();
        let Range { start, end } = span.places;
        // Periods that differed by a frame would make an even rise uneven.
        let width = (end - start).div_ceil(2 * MOST_PERIODS) * 2;
        let borders = (0..(end - start).div_ceil(width)).map(|it| start + it * width);
        (
            self.view(Cut::Finest, borders.chain([end]).collect()),
            Vec::from_iter(at_marks.map(|it| self.view(Cut::Marks, it.clone()))),
        )
    }

    /// Each rise that any cut shows.
    fn rises(&self, finest: View, at_marks: Vec<View>) -> Vec<Rise> {
        let (changes, count) = (finest.changes(), finest.floors.len());
        // Start-up and exit may free anything.
        let middle = &changes[count / 8..finest.top_of_last(0.125).max(count / 8)];
        let fall = trend::deepest_fall(middle);
        let largest = changes.iter().fold(0.0, |most, it| it.abs().max(most));
        // Where there are few periods, a whole level may last no longer than a jump may elsewhere.
        let gaps = [2 + count / JUMP_LENGTH].into_iter();
        let gaps = gaps.chain((count < JUMP_LENGTH).then_some(0));
        let jumps = gaps.flat_map(|gap| JUMP_SIZES.map(|part| finest.jumps(largest / part, gap)));
        let mut jumps = Vec::from_iter(jumps.flatten());
        jumps.dedup();

        let mut views = Vec::new();
        let is_useful = |width: &usize| (FEWEST_PERIODS..=64).contains(&count.div_ceil(*width));
        for width in WIDTHS.into_iter().filter(is_useful) {
            let indices = Vec::from_iter((0..count).step_by(width).chain([count]));
            views.push((
                finest.joined(Cut::Equal, &indices, Level::Least),
                Level::Least,
            ));
        }
        for level in [Level::Least, Level::Usual] {
            views.extend((jumps.iter()).map(|it| (finest.joined(Cut::Jumps, it, level), level)));
        }
        views.extend(([finest].into_iter().chain(at_marks)).map(|it| (it, Level::Least)));
        let of_view = |(view, level): (View, Level)| {
            view.trends(fall).into_iter().map(move |trend| Rise {
                is_certain: !trend.has_few_steps || !self.may_swap_levels(&trend),
                has_even_steps: trend.has_even_steps,
                by: trend.by,
                cut: view.cut,
                ends: trend.ends,
                level,
            })
        };
        views.into_iter().flat_map(of_view).collect()
    }

    /// The largest rise that is certain, and the largest of all if that is not and is notably larger.
    pub(super) fn rise(&self, span: &Span) -> [Option<Rise>; 2] {
        if self.points.len() < LEAST_STEPS {
            return [None, None];
        }
        let (finest, at_marks) = self.views(span);
        let rises = self.rises(finest.clone(), at_marks).into_iter();
        let (certain, mut doubtful): (Vec<_>, Vec<_>) = rises.partition(|it| it.is_certain);
        // Of equal rises the last is taken, which is one across marks if there is one.
        let largest = |all: Vec<Rise>| all.into_iter().max_by_key(|it| it.by.bytes);
        let mut certain = largest(certain);
        if let Some(rise) = &mut certain {
            if rise.cut.is_equal() {
                finest.extend(rise);
            }
            let coarse = self.view(Cut::Equal, equal(&span.places, STRETCHES));
            doubtful.extend(coarse.with_faster(rise));
        }
        doubtful.extend(self.levels(span).along_a_line());
        let least = certain.as_ref().map_or(0, |it| it.by.bytes) as f64 * NOTABLY_MORE;
        let doubtful = largest(doubtful).filter(|it| it.by.bytes as f64 > least);
        [certain, doubtful]
    }

    /// The least power of two that is found, if that many bytes are made to leak at an even pace.
    pub(super) fn least_visible_leak(&self, span: &Span) -> Option<u64> {
        let Range { start, end } = span.places;
        let share = |place: u64| (place - start) as f64 / (end - start) as f64;
        self.least_visible(span, share, |rise| rise.is_certain)
    }

    /// The same, if they leak in the frames that swap levels. None if there are too few of those.
    pub(super) fn least_visible_leak_in_swaps(&self, span: &Span) -> Option<u64> {
        let swaps = swaps::find(&self.replaced, &span.places);
        let share = |place| swaps.partition_point(|&it| it <= place) as f64 / swaps.len() as f64;
        (swaps.len() >= LEAST_STEPS).then(|| self.least_visible(span, share, |_| true))?
    }

    /// `share` says how much has leaked by each place.
    fn least_visible(
        &self,
        span: &Span,
        share: impl Fn(u64) -> f64,
        counts: fn(&Rise) -> bool,
    ) -> Option<u64> {
        let ((finest, at_marks), levels) = (self.views(span), self.levels(span));
        let is_found = |&leak: &u64| {
            let leaking = |view: &View| view.with_leak(|place| (leak as f64 * share(place)) as u64);
            let at_marks = at_marks.iter().map(leaking).collect();
            let mut rises = self.rises(leaking(&finest), at_marks);
            rises.extend(leaking(&levels).along_a_line());
            (rises.iter()).any(|it| counts(it) && it.by.bytes >= leak / 2)
        };
        let top = (self.most().max(1).ilog2() + LEAST_LEAK_BITS).min(62);
        let leaks = Vec::from_iter((LEAST_LEAK_BITS..=top).map(|bits| 1 << bits));
        leaks
            .get(leaks.partition_point(|it| !is_found(it)))
            .copied()
    }
}
