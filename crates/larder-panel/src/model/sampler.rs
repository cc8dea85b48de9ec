//! The thread that reads the counters. It goes on while the panel is hidden, to keep the history.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Instant;

use larder::track::{self, Category, Totals, Usage};
use larder::{Heap, HeapStats};
use larder_capture::Resident;
use larder_capture::units::{Count, Size};

use super::Row;
use super::history::{Chart, History, Span, TICK};
use super::pools::PoolMap;
use super::words::{self, Interval, plural};
use crate::worker::Desk;

/// Rates are means over this many ticks, so that they can be read.
const RATE_TICKS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Question {
    pub(crate) span: Span,
    pub(crate) wants_pools: bool,
}

/// The figures of the last tick.
pub(crate) struct Live {
    pub(crate) totals: Totals,
    pub(crate) heap: HeapStats,
    pub(crate) resident: Resident,
    pub(crate) interval: Interval,
    pub(crate) allocation_rate: Option<f64>,
    pub(crate) alarms: Vec<String>,
    /// Those over their budgets come first, then the highest peaks.
    pub(crate) categories: Vec<Row>,
    /// By category.
    pub(crate) names: Vec<&'static str>,
    pub(crate) chart: Chart,
    pub(crate) pools: Option<Vec<PoolMap>>,
}

struct Reading {
    time: Instant,
    totals: Totals,
    categories: Vec<(Category, Usage)>,
}

impl Reading {
    fn take() -> Self {
        Self {
            time: Instant::now(),
            totals: track::totals(),
            categories: Vec::from_iter(track::categories().into_iter().map(|it| (it, it.stats()))),
        }
    }

    fn since(&self, earlier: &Self) -> (Interval, Option<f64>) {
        let (before, after) = (earlier.totals, self.totals);
        let interval = Interval::new(before.frames, after.frames, self.time - earlier.time);
        let allocations = (after.usage.allocations).saturating_sub(before.usage.allocations);
        (interval, interval.rate(allocations))
    }

    /// The categories that were used or have a budget, highest peak first.
    fn ranked(&self) -> Vec<usize> {
        let matters = |&index: &usize| {
            let (category, usage) = &self.categories[index];
            usage.allocations > 0 || category.budget().is_some()
        };
        let mut ranked = Vec::from_iter((0..self.categories.len()).filter(matters));
        ranked.sort_by_key(|&index| Reverse(self.categories[index].1.peak_bytes));
        ranked
    }

    fn row(&self, index: usize, earlier: &Self) -> Row {
        let (category, usage) = self.categories[index];
        let before = (earlier.categories.get(index)).map_or(0, |(_, it)| it.allocations);
        let (interval, _) = self.since(earlier);
        let budget = category.budget().map(|bytes| bytes as u64);
        let share = budget.map(|budget| usage.live_bytes as f32 / budget.max(1) as f32);
        let against = |budget: u64| match usage.live_bytes.checked_sub(budget) {
            Some(excess @ 1..) => format!("{} over {}", Size(excess), Size(budget)),
            _ => format!(
                "{}% of {}",
                u128::from(usage.live_bytes) * 100 / u128::from(budget.max(1)),
                Size(budget)
            ),
        };
        Row {
            cells: vec![
                category.name().into(),
                Size(usage.live_bytes).to_string(),
                budget.map(against).unwrap_or_default(),
                words::rate(interval.rate(usage.allocations.saturating_sub(before))),
                Size(usage.peak_bytes).to_string(),
                Count(usage.live_blocks).to_string(),
            ],
            category: Some(index),
            share,
            is_alarming: budget.is_some_and(|budget| usage.live_bytes > budget),
            ..Row::default()
        }
    }
}

fn alarms(categories: &[Row], totals: &Totals, heap: &HeapStats) -> Vec<String> {
    let over = Vec::from_iter(categories.iter().filter(|row| row.is_alarming));
    let mut alarms = match over[..] {
        [] => Vec::new(),
        [row] => vec![format!("{} is over its budget", row.cells[0])],
        _ => vec![format!("{} categories are over their budgets", over.len())],
    };
    for (count, noun, rest) in [
        (totals.faults, "fault", "caught by the tracker"),
        (heap.failures, "request", "refused by the heap"),
        (
            totals.untracked,
            "event",
            "untracked, so the figures are incomplete",
        ),
    ] {
        if count > 0 {
            alarms.push(format!("{} {rest}", plural(count, noun)));
        }
    }
    alarms
}

#[derive(Default)]
struct Sampler {
    /// Oldest first.
    readings: VecDeque<Reading>,
    history: History,
    /// The latest split, and when it was measured.
    resident: Option<(Resident, Instant)>,
}

impl Sampler {
    fn tick(&mut self) {
        let now = Reading::take();
        let rate = self.readings.back().and_then(|last| now.since(last).1);
        let live_bytes = now.categories.iter().map(|(_, usage)| usage.live_bytes);
        (self.history).push(live_bytes.collect(), rate.unwrap_or(0.0) as f32);
        self.history.colour(&now.ranked());
        self.readings.push_back(now);
        if self.readings.len() > RATE_TICKS + 1 {
            self.readings.pop_front();
        }
    }

    /// It costs more than the counters do, so it is measured less often.
    fn resident(&mut self) -> Resident {
        self.resident
            .take_if(|(_, time)| time.elapsed() >= TICK * RATE_TICKS as u32);
        let measure = || (track::resident().unwrap_or_default(), Instant::now());
        self.resident.get_or_insert_with(measure).0
    }

    /// There has been a tick.
    fn live(&mut self, question: Question) -> Live {
        let resident = self.resident();
        let (earlier, now) = (&self.readings[0], &self.readings[self.readings.len() - 1]);
        let (interval, allocation_rate) = now.since(earlier);
        let mut categories = Vec::from_iter(now.ranked().iter().map(|&it| now.row(it, earlier)));
        categories.sort_by_key(|row| !row.is_alarming);
        let heap = Heap::new().stats();
        Live {
            totals: now.totals,
            heap,
            resident,
            interval,
            allocation_rate,
            alarms: alarms(&categories, &now.totals, &heap),
            categories,
            names: now.categories.iter().map(|(it, _)| it.name()).collect(),
            chart: self.history.chart(question.span),
            pools: (question.wants_pools)
                .then(|| track::pools().iter().map(PoolMap::new).collect()),
        }
    }
}

pub(crate) fn serve(desk: Desk<Question, Live>) {
    let (mut sampler, mut next_tick) = (Sampler::default(), Instant::now());
    loop {
        let now = Instant::now();
        if now >= next_tick {
            sampler.tick();
            // After a stall, as under a debugger, the missed ticks are not made up for.
            next_tick = (next_tick + TICK).max(now + TICK / 2);
        }
        match desk.questions.recv_timeout(next_tick - now) {
            Ok(question) => _ = desk.answers.send(sampler.live(question)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
