//! Rankings, which hold only what enough samples stand behind.

use serde::Serialize;

use crate::analysis::estimate::Estimate;

/// The sites or callers that a ranking leaves out, since they have too few samples.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Unranked {
    /// How many have some samples.
    pub count: usize,
    /// The highest figure that any of them may have, in the ranking's unit.
    pub at_most: f64,
}

/// The places of the `top` highest figures above zero, highest first.
pub(super) fn rank(figures: impl Iterator<Item = Estimate>, top: usize) -> (Vec<usize>, Unranked) {
    let (mut ranked, mut unranked) = (Vec::new(), Unranked::default());
    for (place, figure) in figures.enumerate().filter(|(_, it)| it.value > 0.0) {
        if figure.is_reliable() {
            ranked.push((figure.value, place));
        } else {
            unranked.count += 1;
            unranked.at_most = unranked.at_most.max(figure.high());
        }
    }
    let order = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if top < ranked.len() {
        ranked.select_nth_unstable_by(top, order);
        ranked.truncate(top);
    }
    ranked.sort_unstable_by(order);
    (ranked.into_iter().map(|it| it.1).collect(), unranked)
}
