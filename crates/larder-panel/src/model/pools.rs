//! Pools, with their maps cut down to what a screen can show.

use std::ops::Range;

use larder::track::{BlockState, PoolSnapshot};
use larder_capture::units::Size;

use super::words::plural;

pub(crate) const STATES: [&str; 5] = ["pinned", "used", "purgeable", "free", "bookkeeping"];
const COLUMNS: usize = 256;

/// The share of each of [`STATES`] in one stretch of a pool.
pub(crate) type Column = [f32; STATES.len()];

pub(crate) struct PoolMap {
    pub(crate) name: String,
    pub(crate) fill: String,
    pub(crate) figures: String,
    pub(crate) has_refused: bool,
    /// The bytes that the columns span.
    pub(crate) bytes: u64,
    pub(crate) columns: Vec<Column>,
    /// Whether the columns show where blocks lie, and not just how much is used.
    pub(crate) has_map: bool,
}

fn columns(runs: &[(Range<u64>, BlockState)], bytes: u64) -> Vec<Column> {
    let mut columns = vec![Column::default(); COLUMNS];
    let place = |offset: u64| offset as f64 / bytes.max(1) as f64 * COLUMNS as f64;
    let gaps = runs.iter().scan(0, |end, (range, _)| {
        Some((std::mem::replace(end, range.end)..range.start, 4))
    });
    let states = runs.iter().map(|(range, state)| {
        let state = match state {
            BlockState::Pinned => 0,
            BlockState::Purgeable => 2,
            BlockState::Free => 3,
            _ => 1,
        };
        (range.clone(), state)
    });
    for (range, state) in states.chain(gaps).filter(|it| !it.0.is_empty()) {
        let (start, end) = (place(range.start), place(range.end));
        let touched = columns.iter_mut().enumerate().take(end.ceil() as usize);
        for (index, column) in touched.skip(start as usize) {
            column[state] += (end.min(index as f64 + 1.0) - start.max(index as f64)) as f32;
        }
    }
    columns
}

impl PoolMap {
    pub(crate) fn new(pool: &PoolSnapshot) -> Self {
        let stats = pool.stats();
        let mut figures = format!(
            "Peak {}, largest free {}",
            Size(stats.peak),
            Size(stats.largest_free)
        );
        for (count, noun) in [(stats.failures, "refusal"), (stats.overflows, "overflow")] {
            if count > 0 {
                figures += &format!(", {}", plural(count, noun));
            }
        }
        if stats.enough > stats.capacity {
            figures += &format!(", needs about {}", Size(stats.enough));
        }
        let used = stats.used.min(stats.capacity);
        let gauge = [
            (0..used, BlockState::Used),
            (used..stats.capacity, BlockState::Free),
        ];
        let has_map = !pool.map().is_empty();
        let runs = if has_map { pool.map() } else { &gauge };
        let bytes = runs.iter().map(|(range, _)| range.end).max().unwrap_or(0);
        Self {
            name: pool.name().into(),
            fill: format!("{} of {}", Size(stats.used), Size(stats.capacity)),
            figures,
            has_refused: stats.failures > 0,
            bytes,
            columns: columns(runs, bytes),
            has_map,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_smaller_than_a_column_keeps_its_share() {
        let runs = [
            (0..5, BlockState::Used),
            (5..6, BlockState::Pinned),
            (7..1024, BlockState::Free),
        ];
        let columns = columns(&runs, 1024);
        assert_eq!(
            columns[..2],
            [[0.0, 1.0, 0.0, 0.0, 0.0], [0.25, 0.25, 0.0, 0.25, 0.25]]
        );
        assert!(
            columns[2..]
                .iter()
                .all(|it| *it == [0.0, 0.0, 0.0, 1.0, 0.0])
        );
    }
}
