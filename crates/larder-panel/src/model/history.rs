//! The last hour, in less detail the further it goes back.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::Duration;

/// How often the figures are read.
pub(crate) const TICK: Duration = Duration::from_millis(200);
/// How many categories have a colour. One more band holds the rest.
pub(crate) const COLOURS: usize = 8;
const POINTS: usize = 300;
/// A moment keeps this many categories apart.
const KEPT: usize = 64;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Span {
    #[default]
    Minute,
    TenMinutes,
    Hour,
}

impl Span {
    pub(crate) const ALL: [(Self, &str); 3] = [
        (Self::Minute, "1 min"),
        (Self::TenMinutes, "10 min"),
        (Self::Hour, "1 h"),
    ];

    fn ticks_per_point(self) -> usize {
        match self {
            Self::Minute => 1,
            Self::TenMinutes => 10,
            Self::Hour => 60,
        }
    }
}

#[derive(Clone)]
struct Moment {
    /// The largest categories, and their live bytes.
    largest: Vec<(usize, u64)>,
    total: u64,
    allocation_rate: f32,
}

impl Moment {
    /// Keeps the higher of each, so that a spike is still seen an hour later.
    fn merge(&mut self, later: &Self) {
        if later.total >= self.total {
            self.largest.clone_from(&later.largest);
            self.total = later.total;
        }
        self.allocation_rate = self.allocation_rate.max(later.allocation_rate);
    }
}

#[derive(Default)]
pub(crate) struct History {
    /// By span, oldest first.
    moments: [VecDeque<Moment>; 3],
    ticks: usize,
    coloured: Colours,
}

/// The category that has each colour.
pub(crate) type Colours = [Option<usize>; COLOURS];

#[derive(Default)]
pub(crate) struct Chart {
    pub(crate) points: Vec<Point>,
    /// The time from one point to the next.
    pub(crate) step: Duration,
    pub(crate) coloured: Colours,
}

pub(crate) struct Point {
    /// Live bytes, by colour.
    pub(crate) bands: [u64; COLOURS + 1],
    pub(crate) allocation_rate: f32,
}

/// The band that a category is in.
pub(crate) fn band(coloured: &Colours, category: usize) -> usize {
    (coloured.iter().position(|&it| it == Some(category))).unwrap_or(COLOURS)
}

impl History {
    pub(crate) fn push(&mut self, mut live_bytes: Vec<(usize, u64)>, allocation_rate: f32) {
        live_bytes.sort_by_key(|it| Reverse(it.1));
        let moment = Moment {
            largest: live_bytes[..live_bytes.len().min(KEPT)].to_vec(),
            total: live_bytes.iter().map(|it| it.1).sum(),
            allocation_rate,
        };
        for ((span, _), moments) in Span::ALL.iter().zip(&mut self.moments) {
            match moments.back_mut() {
                Some(last) if !self.ticks.is_multiple_of(span.ticks_per_point()) => {
                    last.merge(&moment)
                }
                _ => moments.push_back(moment.clone()),
            }
            if moments.len() > POINTS + 1 {
                moments.pop_front();
            }
        }
        self.ticks += 1;
    }

    /// Gives the colours to the first of these categories. One that stays among them keeps its own.
    pub(crate) fn colour(&mut self, ranked: &[usize]) {
        let top = &ranked[..ranked.len().min(COLOURS)];
        self.coloured = self.coloured.map(|it| it.filter(|it| top.contains(it)));
        for &category in top {
            if band(&self.coloured, category) == COLOURS
                && let Some(free) = self.coloured.iter_mut().find(|it| it.is_none())
            {
                *free = Some(category);
            }
        }
    }

    pub(crate) fn chart(&self, span: Span) -> Chart {
        let point = |moment: &Moment| {
            let mut bands = [0; COLOURS + 1];
            bands[COLOURS] = moment.total;
            for &(category, bytes) in &moment.largest {
                bands[COLOURS] -= bytes;
                bands[band(&self.coloured, category)] += bytes;
            }
            Point {
                bands,
                allocation_rate: moment.allocation_rate,
            }
        };
        Chart {
            points: self.moments[span as usize].iter().map(point).collect(),
            step: TICK * span.ticks_per_point() as u32,
            coloured: self.coloured,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_outlasts_the_minute_and_leaves_after_the_hour() {
        let mut history = History::default();
        let mut highest_after = |ticks, bytes| {
            (0..ticks).for_each(|_| history.push(vec![(0, bytes)], 0.0));
            Span::ALL.map(|(span, _)| {
                let points = history.chart(span).points;
                points.iter().map(|it| it.bands[COLOURS]).max().unwrap()
            })
        };
        highest_after(7, 1);
        assert_eq!(highest_after(1, 9), [9, 9, 9]);
        assert_eq!(highest_after(310, 1), [1, 9, 9]);
        assert_eq!(highest_after(3000, 1), [1, 1, 9]);
        assert_eq!(highest_after(15_000, 1), [1, 1, 1]);
    }

    #[test]
    fn a_category_keeps_its_colour_while_others_come_and_go() {
        let mut history = History::default();
        history.colour(&[0, 1, 2, 3, 4, 5, 6, 7, 8]);
        history.colour(&[8, 7, 6, 5, 4, 3, 1, 0, 2]);
        assert_eq!(history.coloured, [0, 1, 8, 3, 4, 5, 6, 7].map(Some));
    }
}
