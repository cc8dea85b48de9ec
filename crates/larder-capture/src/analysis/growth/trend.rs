//! Whether the changes from one floor to the next make a trend. A *floor* is the least that was live
//! in one period.
//!
//! A trend is a net rise that recurs until the end and that chance does not explain. Memory that
//! only wanders is as likely to fall as to rise, and by unlike amounts. So a rise is beyond chance if
//! its changes are too even for that, or if it dwarfs everything that was ever given back.

use std::ops::Range;

/// A rise of fewer steps is a level that was loaded, or a cache that was made.
pub(super) const LEAST_STEPS: usize = 3;
/// Levels of random sizes come in rising order so many times in a row once in 40,000 runs.
const MANY_STEPS: usize = 7;
/// A change is a load or an unload if it is this many times the third largest rise, or the median.
const LOAD: f64 = 4.5;
/// Random changes reach this [`evenness`] about once in 10,000 tries.
pub(super) const EVEN: f64 = 8.0;
/// A walk with no drift rises by this many times its deepest fall once in e¹² runs.
const ONE_WAY: f64 = 12.0;
/// Even changes may be the last ramp of a sawtooth, unless they add up to this many earlier ones.
const RAMPS: f64 = 4.0;
/// The shortest rise, as a share of the time.
const SHORTEST: f64 = 0.05;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Live {
    pub(super) bytes: u64,
    pub(super) blocks: u64,
}

impl Live {
    /// Sites count requested bytes, and categories usable ones. This is about the least of those,
    /// since blocks are multiples of 16 bytes.
    pub(super) fn usable(self) -> Self {
        let size = self.bytes.checked_div(self.blocks).unwrap_or(0);
        let bytes = size
            .div_ceil(16)
            .saturating_mul(16)
            .saturating_mul(self.blocks);
        Self {
            bytes: bytes.max(self.bytes),
            ..self
        }
    }

    /// And this is the most, with the wider steps between large sizes.
    pub(super) fn most_usable_bytes(self) -> u64 {
        (self.bytes.saturating_add(self.bytes / 4)).saturating_add(self.blocks.saturating_mul(16))
    }

    pub(super) fn above(self, lower: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(lower.bytes),
            blocks: self.blocks.saturating_sub(lower.blocks),
        }
    }
}

/// What divides the periods of a [`View`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cut {
    Finest,
    /// Longer periods of equal length.
    Equal,
    Jumps,
    Marks,
}

impl Cut {
    pub(super) fn is_equal(self) -> bool {
        matches!(self, Self::Finest | Self::Equal)
    }
}

/// A counter, cut into periods.
#[derive(Clone)]
pub(super) struct View {
    pub(super) cut: Cut,
    /// One more than there are floors.
    pub(super) borders: Vec<u64>,
    pub(super) floors: Vec<Live>,
}

/// A net rise, less its loads.
pub(super) struct Trend {
    pub(super) by: Live,
    /// Its first and its last period.
    pub(super) ends: [Range<u64>; 2],
    /// It has too few steps to be told from levels that happen to come in order of size.
    pub(super) has_few_steps: bool,
    /// It is made of steps that are too much alike for levels of random sizes to have a part in them.
    pub(super) has_even_steps: bool,
}

/// The figure that has `rank` larger ones before it.
fn largest(figures: impl Iterator<Item = f64>, rank: usize) -> f64 {
    let mut figures = Vec::from_iter(figures);
    *(figures.select_nth_unstable_by(rank, |a, b| b.total_cmp(a))).1
}

/// About the negative logarithm of the chance that random changes are so even, by Student's t-test.
fn evenness(changes: &[f64]) -> f64 {
    let (sum, count) = (changes.iter().sum::<f64>(), changes.len() as f64);
    let squares: f64 = changes.iter().map(|it| it * it).sum();
    let unexplained = (1.0 - sum * sum / count / squares).max(1e-5);
    match sum > 0.0 && changes.len() >= LEAST_STEPS {
        true => -unexplained.ln() * (count - 1.0) / 2.0,
        false => 0.0,
    }
}

/// Whether the floors keep closer to a straight line than a walk's do, as those of a leak under noise.
fn is_straight(changes: &[f64]) -> bool {
    let (rise, count) = (changes.iter().sum::<f64>(), changes.len() as f64);
    let (mut offset, mut lowest, mut highest) = (0.0, 0.0f64, 0.0f64);
    for change in changes {
        offset += change - rise / count;
        (lowest, highest) = (lowest.min(offset), highest.max(offset));
    }
    count >= 10.0 && rise > (highest - lowest) * (5.0 + 45.0 / count)
}

/// The changes, less those above `limit`, which are loads and unloads. An unload that the loads
/// before it do not account for takes back what was gained, and that part of it stays.
fn without_loads(changes: &[f64], limit: f64) -> Vec<f64> {
    let (mut gained, mut loads) = (0.0f64, Vec::new());
    let each = changes.iter().map(|&change| {
        let rest = match change {
            _ if change > limit => {
                loads.push(change);
                0.0
            }
            _ if change < -limit => {
                // A far larger load is no part of a fall that what was gained can explain.
                let fits = |&load: &f64| load < -change * LOAD || -change > 1.5 * gained;
                let unloaded = loads.drain(..).filter(fits);
                (change + unloaded.sum::<f64>()).clamp(-gained, 0.0)
            }
            _ => change,
        };
        gained = (gained + rest).max(0.0);
        rest
    });
    each.collect()
}

/// The most that is lost from any high point.
pub(super) fn deepest_fall(changes: &[f64]) -> f64 {
    let fall = |(depth, deepest): (f64, f64), change: &f64| {
        ((depth - change).max(0.0), deepest.max(depth - change))
    };
    changes.iter().fold((0.0, 0.0), fall).1
}

/// Whether a rise is spread over its changes and lasts until their end, unlike two loads or a cache.
fn recurs(changes: &[f64], cut: Cut) -> bool {
    let mut sums = vec![0.0];
    (changes.iter()).for_each(|it| sums.push(sums[sums.len() - 1] + it));
    let until = |twelfths: usize| {
        let (whole, part) = (changes.len() * twelfths / 12, changes.len() * twelfths % 12);
        sums[whole] + changes.get(whole).unwrap_or(&0.0) * part as f64 / 12.0
    };
    // The fewer the steps, the further chance takes the last third from its share.
    let (rise, squares) = (until(12), changes.iter().map(|it| it * it).sum::<f64>());
    let last_third = match cut {
        Cut::Equal => rise / 4.0,
        _ => (rise / 3.0 - squares.sqrt())
            .max(rise / 8.0)
            .min(rise / 4.0),
    };
    rise - until(8) >= last_third && (0..=9).all(|it| until(it + 3) - until(it) >= rise / 24.0)
}

impl View {
    pub(super) fn changes(&self) -> Vec<f64> {
        let change = |pair: &[Live]| pair[1].bytes as f64 - pair[0].bytes as f64;
        self.floors.windows(2).map(change).collect()
    }

    pub(super) fn period(&self, index: usize) -> Range<u64> {
        self.borders[index]..self.borders[index + 1]
    }

    /// The share of all the time that lies between two borders.
    fn share(&self, from: usize, to: usize) -> f64 {
        let all = self.borders[self.floors.len()] - self.borders[0];
        (self.borders[to] - self.borders[from]) as f64 / all as f64
    }

    /// The highest of the periods that reach into this last share of the time.
    pub(super) fn top_of_last(&self, share: f64) -> usize {
        let count = self.floors.len();
        let late = (0..count).rev();
        let late = late.take_while(|&it| self.share(it + 1, count) <= share);
        late.max_by_key(|&it| self.floors[it].bytes).unwrap_or(0)
    }

    /// Whether a rise between these two periods lasts until the program begins to exit.
    fn lasts(&self, first: usize, last: usize) -> bool {
        let count = self.floors.len();
        let (left, length) = (
            self.floors[count - 1].bytes,
            self.share(first + 1, last + 1),
        );
        // A short rise that exit takes back, and nothing else with it, is the work of exiting.
        let is_kept = left >= self.floors[last].bytes || length >= 0.25;
        let is_to_the_end = is_kept && self.share(last + 1, count) <= (length / 2.0).min(0.125);
        // Steps recur if no pause dwarfs the others, though a buffer that doubles rests longer each time.
        let pauses = |end| (first + 1..end).map(|it| self.share(it, it + 1));
        let is_paced = || {
            let [longest, next] = [0, 1].map(|rank| largest(pauses(last), rank));
            longest <= 5.0 * next && self.share(last, last + 1) <= 2.5 * longest
        };
        length >= SHORTEST
            && (is_to_the_end || left < self.floors[first].bytes)
            && (self.cut != Cut::Jumps || is_paced())
    }

    /// The trend between two periods, if changes above `limit` are left out as loads and unloads.
    fn judge(&self, all: &[f64], span: Range<usize>, limit: f64, fall: f64) -> Option<Trend> {
        let is_kept = |index: &usize| all[*index].abs() <= limit;
        let changes = Vec::from_iter(span.clone().filter(is_kept).map(|it| all[it]));
        if changes.len() < self.least_changes() || !recurs(&changes, self.cut) {
            return None;
        }
        // With the larger loads gone, a smaller one may stand out. A lower limit leaves that out too.
        let [first, third] = [0, 2].map(|rank| largest(changes.iter().copied(), rank));
        if first > third * LOAD {
            return None;
        }
        let gradual = without_loads(&all[..span.end], limit);
        let rise: f64 = gradual[span.clone()].iter().sum();
        let net = self.floors[span.end].above(self.floors[span.start]);
        if rise <= 0.0 || rise > 2.0 * net.bytes as f64 {
            return None;
        }
        // Only the finest cut shows every fall, so only there can the unloads be told from the rest.
        let fall = match self.cut {
            Cut::Finest => fall.min(deepest_fall(&gradual)),
            _ => fall,
        };
        let least_step = fall.max(rise / changes.len() as f64 / 4.0);
        let steps = changes.iter().filter(|&&it| it > least_step).count();
        let is_one_way = rise > ONE_WAY * fall && steps >= self.least_changes();
        // Each fall gave chance another try, and equal periods give it many.
        let falls = all[..span.end].iter().filter(|&&it| it < 0.0).count();
        let enough = EVEN
            + if self.cut.is_equal() {
                4
            } else {
                falls.min(10)
            } as f64;
        // A buffer that doubles is even in its ratios.
        let ratios = || Vec::from_iter(changes.windows(2).map(|it| (it[1] / it[0]).ln()));
        let is_even = (evenness(&changes) > enough || is_straight(&changes))
            && rise > RAMPS * deepest_fall(&gradual)
            || is_one_way && evenness(&ratios()) > enough;
        // The tail of a cache that is nearly full looks straight, unless it is seen from further back.
        let before = &all[span.start.saturating_sub(span.len())..span.start];
        let is_slowing = self.share(span.start, span.end + 1) < 0.6
            && before.iter().map(|it| it.clamp(-limit, limit)).sum::<f64>() > rise;
        // So does one that fills in steps, unless those are laid out in time.
        let (start, end) = (self.borders[span.start], self.borders[span.end + 1]);
        let is_late = |it: &usize| end - self.borders[it + 1] <= (end - start) / 5 * 2;
        let late: f64 = span.clone().filter(is_late).map(|it| gradual[it]).sum();
        let has_doubled = (1.5..2.5).contains(&(all[span.end - 1] / all[span.end - 2]));
        let fades = late < rise / 6.0 && !has_doubled;
        let is_slowing = is_slowing || self.cut == Cut::Jumps && !is_even && fades;
        let counted = span.clone().filter(|it| is_kept(it) || gradual[*it] < 0.0);
        let counted = counted.map(|it| gradual[it]);
        if !(is_even || is_one_way) || is_slowing || !recurs(&Vec::from_iter(counted), self.cut) {
            return None;
        }
        let blocks = |it: usize| self.floors[it + 1].blocks as f64 - self.floors[it].blocks as f64;
        Some(Trend {
            by: Live {
                bytes: net.bytes.min(rise as u64),
                blocks: span.clone().filter(is_kept).map(blocks).sum::<f64>() as u64,
            },
            ends: [span.clone().find(is_kept)?, span.end].map(|it| self.period(it)),
            has_even_steps: !self.cut.is_equal() && evenness(&changes) > enough,
            has_few_steps: !is_even && steps < MANY_STEPS,
        })
    }

    /// Two loads may straddle the borders of equal periods, and so make four changes.
    fn least_changes(&self) -> usize {
        LEAST_STEPS * if self.cut.is_equal() { 2 } else { 1 }
    }

    /// The trends that begin anywhere and last until the end. `fall` is the counter's deepest.
    pub(super) fn trends(&self, fall: f64) -> Vec<Trend> {
        let (all, mut trends) = (self.changes(), Vec::<Trend>::new());
        let mut lasts = vec![all.len(), self.top_of_last(0.125), self.top_of_last(0.25)];
        lasts.dedup();
        let mut falls = Vec::from_iter(all.iter().map(|it| -it).filter(|&it| it > 0.0));
        falls.sort_by(f64::total_cmp);
        let unloads = [0, falls.len() / 2].map(|it| falls.get(it).copied().unwrap_or(0.0));
        let mut found = 0;
        for last in lasts {
            let shorter = |length: &usize| length.checked_sub(1 + length / 8);
            let lengths = std::iter::successors(Some(last), shorter);
            for first in (lengths.take_while(|&it| it >= self.least_changes())).map(|it| last - it)
            {
                let net = self.floors[last].above(self.floors[first]);
                if net.bytes <= found || !self.lasts(first, last) {
                    continue;
                }
                let changes = &all[first..last];
                let [second, third] = [1, 2].map(|rank| largest(changes.iter().copied(), rank));
                let median = largest(changes.iter().map(|it| it.abs()), changes.len() / 2);
                // Which changes are loads is not known, so each likely border is tried.
                let mut limits = vec![third * LOAD, second, third, median * LOAD];
                limits.extend([unloads[0] - 1.0, unloads[1] / 2.0]);
                limits.retain(|it| *it > 0.0 && *it <= third * LOAD);
                limits.sort_by(|a, b| b.total_cmp(a));
                limits.dedup_by_key(|limit| all.iter().filter(|it| it.abs() > *limit).count());
                for limit in limits {
                    if let Some(trend) = self.judge(&all, first..last, limit, fall) {
                        found = found.max(trend.by.bytes * u64::from(!trend.has_few_steps));
                        trends.push(trend);
                    }
                }
            }
        }
        trends
    }
}
