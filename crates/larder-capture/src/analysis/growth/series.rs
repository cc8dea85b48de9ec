//! Live bytes over time, and the ways to cut that time into periods.
//!
//! A *place* counts half frames: frame `n` begins at `2n`, and its marks lie at `2n + 1`. So a pause,
//! or a busy machine, changes no verdict.

use std::ops::Range;

use super::trend::{self, LEAST_STEPS, Live};
use super::{Across, drift};

/// A coarse cut sees past what comes and goes, and a fine one sees a leak that starts late.
const EQUAL_PERIODS: [u64; 6] = [8, 16, 32, 64, 128, MOST_PERIODS];
const MOST_PERIODS: u64 = 256;
/// The cut that shows how much memory wavers from moment to moment.
const JITTER_PERIODS: u64 = 64;
/// A cycle ends where memory falls by the greatest fall, divided by one of these.
const CYCLE_DEPTHS: [u64; 3] = [2, 8, 32];
/// With more cycles than this, each of eight equal periods holds a whole one.
const MOST_CYCLES: usize = 24;
/// In changes of the counter.
const LONGEST_DIP: usize = 3;
/// The least leak that is tried, as a power of two.
const LEAST_LEAK_BITS: u32 = 6;

/// The borders of some periods.
pub(super) struct Cut {
    across: Across,
    borders: Vec<u64>,
    /// Its borders were chosen by what the program did, so that floors may line up by chance.
    is_uneven: bool,
}

impl Cut {
    fn even(places: &Range<u64>, periods: u64) -> Self {
        let frames = (places.end - places.start) / 2;
        let periods = periods.min(frames).max(1);
        let before = |it| (u128::from(frames) * u128::from(it) / u128::from(periods)) as u64;
        Self {
            across: Across::Time,
            borders: Vec::from_iter((0..=periods).map(|it| places.start + 2 * before(it))),
            is_uneven: false,
        }
    }

    /// At every `step`th of these places, or fewer if there are too many.
    pub(super) fn at(across: Across, places: &Range<u64>, inner: &[u64], step: usize) -> Self {
        let step = step * inner.len().div_ceil(MOST_PERIODS as usize).max(1);
        let inner = inner.iter().copied().skip(step - 1).step_by(step);
        Self {
            across,
            borders: Vec::from_iter([places.start].into_iter().chain(inner).chain([places.end])),
            is_uneven: true,
        }
    }

    /// Borders that crowd into one half of the time are those of loading, not of levels.
    pub(super) fn is_spread(&self) -> bool {
        let half = (self.borders[self.borders.len() - 1] - self.borders[0]) / 2;
        self.borders.windows(2).all(|it| it[1] - it[0] <= half)
    }
}

/// A steady rise.
pub(super) struct Rise {
    pub(super) by: Live,
    pub(super) across: Across,
    /// The first and the last period of the rise.
    pub(super) ends: [Range<u64>; 2],
}

/// What the total, a category or a caller held.
#[derive(Clone, Default)]
pub(super) struct Series {
    at_start: Live,
    /// Each change, in order of place.
    points: Vec<(u64, Live)>,
}

impl Series {
    pub(super) fn new(at_start: Live) -> Self {
        Self {
            at_start,
            points: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, place: u64, live: Live) {
        if self.points.last().map_or(self.at_start, |it| it.1) != live {
            self.points.push((place, live));
        }
    }

    /// The same, less brief and shallow dips. A time slice catches the middle of a reload only by
    /// chance, which makes floors that hide even steps.
    pub(super) fn without_dips(&self) -> Self {
        let highest = |points: &[(u64, Live)]| points.iter().map(|it| it.1).max();
        let filled = self
            .points
            .iter()
            .enumerate()
            .map(|(index, &(place, live))| {
                let before = &self.points[index.saturating_sub(LONGEST_DIP)..=index];
                let after = &self.points[index..self.points.len().min(index + LONGEST_DIP + 1)];
                let rim = highest(before).min(highest(after));
                let is_shallow = |rim: &Live| rim.bytes - live.bytes < rim.bytes / 4;
                (place, rim.filter(is_shallow).unwrap_or(live))
            });
        Self {
            at_start: self.at_start,
            points: filled.collect(),
        }
    }

    /// The least held in each period, if a further `leak` bytes had leaked evenly through them.
    fn floors(&self, borders: &[u64], leak: u64) -> Vec<Live> {
        let (start, end) = (borders[0], borders[borders.len() - 1]);
        let slope = leak as f64 / (end - start).max(1) as f64;
        let with_leak = |place: u64, live: Live| Live {
            bytes: (live.bytes).saturating_add((place.saturating_sub(start) as f64 * slope) as u64),
            ..live
        };
        let (mut points, mut now) = (self.points.iter().peekable(), self.at_start);
        let floor = |period: &[u64]| {
            while let Some(point) = points.next_if(|it| it.0 <= period[0]) {
                now = point.1;
            }
            let mut floor = with_leak(period[0], now);
            while let Some(&(place, live)) = points.next_if(|it| it.0 <= period[1]) {
                (now, floor) = (live, floor.min(with_leak(place, live)));
            }
            floor
        };
        borders.windows(2).map(floor).collect()
    }

    pub(super) fn floor(&self, period: &Range<u64>) -> Live {
        self.floors(&[period.start, period.end], 0)[0]
    }

    pub(super) fn even_floors(&self, places: &Range<u64>, periods: u64) -> Vec<u64> {
        let floors = self.floors(&Cut::even(places, periods).borders, 0);
        floors.iter().map(|it| it.bytes).collect()
    }

    /// Cuts at the tops of a sawtooth, so that each floor is what one level or collection leaves.
    fn cycles(&self, places: &Range<u64>) -> Vec<Cut> {
        let inside = || {
            let points = self.points.iter().filter(|it| places.contains(&it.0));
            points.map(|&(place, live)| (place, live.bytes))
        };
        let (_, deepest) = inside().fold((0, 0), |(top, deepest), (_, bytes)| {
            (bytes.max(top), top.saturating_sub(bytes).max(deepest))
        });
        let tops = |depth: u64| {
            let (mut tops, mut is_rising, mut turn) = (Vec::new(), true, (0, 0));
            for (place, bytes) in inside() {
                if (bytes >= turn.1) == is_rising {
                    turn = (place, bytes);
                } else if bytes.abs_diff(turn.1) > depth {
                    tops.extend(is_rising.then_some(turn.0));
                    (is_rising, turn) = (!is_rising, (place, bytes));
                }
            }
            tops
        };
        let mut all = Vec::from(CYCLE_DEPTHS.map(|part| tops(deepest / part)));
        all.dedup();
        all.retain(|tops| (LEAST_STEPS..=MOST_CYCLES).contains(&tops.len()));
        let cuts = (all.iter()).map(|tops| Cut::at(Across::Time, places, tops, 1));
        cuts.filter(Cut::is_spread).collect()
    }

    fn rise_with(&self, places: &Range<u64>, at_marks: &[Cut], leak: u64) -> Option<Rise> {
        let mut own = Vec::from(EQUAL_PERIODS.map(|periods| Cut::even(places, periods)));
        own.dedup_by_key(|cut| cut.borders.len());
        own.extend(self.cycles(places));
        let jitter = trend::jitter(&self.floors(&Cut::even(places, JITTER_PERIODS).borders, 0));
        let rise = |cut: &Cut| {
            let floors = self.floors(&cut.borders, leak);
            let trend = trend::find(&floors, if cut.is_uneven { jitter } else { 0 })?;
            if jitter > 0 && drift::is_drift(&floors[trend.periods.clone()], jitter, trend.by.bytes)
            {
                return None;
            }
            let ends = [*trend.periods.start(), *trend.periods.end()];
            let until_end = places.start..cut.borders[ends[1]];
            let finer = || self.floors(&Cut::even(&until_end, MOST_PERIODS).borders, leak);
            if cut.across == Across::Time && trend.may_be_levels(finer) {
                return None;
            }
            Some(Rise {
                by: trend.by,
                across: cut.across,
                ends: ends.map(|it| cut.borders[it]..cut.borders[it + 1]),
            })
        };
        // Of equal rises the last is taken, which is one across marks if there is one.
        let rises = own.iter().chain(at_marks).filter_map(rise);
        rises.max_by_key(|it| it.by.bytes)
    }

    /// The largest steady rise that any cut shows.
    pub(super) fn rise(&self, places: &Range<u64>, at_marks: &[Cut]) -> Option<Rise> {
        (self.points.len() >= LEAST_STEPS).then(|| self.rise_with(places, at_marks, 0))?
    }

    /// The least power of two that is found, if that many bytes are made to leak.
    pub(super) fn least_visible_leak(&self, places: &Range<u64>, at_marks: &[Cut]) -> Option<u64> {
        let is_found = |leak: &u64| {
            (self.rise_with(places, at_marks, *leak)).is_some_and(|it| it.by.bytes >= leak / 2)
        };
        let most = self.points.iter().map(|it| it.1.bytes).max().unwrap_or(0);
        let top = (most.max(self.at_start.bytes).max(1).ilog2() + LEAST_LEAK_BITS).min(62);
        let leaks = Vec::from_iter((LEAST_LEAK_BITS..=top).map(|bits| 1 << bits));
        leaks
            .get(leaks.partition_point(|it| !is_found(it)))
            .copied()
    }
}
