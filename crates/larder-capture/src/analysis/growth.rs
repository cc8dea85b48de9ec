//! Memory that keeps rising.
//!
//! The selection is cut into periods, and a *floor* is the least that was live in one. What comes and
//! goes leaves the floors level, and a leak raises them, whatever is freed at exit.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::{Analysis, Origin, live};
use crate::{Capture, Counts, Row, Window};

/// The finer cut sees few steps, and the coarser sees past what each level frees.
const CUTS_OF_TIME: [u64; 2] = [16, 8];
const MOST_MARKS: usize = 16;
const LEAST_RISES: usize = 3;

/// What divides the periods over which memory rose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Across {
    /// Named marks.
    Marks,
    /// Stretches of time, equal in length or in their allocations and frees.
    Time,
}

/// A caller whose live memory keeps rising. In a capture with no sites, it is a category.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Growth {
    /// By how many blocks it rose. Zero for one buffer that grows.
    pub blocks: u64,
    /// By how many bytes.
    pub bytes: u64,
    /// What divides the periods.
    pub across: Across,
    /// The least bytes live in each period, for the site that rose most.
    pub floors: Vec<u64>,
    /// Where it is allocated.
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Live {
    bytes: i128,
    blocks: i128,
}

struct Rise {
    bytes: u64,
    blocks: u64,
    across: Across,
    floors: Vec<u64>,
}

fn whole(figure: i128) -> u64 {
    figure.clamp(0, u64::MAX.into()) as u64
}

impl Rise {
    fn of(floors: &[Live], across: Across) -> Option<Self> {
        let (top, highest) = (floors.iter().enumerate()).max_by_key(|(_, it)| it.bytes)?;
        let total = highest.bytes - floors[0].bytes;
        let (mut rises, mut fallen, mut record) = (Vec::new(), 0, floors[0].bytes);
        let mut steepest = 0;
        for (period, pair) in (1..).zip(floors[..=top].windows(2)) {
            fallen += (pair[0].bytes - pair[1].bytes).max(0);
            if pair[1].bytes - record > total / 64 {
                rises.push(period);
                steepest = steepest.max(pair[1].bytes - record);
                record = pair[1].bytes;
            }
        }
        let (&first, &last) = rises.first().zip(rises.last())?;
        let blocks = whole(highest.blocks - floors[0].blocks);
        let halfway = floors[..=top / 2].iter().map(|it| it.bytes).max()?;

        let lasts_until_exit = top + 1 + floors.len().div_ceil(8) >= floors.len();
        let is_steady =
            rises.len() >= LEAST_RISES && fallen <= total / 4 && last - first >= top / 4;
        // A cache fills and stops. A buffer that doubles may rest for half the time.
        let goes_on = highest.bytes - halfway >= total / 4 && (last * 8 >= top * 5 || blocks == 0);
        let is_one_step = steepest > total - total / 4;
        (lasts_until_exit && is_steady && goes_on && !is_one_step).then(|| Self {
            bytes: whole(total),
            blocks,
            across,
            floors: floors.iter().map(|it| whole(it.bytes)).collect(),
        })
    }
}

/// The rows to follow, and the key that each one's id is added up under.
struct Subject<'a> {
    rows: fn(&Window) -> &[Row],
    /// By id, what was live before the first window: a recording may begin mid-run.
    at_start: &'a [Counts],
    keys: usize,
    key: &'a dyn Fn(u32) -> u32,
}

impl Subject<'_> {
    /// The keys that allocate more than they free in enough periods. Few do, among millions.
    fn candidates(&self, periods: &[&[Window]]) -> Vec<u32> {
        let mut rises = vec![(usize::MAX, 0); self.keys];
        for (period, windows) in periods.iter().enumerate() {
            let rows = windows.iter().flat_map(self.rows);
            for row in rows.filter(|row| row.counts.live_bytes() > 0) {
                let (last, count) = &mut rises[(self.key)(row.id) as usize];
                *count += usize::from(std::mem::replace(last, period) != period);
            }
        }
        let enough = (0..).zip(rises).filter(|(_, it)| it.1 >= LEAST_RISES);
        enough.map(|(key, _)| key).collect()
    }

    fn floors(&self, before: &[Window], periods: &[&[Window]], keys: &[u32]) -> Vec<Vec<Live>> {
        let mut places = vec![usize::MAX; self.keys];
        for (place, &key) in keys.iter().enumerate() {
            places[key as usize] = place;
        }
        let at_start = self.at_start.iter();
        let mut by_id = Vec::from_iter(at_start.map(|it| (it.live_bytes(), it.live_blocks())));
        let mut live = vec![Live::default(); keys.len()];
        for (id, &(bytes, blocks)) in (0..).zip(&by_id) {
            if let Some(sum) = live.get_mut(places[(self.key)(id) as usize]) {
                sum.bytes += i128::from(bytes);
                sum.blocks += i128::from(blocks);
            }
        }
        let mut floors = vec![Vec::<Live>::new(); keys.len()];
        let place = |row: &Row| places[(self.key)(row.id) as usize];
        for (index, windows) in [before].iter().chain(periods).enumerate() {
            if index > 0 {
                (floors.iter_mut().zip(&live)).for_each(|(floors, &now)| floors.push(now));
            }
            for rows in windows.iter().map(self.rows) {
                for row in rows {
                    if let Some(sum) = live.get_mut(place(row)) {
                        let now = (row.live_bytes, row.live_blocks);
                        let was = std::mem::replace(&mut by_id[row.id as usize], now);
                        sum.bytes += i128::from(now.0) - i128::from(was.0);
                        sum.blocks += i128::from(now.1) - i128::from(was.1);
                    }
                }
                for place in rows.iter().map(place) {
                    if let Some(floor) = floors.get_mut(place).and_then(|it| it.last_mut()) {
                        *floor = live[place].min(*floor);
                    }
                }
            }
        }
        floors
    }

    /// By key, the largest rise that any cut shows.
    fn rises(&self, capture: &Capture, cuts: &[(Across, Vec<u64>)]) -> HashMap<u32, Rise> {
        let (windows, mut found) = (capture.windows(), HashMap::<u32, Rise>::default());
        for (across, borders) in cuts {
            let index = |&time: &u64| windows.partition_point(|window| window.end_us <= time);
            let ends: Vec<_> = borders.iter().map(index).collect();
            let periods = (ends.windows(2)).map(|it| windows.get(it[0]..it[1]).unwrap_or_default());
            let periods: Vec<_> = periods.collect();
            let keys = self.candidates(&periods);
            let floors = self.floors(&windows[..ends[0]], &periods, &keys);
            for (key, floors) in keys.into_iter().zip(floors) {
                if let Some(rise) = Rise::of(&floors, *across)
                    && found.get(&key).is_none_or(|known| known.bytes < rise.bytes)
                {
                    found.insert(key, rise);
                }
            }
        }
        found
    }
}

/// Borders that give each period an equal share of the allocations and frees. Unlike the clock's,
/// they stay where they are when the program is held up, by a loading screen or by a busy machine.
fn borders_of_work(capture: &Capture, time: &Range<u64>, periods: u64) -> Vec<u64> {
    let is_inside = |it: &&Window| time.start < it.end_us && it.end_us <= time.end;
    let windows = capture.windows().iter().filter(is_inside);
    let done = Vec::from_iter(windows.scan(0.0, |sum, window| {
        let counts = window.categories.iter().map(|row| row.counts);
        *sum += (counts.map(|it| it.allocations as f64 + it.frees as f64)).sum::<f64>();
        Some((*sum, window.end_us))
    }));
    let all = done.last().map_or(0.0, |it| it.0);
    let border = |period| {
        let index = done.partition_point(|it| it.0 < all * period as f64 / periods as f64);
        done.get(index).map_or(time.end, |it| it.1)
    };
    let inner = (1..periods).map(border);
    Vec::from_iter([time.start].into_iter().chain(inner).chain([time.end]))
}

/// Ways to cut the time into periods, each as its borders.
fn cuts(capture: &Capture, time: &Range<u64>) -> Vec<(Across, Vec<u64>)> {
    let length = u128::from(time.end.saturating_sub(time.start));
    let mut cuts = Vec::from(CUTS_OF_TIME.map(|periods| {
        let border = |it| time.start + (length * u128::from(it) / u128::from(periods)) as u64;
        (Across::Time, Vec::from_iter((0..=periods).map(border)))
    }));
    // A program that loads and then falls quiet does all its work early, and does not keep growing.
    let works_on =
        |it: &Vec<u64>| u128::from(it[it.len() * 5 / 8].saturating_sub(time.start)) >= length / 2;
    let of_work = CUTS_OF_TIME.map(|periods| borders_of_work(capture, time, periods));
    cuts.extend((of_work.into_iter().filter(works_on)).map(|it| (Across::Time, it)));
    let times = capture.marks().iter().map(|mark| mark.time_us);
    let marks: Vec<_> = times.filter(|it| time.contains(it)).collect();
    // With a mark each for loading and playing, every second one gives whole levels.
    for least_step in [2, 1] {
        let step = marks.len().div_ceil(MOST_MARKS).max(1) * least_step;
        let inner = marks.iter().copied().skip(step - 1).step_by(step);
        let borders = Vec::from_iter([time.start].into_iter().chain(inner).chain([time.end]));
        if borders.len() > LEAST_RISES + 1 {
            cuts.insert(0, (Across::Marks, borders));
        }
    }
    cuts
}

impl Analysis<'_> {
    /// All that keeps rising in the selection, the most bytes first. Only the first `top` are described;
    /// the sum of all their bytes comes with them.
    pub(crate) fn growth(&self, top: usize) -> (Vec<Growth>, u64) {
        let Some(time) = self.selection.time_us(self.capture) else {
            return Default::default();
        };
        let cuts = cuts(self.capture, &time);
        let mut found = match self.capture.sites().is_empty() {
            true => self.rising_categories(&cuts),
            false => self.rising_callers(&cuts),
        };
        found.sort_by_key(|(ids, rise)| (Reverse(rise.bytes), ids[0]));
        let total = (found.iter()).fold(0u64, |sum, (_, rise)| sum.saturating_add(rise.bytes));
        let describe = |(ids, rise): (Vec<u32>, Rise)| Growth {
            blocks: rise.blocks,
            bytes: rise.bytes,
            across: rise.across,
            floors: rise.floors,
            origin: match self.capture.sites().is_empty() {
                true => Origin::of_category(&self.capture.categories()[ids[0] as usize].name),
                false => self.origin(&ids),
            },
        };
        (found.into_iter().take(top).map(describe).collect(), total)
    }

    fn rising_categories(&self, cuts: &[(Across, Vec<u64>)]) -> Vec<(Vec<u32>, Rise)> {
        let categories = Subject {
            rows: |window| &window.categories,
            at_start: &live::categories_before(self.capture, 0),
            keys: self.capture.categories().len(),
            key: &|id| id,
        };
        let rises = categories.rises(self.capture, cuts).into_iter();
        rises.map(|(id, rise)| (vec![id], rise)).collect()
    }

    /// Sites are judged alone, so that their neighbours do not hide them, and then by caller, for a
    /// leak that is spread over many stacks.
    fn rising_callers(&self, cuts: &[(Across, Vec<u64>)]) -> Vec<(Vec<u32>, Rise)> {
        let (capture, callers) = (self.capture, &self.callers);
        let sites = Subject {
            rows: |window| &window.sites,
            at_start: &live::sites_before(capture, 0),
            keys: capture.sites().len(),
            key: &|id| id,
        };
        let mut of_sites = sites.rises(capture, cuts);
        let mut weights = Vec::from_iter(of_sites.iter().map(|(&id, it)| (id, it.bytes as f64)));
        weights.sort_by_key(|&(id, _)| id);
        let seen: HashSet<_> = weights.iter().map(|&(id, _)| callers.id(id)).collect();
        let mut found = Vec::new();
        for group in callers.rank(weights) {
            let rises = group.sites.iter().filter_map(|id| of_sites.remove(id));
            let sum = rises.reduce(|sum, rise| Rise {
                bytes: sum.bytes.saturating_add(rise.bytes),
                blocks: sum.blocks.saturating_add(rise.blocks),
                ..sum
            });
            found.extend(sum.map(|rise| (group.sites, rise)));
        }

        let by_caller = Subject {
            keys: callers.count(),
            key: &|id| callers.id(id),
            ..sites
        };
        let mut of_callers = by_caller.rises(capture, cuts);
        of_callers.retain(|caller, _| !seen.contains(caller));
        let theirs = (0..).zip(capture.site_stats());
        let theirs = theirs.filter(|&(id, _)| of_callers.contains_key(&callers.id(id)));
        for group in callers.rank(theirs.map(|(id, it)| (id, it.peak_bytes.max(1) as f64))) {
            let rise = of_callers.remove(&callers.id(group.sites[0]));
            found.extend(rise.map(|rise| (group.sites, rise)));
        }
        found
    }
}
