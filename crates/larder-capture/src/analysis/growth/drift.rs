//! Tells a rise from the drift of a counter that wavers.
//!
//! Such a counter ends higher than it began in every other run, and a load beside it hides the
//! falls. So the loads are taken out, and what is left must rise along a fairly straight line.

use super::trend::{LEAST_STEPS, Live, OUTLIER};

/// The rise must be this many times its distance from a straight line, and more over few periods.
const MARGIN: f64 = 2.0;
const SHORT_MARGIN: f64 = 24.0;

/// A load takes at most this fraction of the periods, and two more.
const LONGEST_LOAD: usize = 16;

fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// The changes from floor to floor, less loads and unloads. None if sudden rises recur or go on, as
/// those of a leak may.
fn gradual_changes(floors: &[Live], jitter: u64, rise: u64) -> Option<Vec<f64>> {
    let change = |pair: &[Live]| pair[1].bytes as f64 - pair[0].bytes as f64;
    let mut changes = Vec::from_iter(floors.windows(2).map(change));
    let middle = median(changes.iter().copied());
    let usual = median(changes.iter().map(|it| (it - middle).abs())).max(jitter as f64);
    let is_sudden = |it: &f64| (it - middle).abs() > usual * OUTLIER as f64;
    let runs = changes.chunk_by(|a, b| is_sudden(a) == is_sudden(b));
    let loads = runs.filter(|run| is_sudden(&run[0]) && run.iter().sum::<f64>() > 0.0);
    let loads = Vec::from_iter(loads.map(|run| (run.len(), run.iter().sum::<f64>())));
    let goes_on = (loads.iter()).any(|load| load.0 > changes.len() / LONGEST_LOAD + 2);
    // A load that dwarfs the rise has been left out of it already.
    let parts = loads.iter().filter(|load| load.1 <= 2.0 * rise as f64);
    changes.retain(|it| !is_sudden(it));
    (!goes_on && parts.count() < LEAST_STEPS).then_some(changes)
}

fn is_straight_rise(changes: &[f64]) -> bool {
    let (rise, count) = (changes.iter().sum::<f64>(), changes.len() as f64);
    let (mut offset, mut lowest, mut highest) = (0.0, 0.0f64, 0.0f64);
    for change in changes {
        offset += change - rise / count;
        (lowest, highest) = (lowest.min(offset), highest.max(offset));
    }
    changes.len() >= LEAST_STEPS && rise > (highest - lowest) * (MARGIN + SHORT_MARGIN / count)
}

/// Whether the floors of a rise only drift: all of them, their last half and their last quarter.
pub(super) fn is_drift(floors: &[Live], jitter: u64, rise: u64) -> bool {
    gradual_changes(floors, jitter, rise).is_some_and(|changes| {
        let last = |part: usize| &changes[changes.len() - changes.len() / part..];
        ![1, 2, 4].map(last).into_iter().any(is_straight_rise)
    })
}
