//! Frames that replace one level with another. They leave no dip, so the floors follow the levels' sizes.

use std::ops::Range;

use super::trend::{EVEN, Live};

/// A swap replaces this many times as much as seven frames in eight do at most.
const SWAP: u64 = 4;
/// It also replaces more than the third largest swap, divided by this.
const SMALLEST: u64 = 8;
/// A line through fewer levels says nothing.
const LEAST_LEVELS: usize = 6;

/// The places at which a swap ends its first frame. `replaced` has, by place, the bytes that
/// were freed and allocated again.
pub(super) fn find(replaced: &[(u64, u64)], places: &Range<u64>) -> Vec<u64> {
    let inside = || replaced.iter().filter(|it| places.contains(&it.0));
    let mut sizes = Vec::from_iter(inside().map(|it| it.1));
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    let at_rank = |rank: u64| sizes.get(rank as usize).copied().unwrap_or(0);
    let usual = at_rank((places.end - places.start) / 2 / 8);
    let least = usual.saturating_mul(SWAP).max(at_rank(2) / SMALLEST);
    let all = Vec::from_iter(inside().filter(|it| it.1 > least).map(|it| it.0));
    Vec::from_iter(all.chunk_by(|a, b| b - a <= 4).map(|run| run[0]))
}

/// The slope of the line that fits best, and the share of the figures' variance that it leaves.
fn fit(figures: &[f64]) -> (f64, f64) {
    let count = figures.len() as f64;
    let mean = figures.iter().sum::<f64>() / count;
    let (mut xx, mut xy, mut yy) = (0.0, 0.0, 0.0);
    for (index, figure) in figures.iter().enumerate() {
        let (x, y) = (index as f64 - (count - 1.0) / 2.0, figure - mean);
        (xx, xy, yy) = (xx + x * x, xy + x * y, yy + y * y);
    }
    (xy / xx, 1.0 - xy * xy / xx / yy)
}

/// How far these levels rise along a line, if levels of random sizes would seldom keep so close to one.
pub(super) fn rise(levels: &[Live]) -> Option<Live> {
    let count = Some(levels.len()).filter(|&it| it >= LEAST_LEVELS)?;
    let bytes = Vec::from_iter(levels.iter().map(|it| it.bytes as f64));
    let (slope, unexplained) = fit(&bytes);
    let is_close = -unexplained.max(1e-5).ln() * (count - 2) as f64 / 2.0 > EVEN * 0.75;
    // A cache or a load lifts only one half.
    let halves = [&bytes[..count.div_ceil(2)], &bytes[count / 2..]];
    let recurs = halves.iter().all(|half| fit(half).0 > slope / 3.0);
    let blocks = Vec::from_iter(levels.iter().map(|it| it.blocks as f64));
    (slope > 0.0 && is_close && recurs).then(|| Live {
        bytes: (slope * (count - 1) as f64) as u64,
        blocks: (fit(&blocks).0 * (count - 1) as f64) as u64,
    })
}
