//! A counter's rise, and what is done to a [`View`] to find one and to tell its size.

use std::ops::Range;

use super::swaps;
use super::trend::{Cut, LEAST_STEPS, Live, View};

/// More changes than this are no jumps, but what the counter usually does.
const MOST_JUMPS: usize = 64;

/// What stands for a period.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Level {
    Least,
    /// The upper quartile. How deep the dip of a reload is depends on where a frame or slice ends in it.
    Usual,
}

impl Level {
    pub(super) fn of(self, floors: &[Live]) -> Live {
        let rank = if self == Self::Least {
            0
        } else {
            floors.len() * 3 / 4
        };
        *floors.to_vec().select_nth_unstable(rank).1
    }
}

impl View {
    /// Joins the periods between these indices.
    pub(super) fn joined(&self, cut: Cut, indices: &[usize], level: Level) -> Self {
        let level = |it: &[usize]| level.of(&self.floors[it[0]..it[1]]);
        Self {
            cut,
            borders: indices.iter().map(|&it| self.borders[it]).collect(),
            floors: indices.windows(2).map(level).collect(),
        }
    }

    /// Indices that cut after each step up and before each dip, so that a floor is what a step or an
    /// unload leaves. Changes above `size` are jumps, and those within `gap` periods are one.
    pub(super) fn jumps(&self, size: f64, gap: usize) -> Option<Vec<usize>> {
        let changes = self.changes();
        let jumps = Vec::from_iter((0..changes.len()).filter(|&it| changes[it].abs() > size));
        let is_dip = |a: usize, b: usize| changes[a] < 0.0 && changes[b] > 0.0;
        let runs = jumps.chunk_by(|&a, &b| b - a <= (gap + 2 * usize::from(is_dip(a, b))).max(1));
        let border = |run: &[usize]| {
            let dip = run.iter().find(|&&it| changes[it] < 0.0);
            dip.unwrap_or(&run[run.len() - 1]) + 1
        };
        let inner = runs.map(border);
        let all = || Vec::from_iter([0].into_iter().chain(inner).chain([self.floors.len()]));
        // Where many changes are nearly as large, chance decides which of them are jumps.
        let is_near = |it: &&f64| (size / 2.0..=size).contains(&it.abs());
        let stand_out = changes.iter().filter(is_near).count() <= jumps.len() / 2 + 1;
        (stand_out && jumps.len() <= MOST_JUMPS).then(all)
    }

    /// As it would be if `leaked` bytes had leaked by each place.
    pub(super) fn with_leak(&self, leaked: impl Fn(u64) -> u64) -> Self {
        let mut view = self.clone();
        for (floor, &place) in view.floors.iter_mut().zip(&self.borders) {
            floor.bytes = floor.bytes.saturating_add(leaked(place));
        }
        view
    }

    /// For the levels between swaps. They may as well grow in size, so the rise is never certain.
    pub(super) fn along_a_line(&self) -> Option<Rise> {
        Some(Rise {
            by: swaps::rise(&self.floors)?,
            cut: self.cut,
            ends: [0, self.floors.len() - 1].map(|it| self.period(it)),
            is_certain: false,
            has_even_steps: false,
            level: Level::Usual,
        })
    }

    /// A faster rise, as of a cache, hides the start of a leak. If one comes just before `rise`, this
    /// takes the leak to have gone on under it.
    pub(super) fn extend(&self, rise: &mut Rise) {
        let index = |place| self.borders.partition_point(|&it| it < place);
        let first = index(rise.ends[0].start);
        let length = index(rise.ends[1].start) - first;
        let share = |periods: usize, of: u64| (of as f64 * periods as f64 / length as f64) as u64;
        let gained = |from: usize, to: usize| self.floors[to].above(self.floors[from]);
        let (step, mut start) = (length.div_ceil(8), first);
        while start > 0 {
            let before = start.saturating_sub(step);
            if gained(before, start).bytes < share(start - before, rise.by.bytes) / 4 * 3 {
                break;
            }
            start = before;
        }
        // One step may be a load.
        if first - start >= 2 * step {
            let with = |of: u64, most: u64| of.saturating_add(share(first - start, of).min(most));
            rise.by.bytes = with(rise.by.bytes, gained(start, first).bytes);
            rise.by.blocks = with(rise.by.blocks, gained(start, first).blocks);
            rise.ends[0] = self.period(start);
        }
    }

    /// `rise`, with the faster stretches that it leaves out though they last too long for loads. They
    /// may be a cache that filled, or the same leak before it slowed.
    pub(super) fn with_faster(&self, rise: &Rise) -> Option<Rise> {
        let changes = self.changes();
        let time = rise.ends[1].start - rise.ends[0].start;
        let last = self.borders.partition_point(|&it| it <= rise.ends[1].start) - 1;
        let pace = rise.by.bytes as f64 / time as f64 * (self.borders[1] - self.borders[0]) as f64;
        let periods = Vec::from_iter(0..last);
        let runs = periods.chunk_by(|&a, &b| changes[a].min(changes[b]) > 2.0 * pace);
        let faster = Vec::from_iter(runs.filter(|it| it.len() >= LEAST_STEPS).flatten());
        let first = **faster.first()?;
        let more: f64 = faster.iter().map(|&&it| changes[it] - pace).sum();
        let first = first.min(self.borders.partition_point(|&it| it <= rise.ends[0].start) - 1);
        let net = self.floors[last].above(self.floors[first]);
        Some(Rise {
            by: Live {
                bytes: (rise.by.bytes.saturating_add(more as u64)).min(net.bytes),
                blocks: net.blocks,
            },
            ends: [self.period(first), rise.ends[1].clone()],
            is_certain: false,
            ..rise.clone()
        })
    }
}

/// A trend of a counter.
#[derive(Clone)]
pub(super) struct Rise {
    pub(super) by: Live,
    pub(super) cut: Cut,
    /// The first and the last period of the rise.
    pub(super) ends: [Range<u64>; 2],
    /// Otherwise it may be no more than levels that replace each other in order of size, or a cache.
    pub(super) is_certain: bool,
    pub(super) has_even_steps: bool,
    pub(super) level: Level,
}
