//! Whether a list of floors keeps rising. A *floor* is the least that was live in one period.

use std::ops::RangeInclusive;

/// A rise of fewer steps is a level that was loaded, or a cache that was made.
pub(super) const LEAST_STEPS: usize = 3;
/// So few steps may be chance among the sizes of levels.
const FEW_STEPS: usize = 6;
/// A fall that is made up for within this fraction of the time is a reload, not a smaller level.
const SHORTEST_LEVEL: usize = 16;
/// A step is a one-off if it is this many times the third largest.
const ONE_OFF: f64 = 4.0;
/// Neighbouring steps are one load if they rise at this many times the mean rate.
const FAST: f64 = 1.5;
/// A change between two floors is no noise if it is this many times a usual one.
pub(super) const OUTLIER: u64 = 8;
/// A rise must be this many times the noise, and over few periods `SHORT_MARGIN / periods` times.
const MARGIN: f64 = 3.0;
const SHORT_MARGIN: f64 = 48.0;
/// The share of a rise that must come in its later half.
const LATER_SHARE: f64 = 0.3;
/// A rise may begin anywhere, but no more beginnings than this are tried.
const BEGINNINGS: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Live {
    pub(super) bytes: u64,
    pub(super) blocks: u64,
}

impl Live {
    pub(super) fn above(self, lower: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(lower.bytes),
            blocks: self.blocks.saturating_sub(lower.blocks),
        }
    }
}

/// A net rise, less its one-off steps.
pub(super) struct Trend {
    pub(super) by: Live,
    pub(super) periods: RangeInclusive<usize>,
    is_irregular: bool,
}

/// A rise between two floors, below neither of which memory falls again.
#[derive(Clone, Copy)]
struct Step {
    from: usize,
    to: usize,
    bytes: u64,
    blocks: i128,
}

impl Step {
    fn rate(&self) -> f64 {
        self.bytes as f64 / (self.to - self.from) as f64
    }
}

fn steps(floors: &[Live]) -> Vec<Step> {
    let (mut steps, mut to) = (Vec::new(), floors.len() - 1);
    for from in (0..to).rev() {
        if let Some(bytes) = floors[to].bytes.checked_sub(floors[from].bytes) {
            let blocks = i128::from(floors[to].blocks) - i128::from(floors[from].blocks);
            // Under what is loaded for a while, it may have risen at any time. Under a ripple, not.
            let is_hidden = |it: &Live| it.bytes - floors[to].bytes > bytes;
            let is_hidden = floors[from + 1..to].iter().any(is_hidden);
            steps.extend((bytes > 0).then_some(Step {
                from,
                to: if is_hidden { to } else { from + 1 },
                bytes,
                blocks,
            }));
            to = from;
        }
    }
    steps.reverse();
    steps
}

/// The bytes that these steps add between two places, which are counted in periods.
fn risen(steps: &[Step], from: f64, to: f64) -> f64 {
    let inside = |it: &Step| (to.min(it.to as f64) - from.max(it.from as f64)).max(0.0);
    steps.iter().map(|it| it.rate() * inside(it)).sum()
}

fn descending<T: Copy + PartialOrd>(figures: impl Iterator<Item = T>) -> Vec<T> {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(|a, b| b.partial_cmp(a).unwrap_or(std::cmp::Ordering::Equal));
    figures
}

fn falls(floors: &[Live]) -> Vec<u64> {
    descending((floors.windows(2)).map(|it| it[0].bytes.saturating_sub(it[1].bytes)))
}

/// How far a quarter of the floors lie below the one before.
pub(super) fn jitter(floors: &[Live]) -> u64 {
    falls(floors).get(floors.len() / 4).copied().unwrap_or(0)
}

/// The most that the floors gain and give back, other than by loading and unloading at one go.
/// Unloads count too if there are three after the period `start`.
fn noise(floors: &[Live]) -> impl Fn(usize) -> u64 {
    let changes = descending(
        floors
            .windows(2)
            .map(|it| it[0].bytes.abs_diff(it[1].bytes)),
    );
    let sudden = changes[changes.len() / 4].saturating_mul(OUTLIER);
    let mut noise = (falls(floors).into_iter().find(|&it| it <= sudden)).unwrap_or(0);

    let mut lowest_later = Vec::from_iter(floors.iter().map(|it| it.bytes));
    for index in (1..floors.len()).rev() {
        lowest_later[index - 1] = lowest_later[index - 1].min(lowest_later[index]);
    }
    let (mut lowest, mut loads) = (floors[0].bytes, [0u64; 2]);
    for (pair, later) in floors.windows(2).zip(&lowest_later[1..]) {
        let (now, rise) = (pair[1].bytes, pair[1].bytes.saturating_sub(pair[0].bytes));
        if now <= lowest || pair[0].bytes.saturating_sub(now) > sudden {
            (lowest, loads) = (now, [0; 2]);
        } else if rise > sudden.max(loads[0]) {
            loads = [rise.min(loads[1]), rise.max(loads[1])];
        }
        // An unload that takes much more than was gained says nothing of the gain.
        if lowest.saturating_sub(*later) <= now - lowest {
            let given_back = now - lowest.max(*later);
            noise = noise.max(given_back.saturating_sub(loads[0].saturating_add(loads[1])));
        }
    }
    move |start| noise.max(falls(&floors[start..]).get(2).copied().unwrap_or(0))
}

/// Leaves out up to two loads, each of which may last some periods, that dwarf the other steps.
fn without_one_offs(steps: &[Step], end: usize) -> Vec<Step> {
    let bytes: f64 = steps.iter().map(|it| it.bytes as f64).sum();
    let fast = FAST * bytes / (end - steps[0].from) as f64;
    // A load's first and last period hold only a part of it.
    let partial = fast.min(2.0 * descending(steps.iter().map(Step::rate))[steps.len() * 3 / 4]);
    let together = |a: &Step, b: &Step| {
        a.to == b.from && a.rate().max(b.rate()) > fast && a.rate().min(b.rate()) > partial
    };
    let mut joined = Vec::from_iter(steps.chunk_by(together).map(|run| Step {
        to: run[run.len() - 1].to,
        bytes: run.iter().map(|it| it.bytes).sum(),
        blocks: run.iter().map(|it| it.blocks).sum(),
        ..run[0]
    }));
    let third = |figure: fn(&Step) -> f64| {
        let figures = descending(joined.iter().map(figure));
        figures.get(LEAST_STEPS - 1).copied().unwrap_or(0.0)
    };
    let (size, rate) = (third(|it| it.bytes as f64), third(Step::rate));
    joined.retain(|it| it.bytes as f64 <= size * ONE_OFF || it.rate() <= rate.min(fast));
    joined
}

/// Whether steps that add up to `bytes` recur, and go on until the period `end`.
fn goes_on(steps: &[Step], bytes: f64, end: usize, noise: f64) -> bool {
    let mut sum = 0.0;
    let first = steps.iter().position(|it| {
        sum += it.bytes as f64;
        sum >= bytes / 10.0
    });
    let body = &steps[first.unwrap_or(0)..];
    let (start, length) = (body[0].from as f64, (end - body[0].from) as f64);

    let busy = Vec::from_iter(steps.iter().filter(|it| it.rate() >= bytes / length / 4.0));
    let pauses = busy.windows(2).filter(|it| it[0].to < it[1].from).count();
    let busy_for: usize = busy.iter().map(|it| it.to - it.from).sum();
    // Two loads may straddle two borders.
    let recurs = pauses + 1 >= LEAST_STEPS
        || busy.len() >= LEAST_STEPS * (pauses + 1) && busy_for as f64 >= length / 2.0;

    // A buffer that doubles rests twice as long each time.
    let doubles = matches!(busy[..], [.., a, b, c]
        if b.bytes / 7 >= a.bytes / 5 && c.bytes / 7 >= b.bytes / 5
            && c.bytes as f64 >= (bytes * LATER_SHARE).max(2.0 * noise)
            && end - c.to <= 5 * (c.to - b.to) / 2);
    let later = risen(body, start + length / 2.0, end as f64);
    doubles || recurs && later >= (bytes * LATER_SHARE).max(2.0 * noise)
}

/// The tail of a cache that is nearly full looks straight, unless it is seen from further back.
fn is_levelling_off(steps: &[Step], end: usize, noise: f64) -> bool {
    let at = |eighths: f64| end as f64 * eighths / 8.0;
    let [a, b, c] = [5.0, 6.0, 7.0].map(|eighth| risen(steps, at(eighth), at(eighth + 1.0)));
    a > c * 1.5 && a > (b - noise) * 1.3 && b > (c - noise) * 1.3
}

/// Whether a few steps of unlike sizes make up the rise, as levels of different sizes do by chance.
fn is_irregular(steps: &[Step], bytes: u64) -> bool {
    let sizes = descending(steps.iter().map(|it| it.bytes));
    let alike = |it: &[u64]| it[0] - it[LEAST_STEPS - 1] <= it[0] / 10 && it[0] >= bytes / 10;
    sizes.iter().take(FEW_STEPS).sum::<u64>() >= bytes - bytes / 10
        && !sizes.windows(LEAST_STEPS).any(alike)
}

impl Trend {
    /// Whether it may be no more than the sizes of levels, whose unloads these finer floors show.
    pub(super) fn may_be_levels(&self, finer: impl FnOnce() -> Vec<Live>) -> bool {
        let lasting_fall = |floors: &[Live]| {
            let highest_after = floors[1..].iter().map(|it| it.bytes).max();
            floors[0].bytes.saturating_sub(highest_after.unwrap_or(0))
        };
        let is_near = |fall: u64| (fall / 4..=fall.saturating_mul(3)).contains(&self.by.bytes);
        self.is_irregular && {
            let finer = finer();
            let stretches = finer.windows(finer.len() / SHORTEST_LEVEL + 3);
            stretches.map(lasting_fall).max().is_some_and(is_near)
        }
    }
}

/// The largest rise that lasts until the last of `floors`. `at_exit` is the floor after a teardown.
fn rise_until_last(floors: &[Live], at_exit: Option<Live>, jitter: u64) -> Option<Trend> {
    let (steps, end) = (steps(floors), floors.len() - 1);
    let last_beginning = steps.len().checked_sub(LEAST_STEPS)?;
    let noise = noise(floors);
    let is_levelling_off = is_levelling_off(&steps, end, noise(end) as f64);
    let judge = |first: usize| {
        let kept = without_one_offs(&steps[first..], end);
        let start = kept.get(..LEAST_STEPS)?[0].from;
        let (bytes, length) = (kept.iter().map(|it| it.bytes).sum::<u64>(), end - start);
        // A short rise that exit takes back, and nothing else with it, is the work of exiting.
        let is_torn_down = |left: Live| {
            left.bytes <= floors[end].bytes - bytes / 4
                && (length >= end / 4 || left.bytes < floors[start].bytes)
        };
        let margin = MARGIN.max(SHORT_MARGIN / length as f64);
        let noise = noise(start).max(jitter) as f64;
        let is_growth = bytes as f64 > noise * margin
            && at_exit.is_none_or(is_torn_down)
            && !(is_levelling_off && length <= end / 2)
            && goes_on(&kept, bytes as f64, end, noise);
        let blocks = kept.iter().map(|it| it.blocks).sum::<i128>();
        is_growth.then(|| Trend {
            by: Live {
                bytes,
                blocks: blocks.clamp(0, u64::MAX.into()) as u64,
            },
            periods: start..=end,
            is_irregular: is_irregular(&kept, bytes),
        })
    };
    let beginnings = (0..=last_beginning).step_by(last_beginning / BEGINNINGS + 1);
    beginnings.filter_map(judge).max_by_key(|it| it.by.bytes)
}

/// The largest steady rise in `floors`, whatever the last eighth frees. It must stand clear of the
/// floors' own noise, and of `jitter`.
pub(super) fn find(floors: &[Live], jitter: u64) -> Option<Trend> {
    let (&last, _) = floors.split_last().filter(|it| it.1.len() >= LEAST_STEPS)?;
    let closing = floors.len() - 1 - floors.len().div_ceil(8)..floors.len();
    let top = closing.max_by_key(|&index| floors[index].bytes)?;
    let before_exit = (top + 1 < floors.len())
        .then(|| rise_until_last(&floors[..=top], Some(last), jitter))
        .flatten();
    let both = [before_exit, rise_until_last(floors, None, jitter)];
    both.into_iter().flatten().max_by_key(|it| it.by.bytes)
}
